"""The links between a checkout and its repository, and what to do when a move has broken them.

They are followed here, so that finding a workspace needs no git program. Their form is the same
in every repository, however it keeps its refs.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from glob import glob
from pathlib import Path

from tasks.core.errors import Refusal, ShellCommand, suggest


def own_git_dir(folder: Path) -> Path:
    dot_git = folder / ".git"
    with suppress(FileNotFoundError):  # The worktree may be removed at any moment.
        if dot_git.is_file():
            return folder / os.fsdecode(dot_git.read_bytes()).removeprefix("gitdir:").strip()
    return dot_git if dot_git.is_dir() else folder


def common_git_dir(folder: Path) -> Path | None:
    git_dir = own_git_dir(folder)
    # A worktree's place says whose it is. An agent can rewrite its `commondir`.
    if git_dir.parent.name == "worktrees" and _is_repository(above := git_dir / "../.."):
        git_dir = above
    elif (pointer := git_dir / "commondir").is_file():
        git_dir /= os.fsdecode(pointer.read_bytes()).strip()
    return git_dir.resolve() if _is_repository(git_dir) else None


def _is_repository(git_dir: Path) -> bool:
    return (git_dir / "HEAD").is_file() and (git_dir / "objects").is_dir()


def under_worktrees(git_dir: Path, pattern: str) -> list[Path]:
    """Return what matches among git's folders for the linked worktrees, which may come and go."""
    folder = git_dir / "worktrees"
    # Unlike `Path.glob`, this passes over a folder that is removed while it looks.
    names = glob(pattern, root_dir=folder, include_hidden=True)  # noqa: PTH207
    return [folder / name for name in sorted(names)]


def registered_folder(own: Path) -> Path | None:
    """Return where a repository takes a linked worktree to be. `own` is git's folder for it."""
    with suppress(OSError):
        return (own / os.fsdecode((own / "gitdir").read_bytes()).rstrip("\n")).parent.resolve()
    return None


def repair_command(folder: Path, run_in: Path | None) -> str:
    place = ["-C", str(run_in)] if run_in else []
    return ShellCommand(["git", *place, "worktree", "repair", str(folder)])


def broken_link(folder: Path) -> Refusal | None:
    """Return the refusal for a linked worktree whose `.git` no longer leads to its repository."""
    own = own_git_dir(folder)
    if own.parent.name != "worktrees" or not (folder / ".git").is_file():
        return None
    own, registered = own.resolve(), registered_folder(own)
    if not registered:
        return _lost_repository(folder, own)
    is_copy = registered != folder.resolve() and (registered / ".git").exists()
    if is_copy and (copies := _repositories_near(folder, own, registered)):
        # `git worktree repair` would take the original's worktrees away from it.
        return Refusal(
            "worktree_copied",
            f"{folder} is a copy of the worktree {registered}, so git here would still change the "
            f"original repository. Work in {copies[0]}, or in a new worktree of it.",
            suggest("worktree", "list", folder=copies[0]),
        )
    return None


def _lost_repository(folder: Path, own: Path) -> Refusal:
    old = _root_of(own.parent.parent)
    found = _repositories_near(folder, own, folder.resolve())
    if not found and common_git_dir(old):
        return Refusal(
            "worktree_forgotten",
            f"The repository at {old} no longer has {folder} as a worktree. Make a new one, and "
            "copy into it any files here that were not committed.",
            suggest("worktree", "list", folder=old),
        )
    cause = f"{folder} is a worktree of a repository that is no longer at {old}."
    if len(found) == 1:
        message = f"{cause} It has moved to {found[0]}, so repair the link."
        return Refusal("repository_moved", message, repair_command(folder, found[0]))
    message = f"{cause} Change to the repository's new folder, and repair the link from there."
    return Refusal("repository_moved", message, repair_command(folder, None))


def _repositories_near(folder: Path, own: Path, registered: Path) -> list[Path]:
    """Return the other repositories that have this worktree, at `registered` or moved with them."""
    found = set()
    for place in _neighbours(folder, own):
        with suppress(OSError):
            git_dir = common_git_dir(place)
            theirs = git_dir and git_dir / "worktrees" / own.name
            if git_dir and theirs and theirs != own and (known := registered_folder(theirs)):
                was_moved_too = known.name == folder.name and not known.exists()
                # Such a name may be in any project, so the repository must have kept its own.
                is_namesake = _root_of(git_dir).name == _root_of(own.parent.parent).name
                is_around = folder.is_relative_to(_root_of(git_dir))
                if known == registered or (was_moved_too and (is_namesake or is_around)):
                    found.add(_root_of(git_dir))
    return sorted(found)


def _neighbours(*paths: Path) -> Iterator[Path]:
    for parent in {parent for path in paths for parent in path.parents}:
        with suppress(OSError):
            yield from parent.iterdir()


def _root_of(git_dir: Path) -> Path:
    return git_dir.parent if git_dir.name == ".git" else git_dir
