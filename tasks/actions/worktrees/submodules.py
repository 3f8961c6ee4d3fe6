"""Keeping a worktree's submodules at the commits that it points at, and losing none of theirs."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from os.path import relpath
from pathlib import Path

from tasks import git
from tasks.actions.worktrees.own_files import own_files
from tasks.core.errors import Refusal, ShellCommand, warn
from tasks.core.files import locked
from tasks.core.git_folders import own_git_dir
from tasks.core.git_process import GitError
from tasks.core.text import a_few
from tasks.git.checkouts import checkouts
from tasks.git.submodules import (
    Submodule,
    all_submodules,
    change_in,
    copies_of,
    git_in,
    has_commit,
    is_left_behind,
    pointer_in,
    repositories_in,
    rescued_folder,
    submodules_of,
)
from tasks.git.unsaved import operation_in, uncommitted_paths
from tasks.workspace.current import current_config, current_workspace

# Only for a copy that Fairway found in this repository, and never for a URL of .gitmodules.
_FROM_A_COPY = ("-c", "protocol.file.allow=always")
_FETCH = ("fetch", "--quiet", "--no-recurse-submodules", "--no-write-fetch-head", "--no-auto-gc")
_SWITCH = ("switch", "--quiet", "--no-overwrite-ignore", "--no-recurse-submodules")
# A remote's other settings can name a program.
_REMOTES = r"^remote\..+\.(url|pushurl|fetch|promisor|partialclonefilter)$"
# A copy's config may name a checkout that is gone, and git would then refuse to serve it.
_SERVE = "--upload-pack=git --work-tree=. upload-pack"
_RECEIVED = "refs/fairway/received"  # commits that came from elsewhere
_LEFT = "refs/fairway/left"  # commits that a detached head moved away from


class SubmoduleFailed(Refusal):
    def __init__(self, submodule: Submodule, cause: str) -> None:
        what = f"The submodule {submodule.top_path} could not be checked out"
        super().__init__("submodule_failed", f"{what} at {submodule.commit[:12]}: {cause}")
        self.path = submodule.top_path


def update_submodules(worktree: Path, *, every: bool = False) -> None:
    """Check out the submodules that are missing or were left behind, and clear away removed ones.

    One that somebody moved stays, unless `every` is given. The main checkout is never changed.
    """
    clear_removed_submodules(worktree)
    if not (worktree / ".gitmodules").exists() or not _may_change(worktree):
        return
    with locked(own_git_dir(worktree)):
        for submodule in all_submodules(worktree):
            try:
                _update(worktree, submodule, every)
            except GitError as error:
                raise SubmoduleFailed(submodule, error.message) from None


def clear_removed_submodules(worktree: Path) -> None:
    relink_submodules(worktree)
    if (own_git_dir(worktree) / "modules").exists() and _may_change(worktree):
        with locked(own_git_dir(worktree)):
            _clear_removed(worktree, worktree, None)


def relink_submodules(worktree: Path) -> None:
    """Mend the links that a move broke, since `git worktree repair` leaves those of submodules."""
    git_dir = own_git_dir(worktree).resolve()
    if git_dir == current_workspace().git_dir or not (git_dir / "modules").exists():
        return
    for submodule in all_submodules(worktree):
        folder, repository = submodule.folder.resolve(), git_dir / submodule.place
        if submodule.place and (folder / ".git").is_file() and repository.exists():
            _link(folder, repository)


def _link(folder: Path, repository: Path) -> None:
    """Have a submodule's folder and repository name each other. A link that works stays."""
    link = folder / ".git"
    if not (link.exists() and own_git_dir(folder).exists()):
        link.unlink(missing_ok=True)
        link.write_bytes(os.fsencode(f"gitdir: {relpath(repository, folder)}\n"))
    if _checkout_of(repository) != folder:
        git_in(repository, "config", "core.worktree", relpath(folder, repository))


def _checkout_of(repository: Path) -> Path | None:
    """Return the folder that a submodule's repository names as its checkout."""
    named = git_in(repository, "config", "core.worktree", ok=(0, 1)).removesuffix("\n")
    return (repository / named).resolve() if named else None


