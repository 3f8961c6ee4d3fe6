"""Which folder has which branch checked out, and the commands that must run in one."""

from contextlib import suppress
from pathlib import Path

from tasks.errors import ShellCommand, suggest
from tasks.git_folders import common_git_dir, registered_folder
from tasks.lanes.worktree_list import (
    Worktrees,
    ask_worktrees,
    git_folder,
    may_have_switched,
    recorded_worktrees,
)
from tasks.workspace import current_config, current_workspace


def checkouts() -> dict[str, Path]:
    """Return, by branch, the folder that has it checked out or is rebasing it. It may ask git."""
    return _by_branch(ask_worktrees())


def recorded_checkouts() -> dict[str, Path]:
    """Return `checkouts()` as git last showed them, for the plan, the gates and the pages."""
    if worktrees := recorded_worktrees():
        return _by_branch(worktrees)
    workspace = current_workspace()
    # Until there is a record, `git_on` makes this guess a safe one.
    has_checkout = workspace.git_dir not in (None, workspace.root)
    return {current_config().fairway.main_branch: workspace.root} if has_checkout else {}


def worktree_of(branch: str) -> Path | None:
    """Return the folder whose head is the branch, which it is not during a rebase."""
    worktrees = ask_worktrees().items()
    folders = (worktree_path(name) for name, tree in worktrees if tree.branch == branch)
    return next(filter(None, folders), None)


def worktree_path(name: str) -> Path | None:
    """Return None if it is gone. Git does not know of a move that was made without it."""
    workspace = current_workspace()
    if not name:
        return workspace.root if workspace.root != workspace.git_dir else None
    if not (registered := registered_folder(git_folder(name))) or is_ours(registered):
        return registered
    with suppress(OSError):
        if is_ours(last := Path(last_seen_file(name).read_text(errors="replace"))):
            return last
    return None


def last_seen_file(name: str) -> Path:
    """Holds the folder in which a command last ran, for the worktree that git calls `name`."""
    return current_workspace().safe_folder / "paths" / f"at-{name}"


def in_its_worktree(branch: str, *words: object, **options: object) -> ShellCommand:
    """A suggested command that must run where a branch is checked out."""
    folder = recorded_checkouts().get(branch) if branch else None
    return suggest(*words, folder=folder, **options)


def git_on(branch: str, folders: dict[str, Path], *words: str) -> str:
    """A suggested git command that acts on `branch`, wherever its reader stands."""
    workspace, steps = current_workspace(), []
    is_main, folder = branch == current_config().fairway.main_branch, folders.get(branch)
    if not folder and is_main and workspace.root != workspace.git_dir:
        folder = workspace.root
    if branch and not folder:
        folder = worktrees_root() / branch.replace("/", "-")
        steps.append(["-C", str(workspace.root), "worktree", "add", str(folder), branch])
    elif branch and (is_main or _is_in_doubt(branch)):
        # What is meant for main must go nowhere else, however much later it is pasted.
        steps.append(["-C", str(folder), "switch", "-q", branch])
    steps.append([*(["-C", str(folder)] if folder else []), *words])
    return ShellCommand(*(["git", *step] for step in steps))


def worktrees_root() -> Path:
    """Where Fairway puts new ones."""
    workspace = current_workspace()
    name = workspace.root.name.removesuffix(".git") or workspace.root.parent.name
    return workspace.path(current_config().worktrees.root.replace("{repo}", name)).resolve()


def _is_in_doubt(branch: str) -> bool:
    worktrees = recorded_worktrees().items()
    return any(may_have_switched(name, tree) for name, tree in worktrees if tree.branch == branch)


def _by_branch(worktrees: Worktrees) -> dict[str, Path]:
    return {
        branch: folder
        for name, worktree in worktrees.items()
        if (branch := worktree.branch or worktree.rebased) and (folder := worktree_path(name))
    }


def is_ours(folder: Path) -> bool:
    """A copy of a repository lists the original's worktrees, and must leave them alone."""
    is_there = (folder / ".git").exists()
    return is_there and common_git_dir(folder) in (None, current_workspace().git_dir)
