"""Keeping claims and sessions with a worktree that has been moved."""

from contextlib import suppress
from pathlib import Path

from tasks.core.errors import Refusal, warn
from tasks.core.files import write_file
from tasks.core.git_folders import own_git_dir, registered_folder, repair_command
from tasks.core.privacy import mask
from tasks.git.checkouts import last_seen_file
from tasks.workspace.actors import Actor, worktree_seat
from tasks.workspace.current import current_workspace


def follow_move() -> None:
    """Move this worktree's claims and sessions to its new path, if it has one.

    A seat is a path. Git's name for a worktree stays, so each name's last path is kept.
    """
    workspace = current_workspace()
    if not workspace.git_dir:
        return
    _advise_repair(workspace.worktree)
    file = last_seen_file(workspace.worktree_name)
    here = mask(str(workspace.worktree))
    before = file.read_text(errors="replace") if file.exists() else ""
    if before == here:
        return
    # If the old folder is still a checkout, then this is a copy of it, and takes nothing.
    if before and not Path(before, ".git").exists():
        _move_seat(worktree_seat(Path(before)))
    with suppress(Refusal, UnicodeError):
        write_file(file, here)


def _advise_repair(folder: Path) -> None:
    registered = registered_folder(own_git_dir(folder))
    if registered and not registered.exists():
        warn(
            f"This worktree was moved from {registered} without git, which may now prune it. "
            f"Run: {repair_command(folder, folder)}"
        )


def _move_seat(old: str) -> None:
    # Every command loads this module, and hardly any gets here.
    from tasks.actions.edit import edit
    from tasks.models import Session
    from tasks.records.backlog import unfinished
    from tasks.store.transaction import write

    tasks, sessions = unfinished().filter(seat=old), Session.objects.filter(seat=old)
    called = unfinished().filter(caller=old)  # `next` was run here, and made a worktree for each.
    if tasks.exists() or sessions.exists() or called.exists():
        with write(Actor()) as writer:
            for task in tasks:
                edit(writer, task, {"seat": worktree_seat()}, reason="Its worktree was moved.")
            called.update(caller=worktree_seat())
            sessions.update(seat=worktree_seat())