def warn_of_submodules_left_behind() -> None:
    """Tell whoever merged into the main branch, whose next `git commit -a` would undo a move."""
    folder = checkouts().get(current_config().fairway.main_branch)
    if not folder or not (folder / ".gitmodules").exists():
        return
    if paths := [sub.path for sub in submodules_of(folder) if is_left_behind(sub)]:
        update = ["git", "-C", str(folder), "submodule", "update", "--recursive", "--", *paths]
        warn(
            f"Git left the submodule {a_few(paths)} at its old commit in {folder}, so "
            f"`git commit -a` there would move it back. Run: {ShellCommand(update)}"
        )


def switch(worktree: Path, commit: str, *words: str) -> None:
    """Run `git switch`, whose `words` lead to `commit`. The submodules go along."""
    had = submodules_of(worktree)
    try:
        for submodule in had:
            if submodule.is_checked_out and not pointer_in(commit, submodule):
                _clear(worktree, submodule.folder)
        git.git(*_SWITCH, *words, cwd=worktree)
    finally:  # If git refused, this brings back those that were cleared.
        update_submodules(worktree, every=True)


def unpushed_submodules(worktree: Path) -> list[str]:
    """Return the names of the submodules in which commits were made here, and not pushed."""
    modules = own_git_dir(worktree) / "modules"
    found = {
        str(path.relative_to(modules)): path for path in _nested_repositories(own_git_dir(worktree))
    }
    found |= _embedded_repositories(worktree)
    # A tag does not say whether it was pushed, so it counts on neither side.
    only_here = ("--exclude=refs/tags/*", "--all", "--not", "--remotes", f"--glob={_RECEIVED}")
    return [
        name.replace("/modules/", "/")
        for name, repository in found.items()
        if git_in(repository, "rev-list", "-1", *only_here)
    ]


def rescue_submodules(worktree: Path) -> None:
    """Copy its submodules' repositories to where they outlast it. Main may point into them."""
    rescued_folder().mkdir(exist_ok=True)
    rescued = Path(tempfile.mkdtemp(prefix=f"{worktree.name}-", dir=rescued_folder()))
    if (modules := own_git_dir(worktree) / "modules").exists():
        shutil.copytree(modules, rescued / "modules", symlinks=True)
    for place, repository in _embedded_repositories(worktree).items():
        shutil.copytree(repository, rescued / "modules" / place, symlinks=True, dirs_exist_ok=True)
    for repository in _nested_repositories(rescued):
        git_in(repository, "config", "--unset", "core.worktree", ok=(0, 5))
    warn(f"The unpushed commits of the submodules of {worktree} are kept in {rescued}.")


def _may_change(worktree: Path) -> bool:
    is_linked = own_git_dir(worktree).resolve() != current_workspace().git_dir
    return is_linked and not operation_in(worktree)


def _update(worktree: Path, submodule: Submodule, every: bool) -> None:
    folder, settings = submodule.folder, submodule.settings
    if submodule.is_checked_out:
        if not (is_left_behind(submodule) or (every and git.head_of(folder) != submodule.commit)):
            return
        _fetch(own_git_dir(folder), submodule)
        head = git.head_of(folder)
        change_in(folder, "update-ref", f"{_LEFT}/{head}", head)
        change_in(folder, *_SWITCH, "--detach", submodule.commit)
        _clear_removed(worktree, folder, submodule)
        return
    is_off = settings.get("update") == "none" or settings.get("active") == "false"
    # A sparse checkout has no folder for a submodule that it leaves out.
    is_there = folder.is_dir() and folder.resolve() == submodule.parent.resolve() / submodule.path
    if submodule.place and not is_off and is_there:
        _check_out(own_git_dir(worktree) / submodule.place, submodule)


def _check_out(repository: Path, submodule: Submodule) -> None:
    """Fill an empty submodule from a copy on this machine or, with none, from its URL."""
    if not repository.exists() and (copies := copies_of(submodule)):
        _clone(copies[0], repository)
    if repository.exists():  # `git submodule update` would obey that repository's settings.
        _fetch(repository, submodule)
        _link(submodule.folder.resolve(), repository.resolve())
        (repository / "index").unlink(missing_ok=True)  # It is of a checkout that has gone.
        change_in(submodule.folder, "checkout", "--quiet", "--force", "--detach", submodule.commit)
        return
    update = ["-c", "submodule.active=.", "submodule", "--quiet", "update", "--checkout"]
    # `--init` writes the URL into the config that worktrees share. Only a relative one needs it.
    update += ["--init"] if submodule.settings.get("url", "").startswith(".") else []
    try:
        git.git(*update, "--", submodule.path, cwd=submodule.parent)
        change_in(repository, "update-ref", f"{_RECEIVED}/{submodule.commit}", submodule.commit)
    except GitError as error:
        if repository.exists():
            raise
        # No checkout here has it, so the project may well do without, as with a private one.
        warn(f"The submodule {submodule.top_path} is left empty. {error.message}")


