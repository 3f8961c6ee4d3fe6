"""Making a worktree, and setting it up."""

import shutil
from itertools import count
from pathlib import Path
from textwrap import indent

from tasks import git
from tasks.checks.process import new_log, run_check
from tasks.errors import Refusal, warn
from tasks.files import locked, write_file
from tasks.lanes.checkouts import worktrees_root
from tasks.store.connection import let_go
from tasks.workspace import current_config, current_workspace, own_git_dir
from tasks.worktrees.record import (
    Record,
    free_port_offset,
    ignored_file,
    record_of,
    save_record,
    variables_of,
)
from tasks.worktrees.state import ignored_files


class SetUpFailed(Refusal):
    def __init__(self, message: str, log: Path, interrupted: bool) -> None:
        super().__init__("setup_failed", message)
        self.log, self.interrupted = log, interrupted


def free_folder(name: str) -> Path:
    root, known = worktrees_root(), git.worktrees()
    folders = (root / (name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(folder for folder in folders if not folder.exists() and folder not in known)


def make_worktree(
    folder: Path, checkout: list[str], role: str, *, task_id: str = "", caller: str = ""
) -> None:
    """`checkout` is what follows the folder in `git worktree add`. Call it `one_at_a_time`."""
    root = folder.parent
    if not root.exists():
        root.mkdir(parents=True)
        if root.is_relative_to(current_workspace().root):
            write_file(root / ".gitignore", "*\n")
    git.git("worktree", "add", "--quiet", str(folder), *checkout)
    save_record(folder, Record(role, free_port_offset(), task_id, caller))


def set_up(folder: Path, *, may_run: bool = True) -> None:
    """Does nothing where that is done already, or where Fairway did not make the worktree."""
    with locked(own_git_dir(folder)):
        record, settings = record_of(folder), current_config().worktrees
        if not record or record.is_set_up:
            return
        for entry in settings.copy:
            _copy(entry, folder)
        if settings.setup and not may_run:
            warn(f"Without --allow-checks no set-up is run. In {folder}, run: {settings.setup}")
            return
        if settings.setup:
            _run(settings.setup, folder)
        write_file(ignored_file(folder), "\0".join(ignored_files(folder)))
        record.is_set_up = True
        save_record(folder, record)


def _copy(entry: str, folder: Path) -> None:
    """Nothing that is there is replaced."""
    root = current_workspace().root
    sources = [root / entry] if (root / entry).exists() else sorted(root.glob(entry))
    if not sources:
        warn(f"[worktrees] copy names {entry}, which the main checkout does not have.")
    for source in sources:
        target = folder / source.relative_to(root)
        if not target.exists() and not source.is_relative_to(worktrees_root()):
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                shutil.copytree(source, target, symlinks=True)
            else:
                shutil.copy2(source, target)


def _run(command: str, folder: Path) -> None:
    log, timeout = new_log(f"setup-{folder.name}"), current_config().worktrees.setup_timeout
    let_go()
    ending = run_check(command, folder, log, timeout, variables_of(folder))
    if ending.status or ending.interrupted:
        cause = f"ended with status {ending.status}"
        if ending.timed_out or ending.interrupted:
            cause = "ran out of time" if ending.timed_out else "was interrupted"
        raise SetUpFailed(
            f"The set-up of {folder} {cause}: {command}\n{indent(ending.tail, '  | ')}\n"
            f"Its log is {log}. The same command tries the set-up again.",
            log,
            ending.interrupted,
        )
