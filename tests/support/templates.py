"""Set-up that runs once in each worker, and is copied into the later tests that ask for it."""

import copyreg
import os
import pickle
import stat
from contextlib import chdir
from datetime import UTC, datetime, timedelta
from functools import wraps
from pathlib import Path, PosixPath
from typing import NamedTuple

from django.apps import apps
from django.db import connection
from time_machine import escape_hatch

from tasks.git.checkouts import record_worktrees
from tasks.models.search import SearchText
from tasks.store.bulk import Inserter, continue_ids
from tasks.store.connection import connect, last_event_id
from tasks.store.opening import reopen
from tasks.store.transaction import write
from tasks.workspace.actors import Actor
from tasks.workspace.current import current_workspace, find_workspace

HERE = b"\0the test's folder\0"
# The store is copied by its rows. The rest are caches, with stamps that no copy would match.
_NOT_COPIED = ("state.db", "worktrees.json")
_OWN_VARIABLES = ("PYTEST_CURRENT_TEST", "FAIRWAY_DATABASE_URL")
# A deadline that a step has set is not renewed in a copy, so it must not come much closer.
_LIFE = timedelta(minutes=1)

_templates = {}
# A path would be pickled in parts, in which the test's folder could not be found.
copyreg.pickle(PosixPath, lambda path: (Path, (str(path),)))


class Template(NamedTuple):
    files: dict  # those that the step made or changed
    removed: list
    pickled: bytes  # the store's rows, the step's result, and `cli.tree`
    began: datetime
    ended: datetime


def templated(step):
    """Makes `step(cli, …)` copy what an earlier call left, if that call began in the same state.

    The state is the arguments, the environment, the test's files, and the time if it is frozen.
    Only a store that is still empty can take a copy. The step may change the files, the store and
    `cli.tree`, and nothing else.
    """

    @wraps(step)
    def run_or_copy(cli, *args, **options):
        if last_event_id():
            return step(cli, *args, **options)
        folder, began = current_workspace().root.parent, datetime.now(UTC)
        before = _files(folder)
        variables = sorted(pair for pair in os.environ.items() if pair[0] not in _OWN_VARIABLES)
        given = _from(folder, repr((args, options, variables, connection.vendor)).encode())
        key = (step, given, frozenset(before.items()), escape_hatch.is_travelling() and began)
        if (template := _templates.get(key)) and began - template.ended < _LIFE:
            rows, result, tree = pickle.loads(_into(folder, template.pickled))
            _copy_files(template, folder)
            if rows is not None:
                _copy_rows(template, rows)
            if tree:
                cli.tree = tree
            return result
        result = step(cli, *args, **options)
        ended, after = datetime.now(UTC), _files(folder)
        ran_a_command = last_event_id() or current_workspace().clone
        left = (_rows() if ran_a_command else None, result, getattr(cli, "tree", None))
        _templates[key] = Template(
            files={name: entry for name, entry in after.items() if entry != before.get(name)},
            removed=[name for name in reversed(before) if name not in after],
            pickled=_from(folder, pickle.dumps(left)),
            began=began,
            ended=ended,
        )
        return result

    return run_or_copy


def _from(folder, content):
    return content.replace(bytes(folder), HERE)


def _into(folder, content):
    """Every test's folder has a name of the same length, so this suits binary content too."""
    return content.replace(HERE, bytes(folder))


def _files(folder):
    """The mode and content of all that is in the folder, with parents first."""
    found = {}
    for parent, folders, files in os.walk(folder):
        for name in [*folders, *(name for name in files if not name.startswith(_NOT_COPIED))]:
            path, content = f"{parent}/{name}", b""
            if stat.S_ISREG(mode := os.lstat(path).st_mode):
                with open(path, "rb") as file:  # noqa: PTH123 (pathlib would double the time.)
                    content = _from(folder, file.read())
            found[path.removeprefix(f"{folder}/")] = (mode, content)
    return found


def _rows():
    """The store's rows by table, without the search index, which a write brings up to date."""
    models = apps.get_models(include_auto_created=True)
    rows = {model: list(model.objects.values()) for model in models if model is not SearchText}
    return {model._meta.label: found for model, found in rows.items() if found}


def _copy_files(template, folder):
    for path in map(folder.joinpath, template.removed):
        path.rmdir() if path.is_dir() else path.unlink()
    for name, (mode, content) in template.files.items():
        if stat.S_ISDIR(mode):
            (folder / name).mkdir(exist_ok=True)
        else:
            (folder / name).write_bytes(_into(folder, content))
        (folder / name).chmod(stat.S_IMODE(mode))


def _copy_rows(template, rows):
    """Inserts the rows as if they had only just been made, since pages and waits tell their age."""
    age = datetime.now(UTC) - template.ended

    def renewed(value):
        is_new = isinstance(value, datetime) and template.began <= value <= template.ended
        return value + age if is_new else value

    with chdir(current_workspace().root):
        connect(find_workspace())
    reopen()
    with write(Actor()):
        with Inserter() as inserter:
            for label, table in rows.items():
                for row in table:
                    inserter.add(apps.get_model(label), {k: renewed(v) for k, v in row.items()})
        continue_ids([apps.get_model(label) for label in rows])
    record_worktrees()