def _clone(copy: Path, repository: Path) -> None:
    """Make a repository with the objects of `copy`, and with the same remotes."""
    repository.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=repository.parent) as drafts:
        draft, bare = Path(drafts) / "draft", ("--quiet", "--bare", "--origin=origin")
        git.git(*_FROM_A_COPY, "clone", _SERVE, *bare, "--", str(copy), str(draft))
        git_in(draft, "config", "--remove-section", "remote.origin")
        git_in(draft, "config", "core.bare", "false")
        remotes = git_in(copy, "config", "-z", "--local", "--get-regexp", _REMOTES, ok=(0, 1))
        for key, value in git.config_entries(remotes):
            git_in(draft, "config", "--add", key, value)
        refs = ("refs/remotes/*:refs/remotes/*", f"refs/heads/*:{_RECEIVED}/heads/*")
        change_in(draft, *_FROM_A_COPY, *_FETCH, _SERVE, str(copy), *refs, f"HEAD:{_RECEIVED}/head")
        draft.rename(repository)


def _fetch(repository: Path, submodule: Submodule) -> None:
    """Get the commit from a copy on this machine or, if none has it, from the remote."""
    commit = submodule.commit
    is_in_history = has_commit(repository, commit) and (
        git_in(repository, "for-each-ref", "--count=1", f"--contains={commit}")
        or git_in(repository, "rev-parse", "HEAD", ok=(0, 128)).strip() == commit
    )
    if is_in_history:
        return
    wanted = f"{commit}:{_RECEIVED}/{commit}"
    for copy in copies_of(submodule):
        with suppress(GitError, OSError):  # It may be a scratch worktree's, and gone by now.
            if has_commit(copy, commit):
                fetch = (*_FROM_A_COPY, *_FETCH, _SERVE, "--update-shallow")
                change_in(repository, *fetch, str(copy), wanted)
                return
    try:
        change_in(repository, *_FETCH, "origin", wanted)
    except GitError as error:
        cause = f"no copy on this machine has that commit, and {error.message}"
        raise SubmoduleFailed(submodule, cause) from None


def _clear_removed(worktree: Path, parent: Path, within: Submodule | None) -> None:
    """Delete the folder that git leaves of a removed submodule, which `git add` would add."""
    in_use = {submodule.folder.resolve() for submodule in submodules_of(parent, within)}
    for repository in repositories_in(own_git_dir(parent)):
        folder = _checkout_of(repository)
        if not folder or own_git_dir(folder).resolve() != repository.resolve():
            continue
        if folder not in in_use and folder.is_relative_to(parent.resolve()):
            try:
                _clear(worktree, folder)
            except Refusal as refusal:
                warn(refusal.message)


def _clear(worktree: Path, folder: Path) -> None:
    """Delete a submodule's checkout, unless that would lose a file. Its repository stays."""
    inside = f"{folder.resolve().relative_to(worktree.resolve())}/"
    at_risk = [inside + path for path in uncommitted_paths(folder)]
    at_risk += own_files(worktree, inside)
    at_risk += [str(found.relative_to(folder.parent)) for found in folder.glob("**/.git/HEAD")]
    if at_risk:
        raise Refusal(
            "submodule_in_use",
            f"The submodule in {folder} is no longer wanted, and was kept because of "
            f"{a_few(at_risk)}. Move those away, or delete the folder.",
        )
    shutil.rmtree(folder)


def _nested_repositories(git_dir: Path) -> Iterator[Path]:
    for repository in repositories_in(git_dir):
        yield repository
        yield from _nested_repositories(repository)


def _embedded_repositories(worktree: Path) -> dict[str, Path]:
    """Return the repositories that are in their submodule's own folder, by their place."""
    return {
        submodule.place.removeprefix("modules/") or submodule.top_path: submodule.folder / ".git"
        for submodule in all_submodules(worktree)
        if (submodule.folder / ".git").is_dir()
    }
