"""Keeping claims and sessions with a worktree that has been moved."""

from contextlib import suppress
from pathlib import Path

from tasks.actors import Actor, worktree_seat
from tasks.errors import Refusal
from tasks.files import write_file
from tasks.lanes.checkouts import last_seen_file
from tasks.privacy import mask
from tasks.workspace import current_workspace


def follow_move() -> None:
    """A seat is a path. Git's name for a worktree stays, so each name's last path is kept."""
    workspace = current_workspace()
    if not workspace.git_dir:
        return
    file = last_seen_file(workspace.worktree_name)
    here = mask(str(workspace.worktree))
    before = file.read_text(errors="replace") if file.exists() else ""
    if before == here:
        return
    # If the old folder is still a checkout, then this is a copy of it, and takes nothing.
    if before and not Path(before, ".git").exists():
        _rebind(worktree_seat(Path(before)))
    with suppress(Refusal, UnicodeError):
        write_file(file, here)


def _rebind(old: str) -> None:
    from tasks.backlog.editing import edit
    from tasks.backlog.selectors import unfinished
    from tasks.models import Session
    from tasks.store.transaction import write

    tasks, sessions = unfinished().filter(seat=old), Session.objects.filter(seat=old)
    if tasks.exists() or sessions.exists():
        with write(Actor()) as writer:
            for task in tasks:
                edit(writer, task, {"seat": worktree_seat()}, reason="Its worktree was moved.")
            sessions.update(seat=worktree_seat())
