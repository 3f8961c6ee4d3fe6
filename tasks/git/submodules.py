"""Submodules: those of a checkout, and the copies of them that this machine has.

Git gives each worktree a repository of its own for each submodule. So a commit that was made in
one worktree's copy is in no other until it is fetched.
"""

from collections.abc import Iterator
from glob import escape
from pathlib import Path
from typing import NamedTuple

from tasks import git
from tasks.core.git_folders import own_git_dir, under_worktrees
from tasks.core.git_process import TIMEOUT_SECONDS, without_hook_variables, without_hooks
from tasks.core.git_settings import trusted_common_dir
from tasks.workspace.current import current_workspace

GITLINK = "160000"
_STEPS_BACK = 20

Settings = dict[str, dict[str, str]]  # by a submodule's name


class Submodule(NamedTuple):
    parent: Path  # the checkout that has it
    path: str  # from there
    commit: str  # the one that the parent points at
    settings: dict[str, str]  # from .gitmodules, and from git's config over that
    # Where each worktree's git folder keeps its repository. Empty if .gitmodules does not name it.
    place: str
    top_path: str  # from the top of the worktree
    has_url: bool  # in .gitmodules, so that a clone can fetch it

    @property
    def folder(self) -> Path:
        return self.parent / self.path

    @property
    def is_checked_out(self) -> bool:
        """Return whether the checkout is complete. A checkout that was killed has no index."""
        return (self.folder / ".git").exists() and (own_git_dir(self.folder) / "index").exists()


def nested_checkouts(parent: Path) -> list[str]:
    """Return the paths in a checkout's index that hold a repository, in .gitmodules or not."""
    paths = dict.fromkeys(path for _commit, _stage, path in _gitlinks(parent))
    return [path for path in paths if (parent / path / ".git").exists()]


def _pointers(parent: Path) -> dict[str, str]:
    return {path: commit for commit, stage, path in _gitlinks(parent) if stage == "0"}


def _gitlinks(parent: Path) -> list[list[str]]:
    """Return the commit, stage and path of each submodule's entry in a checkout's index."""
    # An index has each mode as four bytes. Most have no such mode, and so git need not be asked.
    own, mode = own_git_dir(parent), int(GITLINK, 8).to_bytes(4)
    indexes = (*own.glob("index"), *own.glob("sharedindex.*"))
    if not any(mode in index.read_bytes() for index in indexes):
        return []
    entries = git.listed_by("ls-files", "--stage", "-z", cwd=parent)
    links = (entry.split("\t", 1) for entry in entries if entry.startswith(GITLINK))
    return [[*facts.split()[1:], path] for facts, path in links]


def submodules_of(parent: Path, within: Submodule | None = None) -> list[Submodule]:
    """Return the submodules in a checkout's index. `within` is that checkout, if a submodule."""
    if not (pointers := _pointers(parent)):
        return []
    return described(parent, pointers, submodule_settings(parent, "--file", ".gitmodules"), within)


def submodules_at(copy: Path, commit: str, within: Submodule) -> list[Submodule]:
    """Return the submodules in a submodule's commit, or none if `copy` lacks that commit."""
    entries = git_in(copy, "ls-tree", "-r", "-z", commit, ok=(0, 128)).split("\0")[:-1]
    links = [
        entry.split(" ", 2)[2].split("\t", 1) for entry in entries if entry.startswith(GITLINK)
    ]
    if not links:
        return []
    declared = _parse_settings(
        git_in(copy, *_config_query("--blob", f"{commit}:.gitmodules"), ok=(0, 1, 128))
    )
    return described(within.folder, {path: pointer for pointer, path in links}, declared, within)


def described(
    parent: Path, pointers: dict[str, str], declared: Settings, within: Submodule | None = None
) -> list[Submodule]:
    """Return a submodule for each path and commit. `declared` is what .gitmodules says."""
    own = submodule_settings(parent) if parent.is_dir() else {}
    names = {
        settings.get("path"): name
        for name, settings in declared.items()
        if not {"", ".."} & {*name.split("/")}  # Such a name would lead out of git's folder.
    }
    above, top = (f"{within.place}/", f"{within.top_path}/") if within else ("", "")
    found = []
    for path, commit in pointers.items():
        name = names.get(path, "")
        settings = declared.get(name, {}) | own.get(name, {}) | {"name": name}
        place = f"{above}modules/{name}" if name and above != "/" else ""
        has_url = "url" in declared.get(name, {})
        found.append(Submodule(parent, path, commit, settings, place, top + path, has_url))
    return found


