"""Finding the workspace: the one config and store that all worktrees of a repository share."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from msgspec import DecodeError, Struct, json

from tasks.core.errors import Refusal, suggest
from tasks.core.files import current_folder, stamp_of, typed_path, write_file
from tasks.core.git_folders import broken_link, common_git_dir, own_git_dir
from tasks.core.git_process import GitError, run_git
from tasks.core.privacy import mask
from tasks.workspace.committed import Repository
from tasks.workspace.config import Config
from tasks.workspace.config_file import ConfigFile
from tasks.workspace.reading import ConfigPlace, Reading, forget_configs, read_config
from tasks.workspace.uncommitted import UncommittedRules, find_uncommitted

HOME = ".fairway"
CONFIG = "config.toml"
CLONE = "clone"
# Named like the store's own files, which git is told to ignore.
COMMITTED = "state.db-committed"
_held: ContextVar[Reading | None] = ContextVar("held", default=None)
_CONFIGS = ("config", "config.worktree")
# A config without these words can set neither `core.worktree` nor `core.bare`.
_UNUSUAL = re.compile(rb"(?i)\bworktree\s*=|\bbare\b(?!\s*=\s*false\b)")


# MERGED
# Finding the workspace: the one config and store that all worktrees of a repository share.


@dataclass(frozen=True)
class Workspace:
    root: Path  # the main checkout, or the bare repository
    home: Path  # the folder of the config and the store
    worktree: Path  # the checkout that the command was run in
    config_path: Path
    db: str = ""  # a path or URL that replaces the config's `db_path`
    git_dir: Path | None = None  # the repository's common folder
    worktree_name: str = ""  # git's name for a linked worktree, which stays when it is moved
    # The workspaces whose store this is. The first that has a config gives the rules.
    owners: tuple["Workspace", ...] = ()

    @property
    def safe_folder(self) -> Path:
        """For what must outlast every git command. `git clean` can delete all of the home."""
        return self.git_dir / "fairway" if self.git_dir else self.home

    @property
    def folders(self) -> list[Path]:
        """Those that a user must be able to read, to read the project."""
        return [self.root, self.git_dir or self.home]

    @property
    def clone(self) -> str:
        """Tells this clone from others that share the store. Empty until a command has run."""
        file = self.safe_folder / CLONE
        return file.read_text() if self.git_dir and file.exists() else ""

    @property
    def config_copy(self) -> Path | None:
        """Where the workspace's own config is kept as it was last seen."""
        is_own = self.config_path == self.home / CONFIG
        return self.safe_folder / CONFIG if is_own and self.safe_folder != self.home else None

    @property
    def config_source(self) -> Path:
        """The config or, while git has it removed, its copy."""
        copy = self.config_copy
        return (
            copy if copy and not self.config_path.exists() and copy.exists() else self.config_path
        )

    @property
    def has_config(self) -> bool:
        """Whether it has a config file, or has been used and has one on the main branch."""
        if self.config_source.is_file():
            return True
        is_own = self.config_path == self.home / CONFIG
        return is_own and (self.safe_folder / COMMITTED).exists() and self.config_place.exists()

    @cached_property
    def config_place(self) -> ConfigPlace:
        is_own = self.config_path == self.home / CONFIG
        return ConfigPlace(
            self.config_path, self.config_copy, _repository_of(self), is_own, self.safe_folder
        )

    @property
    def reading(self) -> Reading:
        """The config as it is now, so that long runs follow edits and commits."""
        owners = [owner.config_place for owner in self.owners]
        return _held.get() or read_config(self.config_place, owners)

    @property
    def config_file(self) -> ConfigFile:
        return self.reading.file

    @property
    def config(self) -> Config:
        """The file's settings, with the rules that hold."""
        return self.reading.file.config

    @property
    def rules(self) -> Config:
        """The whole of the config that the rules come from."""
        return self.reading.rules

    @property
    def uncommitted_rules(self) -> UncommittedRules | None:
        """How the file's rules differ from those of the main branch, if they do."""
        return find_uncommitted(self.reading)

    @property
    def name(self) -> str:
        return self.config.fairway.project_name or self.root.name

    def path(self, configured: str) -> Path:
        """Where a configured path points. `.fairway/` is the home, in a bare repository too."""
        path = typed_path(configured)
        return (
            self.home.joinpath(*path.parts[1:]) if path.parts[:1] == (HOME,) else self.root / path
        )


_active: Workspace | None = None


def activate(workspace: Workspace) -> None:
    global _active
    _active = workspace


def deactivate() -> None:
    """Forget the workspace, and every config that has been read."""
    global _active
    _active = None
    forget_configs()


@contextmanager
def holding_the_config() -> Iterator[Reading]:
    """Inside this block the config stays as it is now, so asking for it never starts git."""
    token = _held.set(reading := current_workspace().reading)
    try:
        yield reading
    finally:
        _held.reset(token)


@contextmanager
def working_in(folder: Path) -> Iterator[None]:
    """Act as if the command had been run in another worktree of this repository."""
    before, there = current_workspace(), next(_places(folder, beyond_repository=False))
    activate(replace(before, worktree=there.worktree, worktree_name=there.worktree_name))
    try:
        yield
    finally:
        activate(before)


def current_workspace() -> Workspace:
    """The workspace that this process works in. Like its database connection, there is one."""
    return _active or find_workspace()


def current_config() -> Config:
    return current_workspace().config


