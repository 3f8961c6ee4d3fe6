"""The marks of finished operations that git could not delete.

To delete any ref, git first makes `packed-refs.lock` in the repository's common folder. Codex's
sandbox keeps that folder read-only, since git's config and hooks are in it. So there each rebase
leaves a `CHERRY_PICK_HEAD`, after which git refuses to amend, merge or switch.
"""

from contextlib import suppress
from pathlib import Path

from tasks.workspace import own_git_dir


def clear_leftovers(worktree: Path) -> None:
    """Delete each mark that git has tried to delete. One of an unfinished operation stays."""
    folder = own_git_dir(worktree)
    for name in ("CHERRY_PICK_HEAD", "REVERT_HEAD"):
        with suppress(OSError):
            if _is_over(folder, (folder / name).read_bytes()):
                (folder / name).unlink()


def _is_over(folder: Path, commit: bytes) -> bool:
    # Git writes the message before the mark, and deletes it afterwards as a plain file.
    if not (message := folder / "MERGE_MSG").exists():
        return True
    # A rebase that stops at a conflict keeps its own record, and `--skip` fails on the mark.
    stopped_at = (folder / "rebase-merge" / "stopped-sha").read_bytes()
    return stopped_at == commit and b" Conflicts:\n" in message.read_bytes()