def all_submodules(parent: Path, within: Submodule | None = None) -> Iterator[Submodule]:
    """Yield a worktree's submodules, each followed by its own."""
    for submodule in submodules_of(parent, within):
        yield submodule
        if submodule.is_checked_out:
            yield from all_submodules(submodule.folder, submodule)


def checkouts_in(worktree: Path) -> dict[str, Path]:
    """Return the worktree and its checked-out submodules, by what their files' paths start with."""
    inner = (submodule for submodule in all_submodules(worktree) if submodule.is_checked_out)
    return {"": worktree} | {f"{submodule.top_path}/": submodule.folder for submodule in inner}


def is_left_behind(submodule: Submodule) -> bool:
    """Return whether a submodule is where its parent pointed before a switch, merge or rebase."""
    if not submodule.is_checked_out or (head := git.head_of(submodule.folder)) == submodule.commit:
        return False
    parent, steps = submodule.parent, f"-{_STEPS_BACK}"
    earlier = git.git("rev-list", "--walk-reflogs", steps, "HEAD", "--", cwd=parent).split()
    return any(pointer_in(commit, submodule) == head for commit in dict.fromkeys(earlier))


def pointer_in(commit: str, submodule: Submodule) -> str:
    """Return the submodule's commit in a commit of its parent, or "" if it has none there."""
    entry = git.git("ls-tree", commit, "--", submodule.path, cwd=submodule.parent)
    return entry.split()[2] if entry.startswith(GITLINK) else ""


def copies_of(submodule: Submodule) -> list[Path]:
    """Return this machine's repositories for a submodule. The main checkout's comes first."""
    common, found = Path(current_workspace().git_dir or ""), []
    if place := escape(submodule.place):
        found += [*common.glob(place), *under_worktrees(common, f"*/{place}")]
        found += sorted(rescued_folder().glob(f"*/{place}"))
    # `git submodule add` leaves a repository that was there already in its own folder.
    found += [worktree / submodule.top_path / ".git" for worktree in git.worktrees()]
    return [folder for folder in found if (folder / "objects").is_dir()]


def repositories_in(git_dir: Path) -> Iterator[Path]:
    """Yield the submodules' repositories right under a git folder, also those no longer in use."""
    folders = [git_dir / "modules"]
    for folder in folders:
        if (folder / "HEAD").is_file():
            yield folder
        elif folder.is_dir():
            folders += sorted(folder.iterdir())  # A name may have slashes.


def rescued_folder() -> Path:
    """Return where the repositories of removed worktrees go, if they have unpushed commits."""
    return current_workspace().safe_folder / "submodules"


def git_in(repository: Path, *args: str, ok: tuple[int, ...] = (0,)) -> str:
    """Ask git in a submodule's repository, whose checkout may be gone, or edit its config."""
    return git.git("--git-dir=.", "--work-tree=.", *args, cwd=repository, ok=ok)


def change_in(folder: Path, *args: str) -> None:
    """Have git change a submodule's checkout or repository, and run no program that it names.

    A sandbox that is open to a worktree is open to its submodules' config and hooks too.
    """
    places = {"GIT_DIR": str(own_git_dir(folder)), "GIT_WORK_TREE": str(folder)}
    project, environment = current_workspace().root, without_hook_variables() | places
    with without_hooks(), trusted_common_dir(folder, project, environment, TIMEOUT_SECONDS) as ours:
        git.git(*args, cwd=folder, variables=places | {"GIT_COMMON_DIR": str(ours)})


def stage_everything(worktree: Path) -> None:
    """Do what `git add --all` does, which would look into each submodule under its own settings."""
    nested = nested_checkouts(worktree)
    but = (f":(exclude,literal){path}" for path in nested)
    add = ("--no-literal-pathspecs", "add", "--all", "--ignore-errors", "--", ".", *but)
    git.git(*add, cwd=worktree, ok=(0, 1))
    if nested:
        git.git("update-index", "--add", "--", *nested, cwd=worktree)


def has_commit(repository: Path, commit: str) -> bool:
    verify = ("rev-parse", "--quiet", "--verify", f"{commit}^{{commit}}")
    return bool(git_in(repository, *verify, ok=(0, 1, 128)))


def submodule_settings(parent: Path, *source: str) -> Settings:
    """Return the submodules' settings in git's config. `source` has git read something else."""
    return _parse_settings(git.git(*_config_query(*source), cwd=parent, ok=(0, 1, 128)))


def _config_query(*source: str) -> tuple[str, ...]:
    return ("config", "-z", *source, "--get-regexp", r"^submodule\..+\.")


def _parse_settings(listed: str) -> Settings:
    found: Settings = {}
    for key, value in git.config_entries(listed):
        name, _, setting = key.removeprefix("submodule.").rpartition(".")
        found.setdefault(name, {})[setting] = value
    return found