def find_workspace(*, config: str = "", db: str = "", must_exist: bool = True) -> Workspace:
    """Look from the current folder upward. Without `must_exist`, say where a new one belongs."""
    config = config or os.environ.get("FAIRWAY_CONFIG", "")
    db = db or os.environ.get("FAIRWAY_DATABASE_URL", "")
    here = current_folder()
    if db and "://" not in db:
        db = str(here / typed_path(db))

    places = []
    for workspace in _places(here, beyond_repository=must_exist):
        # A worktree's own copy of the config would pass for a workspace, and get a second store.
        if not config and (refusal := broken_link(workspace.worktree)):
            raise refusal
        if workspace.has_config:
            break
        places.append(workspace)
    else:
        workspace = _repository_or_folder(places)
    if config:
        path, own = typed_path(config).resolve(), workspace
        if path.parent.name == HOME and path.parent != workspace.home:
            there = next(_places(path.parent.parent, beyond_repository=False))
            workspace = there if there.home == path.parent else _plain(path.parent.parent)
            if there.git_dir == own.git_dir:  # A worktree's copy of the config hides no worktree.
                workspace = replace(workspace, worktree_name=own.worktree_name)
        shares_store = workspace.home == own.home or "://" in db
        owners = (own, workspace) if shares_store else (workspace,)
        workspace = replace(workspace, config_path=path, owners=owners)
    if must_exist and not workspace.has_config and (config or not db):
        missing = f"config file at {config}" if config else f"workspace in {here} or above it"
        raise Refusal("no_workspace", f"There is no Fairway {missing}.", suggest("init"))
    return replace(workspace, db=db)


def owned_by(workspace: Workspace, store: Path) -> Workspace:
    """A store is judged by its own workspace's rules, from whatever folder it is opened."""
    folder = store.resolve().parent
    for place in (
        () if folder == workspace.safe_folder else _places(folder, beyond_repository=False)
    ):
        if folder in (place.home, place.safe_folder):
            return replace(workspace, owners=(place, *workspace.owners))
    return workspace


def _repository_of(workspace: Workspace) -> Repository | None:
    """Return the repository that the workspace is in, at its top or in one of its folders."""
    cache, root = workspace.safe_folder / COMMITTED, workspace.root
    if root == workspace.git_dir:
        return Repository(root, None, root, f"{HOME}/{CONFIG}", cache)
    for top in (root, *root.parents):
        if git_dir := common_git_dir(top):
            path = (root / HOME / CONFIG).relative_to(top).as_posix()
            return Repository(git_dir, top, own_git_dir(top).resolve(), path, cache)
    return None


def _plain(folder: Path) -> Workspace:
    return Workspace(folder, folder / HOME, folder, folder / HOME / CONFIG)


def _places(start: Path, *, beyond_repository: bool) -> Iterator[Workspace]:
    for folder in (start, *start.parents):
        git_dir = common_git_dir(folder)
        place = _shared(folder, git_dir) if git_dir else _plain(folder)
        own = own_git_dir(folder)
        yield (
            replace(place, worktree_name=mask(own.name)) if (own / "commondir").exists() else place
        )
        if git_dir and not beyond_repository:
            return


def _repository_or_folder(places: list[Workspace]) -> Workspace:
    return next((place for place in places if common_git_dir(place.worktree)), places[0])


def _shared(worktree: Path, git_dir: Path) -> Workspace:
    if root := main_checkout(git_dir, worktree, HOME):
        return replace(_plain(root), worktree=worktree, git_dir=git_dir)
    home = git_dir / "fairway"
    return Workspace(git_dir, home, worktree, home / CONFIG, git_dir=git_dir)


# MERGED
# Where a repository's main checkout is. Git is asked only if its config may say something else.


class _Answer(Struct):
    checkout: str  # relative to the git folder, and empty if the repository is bare
    stamps: list[str]


def main_checkout(git_dir: Path, worktree: Path, home: str) -> Path | None:
    """Return None for a bare repository, or one that does not know where its checkout is.

    `worktree` is the checkout that led to it, and `home` the name of a workspace's folder.
    """
    usual = git_dir.parent if git_dir.name == ".git" else None
    configs = [file for name in _CONFIGS if (file := git_dir / name).is_file()]
    if not any(_UNUSUAL.search(file.read_bytes()) for file in configs):
        return usual
    if not (answer := _answer(git_dir, [stamp_of(str(file)) for file in configs])):
        # With no word from git, it is the checkout that has a workspace.
        guess = usual or (worktree if own_git_dir(worktree).resolve() == git_dir else None)
        return guess if guess and (guess / home).is_dir() else None
    if answer.checkout == ".":
        return usual
    return (git_dir / answer.checkout).resolve() if answer.checkout else None


def _answer(git_dir: Path, stamps: list[str]) -> _Answer | None:
    """Return git's answer. While git gives none, its last one stands."""
    file, last, lines = git_dir / "fairway" / "checkout.json", None, []
    with suppress(OSError, DecodeError, UnicodeError):
        last = json.decode(file.read_bytes(), type=_Answer)
    if last and last.stamps == stamps:
        return last
    with suppress(GitError):
        question = ("--git-dir=.", "rev-parse", "--is-bare-repository", "--show-toplevel")
        lines = run_git(*question, cwd=git_dir, ok=(0, 128)).removesuffix("\n").split("\n", 1)
    if lines != ["true"] and len(lines) < 2:
        return last
    answer = _Answer(os.path.relpath(lines[1], git_dir) if lines[1:] else "", stamps)
    with suppress(Refusal):
        if file.parent.is_dir():
            write_file(file, json.encode(answer).decode())
    return answer


def is_postgres(location: str) -> bool:
    return location.startswith(("postgres://", "postgresql://"))
