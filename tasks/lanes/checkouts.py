"""Where a repository's worktrees are. Read from git's files, for what may not run git."""

import shlex
from contextlib import suppress
from pathlib import Path

from tasks.errors import suggest
from tasks.workspace import current_config, current_workspace


def branch_in(head: str) -> str:
    """The branch that the text of a HEAD file names. Empty for a detached one."""
    return head.partition("ref: refs/heads/")[2]


def last_seen_file(name: str) -> Path:
    """Holds the folder in which a command last ran, for the worktree that git calls `name`."""
    return current_workspace().safe_folder / "paths" / f"at-{name}"


def worktree_path(name: str) -> Path | None:
    """None if it is gone. Git does not know of a move that was made without it."""
    admin = Path(current_workspace().git_dir or "", "worktrees", name)
    with suppress(OSError):
        known_to_git = (admin / _read(admin / "gitdir")).parent
        if (known_to_git / ".git").exists():
            return known_to_git.resolve()
        if ((last := Path(_read(last_seen_file(name)))) / ".git").exists():
            return last
    return None


def checkouts() -> dict[str, Path]:
    """By branch, the folder that has it checked out."""
    workspace, found = current_workspace(), {}
    if not workspace.git_dir:
        return {}
    folders = {workspace.git_dir: workspace.root if workspace.root != workspace.git_dir else None}
    folders |= {one: worktree_path(one.name) for one in workspace.git_dir.glob("worktrees/*")}
    for admin, folder in folders.items():
        with suppress(OSError):
            # During a rebase its head is detached, and git keeps the branch's name apart.
            rebased = [*admin.glob("rebase-*/head-name")]
            head = f"ref: {_read(rebased[0])}" if rebased else _read(admin / "HEAD")
            if folder and (branch := branch_in(head)):
                found[branch] = folder
    return found


def in_its_worktree(branch: str, *words: object, **options: object) -> str:
    """A suggested command that must run where a branch is checked out."""
    folder = checkouts().get(branch) if branch else None
    return suggest(*(("-C", folder) if folder else ()), *words, **options)


def git_on(branch: str, folders: dict[str, Path], *words: str) -> str:
    """A suggested git command that acts on `branch`, wherever its reader stands."""
    workspace, before = current_workspace(), ""
    if not (folder := folders.get(branch)) and branch:
        if branch == current_config().fairway.main_branch and workspace.root != workspace.git_dir:
            folder, first = workspace.root, ["switch", branch]
        else:
            folder = worktrees_root() / branch.replace("/", "-")
            first = ["worktree", "add", str(folder), branch]
        before = f"{shlex.join(['git', '-C', str(workspace.root), *first])} && "
    return before + shlex.join(["git", *(["-C", str(folder)] if folder else []), *words])


def worktrees_root() -> Path:
    """Where Fairway puts new ones."""
    workspace = current_workspace()
    name = workspace.root.name.removesuffix(".git") or workspace.root.parent.name
    return workspace.path(current_config().worktrees.root.replace("{repo}", name)).resolve()


def _read(file: Path) -> str:
    return file.read_text(errors="replace").rstrip("\n")
