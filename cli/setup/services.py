"""`fairway setup`: the workspace, a first check, the guide and each client's settings."""

import shutil
from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct

from cli.setup.checks import likely_check, likely_worktree_setup
from cli.setup.clients import CLIENTS, clients_set_up_in, store_folders
from cli.setup.planning import Rewritten, checkout_of, rewrites
from tasks.files import replacing, write_file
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
    if not dry_run:
        if not remove:
            _make_workspace(workspace, solo)
        for file in planned:
            _write(file)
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


def _make_workspace(workspace: Workspace, solo: bool) -> None:
    create_workspace(workspace, solo=solo)
    for folder in store_folders(workspace):  # A sandbox opens only folders that are there.
        if folder.is_relative_to(workspace.root):
            folder.mkdir(parents=True, exist_ok=True)


def _write(file: Rewritten) -> None:
    if file.change == "created":
        write_file(file.path, file.text)
    elif file.change == "changed":
        with replacing(file.path) as draft:
            shutil.copymode(file.path, draft)
            draft.write_bytes(file.text.encode())
    elif file.change == "deleted":
        file.path.unlink()
        with suppress(OSError):
            file.path.parent.rmdir()
