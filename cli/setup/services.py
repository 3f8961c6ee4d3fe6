"""`fairway setup`: the workspace, a first check, the guide and each client's settings."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from cli.setup.checks import likely_check, likely_worktree_setup
from cli.setup.clients import CLIENTS, clients_set_up_in, commit_folders, store_folders
from cli.setup.originals import (
    folders_up_to,
    forget_originals,
    load_originals,
    read_exclude,
    remove_new_folders,
    restore_exclude,
    save_originals,
)
from cli.setup.planning import Rewritten, checkout_of, rewrites
from tasks.files import write_file
from tasks.initialise import Initialised, initialise, require_solo
from tasks.workspace import Workspace, activate


class FileChange(Struct):
    path: str  # from the checkout's root
    change: str  # created, changed, deleted or unchanged


class SetUp(Struct):
    root: str
    dry_run: bool
    removed: bool
    created: bool  # whether there was no workspace before
    clients: list[str]
    files: list[FileChange]
    check: str  # the command that is proposed, if the config had no check
    trust: list[str]  # what a person must still do, in each client


def create_workspace(
    workspace: Workspace, *, name: str = "", roles: Sequence[str] = (), solo: bool
) -> Initialised:
    """Create whatever is missing. A new config gets what the project's files suggest."""
    root = checkout_of(workspace)
    check, setup = likely_check(root), likely_worktree_setup(root)
    return initialise(
        workspace, name=name, roles=roles, solo=solo, check=check, worktree_setup=setup
    )


def set_up(
    workspace: Workspace, named: list[str], *, dry_run: bool, remove: bool, solo: bool
) -> SetUp:
    activate(workspace)
    root, is_new = checkout_of(workspace), not (remove or workspace.config_source.exists())
    if solo and not (is_new or remove):
        require_solo(workspace)
    found = [name for name in CLIENTS if shutil.which(name) or (root / f".{name}").is_dir()]
    clients = list(dict.fromkeys(named)) or (clients_set_up_in(root) if remove else found)
    planned = rewrites(workspace, clients, wanted=not remove)
    check = None if remove or workspace.config.checks else likely_check(root)
    if remove and not dry_run:
        _remove(workspace, planned)
    elif not dry_run:
        _add(workspace, planned, solo)
    return SetUp(
        root=str(root),
        dry_run=dry_run,
        removed=remove,
        created=is_new,
        clients=clients,
        files=[FileChange(file.name, file.change) for file in planned],
        check=check.run if check else "",
        trust=[f"In {CLIENTS[one].title}, {CLIENTS[one].trust}." for one in clients if not remove],
    )


def _add(workspace: Workspace, planned: list[Rewritten], solo: bool) -> None:
    originals = load_originals(workspace)
    if planned[0].is_first:  # The guide comes first, and goes last.
        folders = folders_up_to(workspace.root, _folders(workspace))
        originals.folders = [name for name, folder in folders.items() if folder.exists()]
        originals.exclude = read_exclude(workspace)
    for file in (file for file in planned if file.is_first):
        originals.files.pop(file.name, None)
        if file.before is not None:
            originals.files[file.name] = file.before
    create_workspace(workspace, solo=solo)
    save_originals(workspace, originals)
    for folder in _opened(workspace):  # A sandbox opens only folders that are there.
        if folder.is_relative_to(workspace.root):
            folder.mkdir(parents=True, exist_ok=True)
    for file in planned:
        _write(file)


def _remove(workspace: Workspace, planned: list[Rewritten]) -> None:
    originals, root = load_originals(workspace), checkout_of(workspace)
    for file in planned:
        _write(file)
    emptied = [file.path.parent for file in planned if file.change == "deleted"]
    remove_new_folders(root.resolve(), emptied, originals)
    if not (planned[0].is_first or clients_set_up_in(root)):
        restore_exclude(workspace, originals)
        remove_new_folders(workspace.root, _folders(workspace), originals)
        forget_originals(workspace)


def _opened(workspace: Workspace) -> list[Path]:
    return [*store_folders(workspace), *commit_folders(workspace)]


def _folders(workspace: Workspace) -> list[Path]:
    """Return each folder that `setup` makes if it is missing."""
    settings = [(workspace.root / client.hooks_file).parent for client in CLIENTS.values()]
    git_dir = workspace.git_dir
    of_git = [git_dir / name for name in ("info", "logs") if git_dir]
    return [*settings, *store_folders(workspace), *of_git]


def _write(file: Rewritten) -> None:
    if file.change == "unchanged":
        return
    if file.text is None:
        file.path.unlink()
    else:
        write_file(file.path, file.text)
