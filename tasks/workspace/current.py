"""Finding the workspace: the one config and store that all worktrees of a repository share."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from tasks.core.context import setting
from tasks.core.errors import Refusal, suggest
from tasks.core.files import current_folder, read_json, stamp_of, typed_path, write_json
from tasks.core.git_folders import broken_link, common_git_dir, own_git_dir
from tasks.core.git_process import GitError, run_git
from tasks.core.privacy import mask
from tasks.workspace.committed import Repository
from tasks.workspace.config import Config
from tasks.workspace.config_file import ConfigFile
from tasks.workspace.reading import (
    ConfigPlace,
    Reading,
    UncommittedRules,
    find_uncommitted,
    forget_configs,
    read_config,
)

HOME = ".fairway"
CONFIG = "config.toml"
CLONE = "clone"
# Named like the store's own files, which git is told to ignore.
_COMMITTED = "state.db-committed"
_active: "Workspace | None" = None
_held_reading: ContextVar[Reading | None] = ContextVar("held", default=None)
_GIT_CONFIGS = ("config", "config.worktree")
# A config without these words can set neither `core.worktree` nor `core.bare`.
_UNUSUAL_CHECKOUT = re.compile(rb"(?i)\bworktree\s*=|\bbare\b(?!\s*=\s*false\b)")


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
        """Return the folder for what must outlast `git clean`, which can delete the home."""
        return self.git_dir / "fairway" if self.git_dir else self.home

    @property
    def folders(self) -> list[Path]:
        """Return the folders that a user must be able to read, to read the project."""
        return [self.root, self.git_dir or self.home]

    @property
    def clone(self) -> str:
        """Return this clone's id among those that share the store, or "" before any command."""
        file = self.safe_folder / CLONE
        return file.read_text() if self.git_dir and file.exists() else ""

    @property
    def _has_own_config(self) -> bool:
        return self.config_path == self.home / CONFIG

    @property
    def config_copy(self) -> Path | None:
        """Return where the workspace's own config is kept as it was last seen."""
        return (
            self.safe_folder / CONFIG
            if self._has_own_config and self.safe_folder != self.home
            else None
        )

    @property
    def config_source(self) -> Path:
        """Return the config's path or, while git has removed the file, that of its copy."""
        path, copy = self.config_path, self.config_copy
        return copy if copy and not path.exists() and copy.exists() else path

    @property
    def has_config(self) -> bool:
        """Return whether there is a config file, or a used workspace has one committed."""
        if self.config_source.is_file():
            return True
        was_used = self._has_own_config and (self.safe_folder / _COMMITTED).exists()
        return was_used and self.config_place.exists()

    @cached_property
    def config_place(self) -> ConfigPlace:
        repository, is_own = _repository_of(self), self._has_own_config
        return ConfigPlace(self.config_path, self.config_copy, repository, is_own, self.safe_folder)

    @property
    def reading(self) -> Reading:
        """Return the config as it is now, so that long runs follow edits and commits."""
        owners = [owner.config_place for owner in self.owners]
        return _held_reading.get() or read_config(self.config_place, owners)

    @property
    def config_file(self) -> ConfigFile:
        return self.reading.file

    @property
    def config(self) -> Config:
        """Return the file's settings, with the rules that hold."""
        return self.reading.file.config

    @property
    def rules(self) -> Config:
        """Return the whole of the config that the rules come from."""
        return self.reading.rules

    @property
    def uncommitted_rules(self) -> UncommittedRules | None:
        return find_uncommitted(self.reading)

    @property
    def name(self) -> str:
        return self.config.fairway.project_name or self.root.name

    def path(self, configured: str) -> Path:
        """Return where a configured path points. `.fairway/` is the home, even if bare."""
        path = typed_path(configured)
        is_in_home = path.parts[:1] == (HOME,)
        return self.home.joinpath(*path.parts[1:]) if is_in_home else self.root / path


class _CheckoutAnswer(Struct):
    checkout: str  # relative to the git folder, and empty if the repository is bare
    stamps: list[str]


def current_workspace() -> Workspace:
    """Return the one workspace that this process works in."""
    return _active or find_workspace()


def current_config() -> Config:
    return current_workspace().config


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
    """Keep the config as it is now for the block, so that asking for it never starts git."""
    with setting(_held_reading, reading := current_workspace().reading):
        yield reading


@contextmanager
def working_in(folder: Path) -> Iterator[None]:
    """Act as if the command had been run in another worktree of this repository."""
    before, there = current_workspace(), next(_candidates(folder, beyond_repository=False))
    activate(replace(before, worktree=there.worktree, worktree_name=there.worktree_name))
    try:
        yield
    finally:
        activate(before)


def find_workspace(*, config: str = "", db: str = "", must_exist: bool = True) -> Workspace:
    """Return the workspace at or above the current folder.

    Without `must_exist`, return where a new workspace belongs if there is none.
    """
    config = config or os.environ.get("FAIRWAY_CONFIG", "")
    db = db or os.environ.get("FAIRWAY_DATABASE_URL", "")
    here = current_folder()
    if db and "://" not in db:
        db = str(here / typed_path(db))

    places = []
    for workspace in _candidates(here, beyond_repository=must_exist):
        # A worktree's own copy of the config would pass for a workspace, and get a second store.
        if not config and (refusal := broken_link(workspace.worktree)):
            raise refusal
        if workspace.has_config:
            break
        places.append(workspace)
    else:
        workspace = next((place for place in places if common_git_dir(place.worktree)), places[0])
    if config:
        workspace = _with_config(workspace, typed_path(config).resolve(), db)
    if must_exist and not workspace.has_config and (config or not db):
        missing = f"config file at {config}" if config else f"workspace in {here} or above it"
        raise Refusal("no_workspace", f"There is no Fairway {missing}.", suggest("init"))
    return replace(workspace, db=db)


def owned_by(workspace: Workspace, store: Path) -> Workspace:
    """Return `workspace` under the rules of the store's own workspace, wherever that is."""
    folder = store.resolve().parent
    if folder == workspace.safe_folder:
        return workspace
    for place in _candidates(folder, beyond_repository=False):
        if folder in (place.home, place.safe_folder):
            return replace(workspace, owners=(place, *workspace.owners))
    return workspace


def is_postgres(location: str) -> bool:
    return location.startswith(("postgres://", "postgresql://"))


def _with_config(own: Workspace, path: Path, db: str) -> Workspace:
    """Return the workspace for a config that `--config` names. `own` is the current folder's."""
    workspace = own
    if path.parent.name == HOME and path.parent != own.home:
        there = next(_candidates(path.parent.parent, beyond_repository=False))
        workspace = there if there.home == path.parent else _in_folder(path.parent.parent)
        if there.git_dir == own.git_dir:  # A worktree's copy of the config hides no worktree.
            workspace = replace(workspace, worktree_name=own.worktree_name)
    shares_store = workspace.home == own.home or "://" in db
    owners = (own, workspace) if shares_store else (workspace,)
    return replace(workspace, config_path=path, owners=owners)


def _repository_of(workspace: Workspace) -> Repository | None:
    """Return the repository that the workspace is in, at its top or in one of its folders."""
    cache, root = workspace.safe_folder / _COMMITTED, workspace.root
    if root == workspace.git_dir:
        return Repository(root, None, root, f"{HOME}/{CONFIG}", cache)
    for top in (root, *root.parents):
        if git_dir := common_git_dir(top):
            path = (root / HOME / CONFIG).relative_to(top).as_posix()
            return Repository(git_dir, top, own_git_dir(top).resolve(), path, cache)
    return None


def _candidates(start: Path, *, beyond_repository: bool) -> Iterator[Workspace]:
    """Yield the workspace that each folder would belong to, from `start` upward."""
    for folder in (start, *start.parents):
        git_dir = common_git_dir(folder)
        place = _in_repository(folder, git_dir) if git_dir else _in_folder(folder)
        own = own_git_dir(folder)
        is_linked = (own / "commondir").exists()
        yield replace(place, worktree_name=mask(own.name)) if is_linked else place
        if git_dir and not beyond_repository:
            return


def _in_folder(folder: Path) -> Workspace:
    return Workspace(folder, folder / HOME, folder, folder / HOME / CONFIG)


def _in_repository(worktree: Path, git_dir: Path) -> Workspace:
    if root := _main_checkout(git_dir, worktree):
        return replace(_in_folder(root), worktree=worktree, git_dir=git_dir)
    home = git_dir / "fairway"
    return Workspace(git_dir, home, worktree, home / CONFIG, git_dir=git_dir)


def _main_checkout(git_dir: Path, worktree: Path) -> Path | None:
    """Return the main checkout, or None if the repository is bare or does not know where it is.

    Git is asked only if its config may name an unusual place. `worktree` led to the repository.
    """
    usual = git_dir.parent if git_dir.name == ".git" else None
    configs = [file for name in _GIT_CONFIGS if (file := git_dir / name).is_file()]
    if not any(_UNUSUAL_CHECKOUT.search(file.read_bytes()) for file in configs):
        return usual
    if not (answer := _ask_for_checkout(git_dir, [stamp_of(str(file)) for file in configs])):
        # With no word from git, it is the checkout that has a workspace.
        guess = usual or (worktree if own_git_dir(worktree).resolve() == git_dir else None)
        return guess if guess and (guess / HOME).is_dir() else None
    if answer.checkout == ".":
        return usual
    return (git_dir / answer.checkout).resolve() if answer.checkout else None


def _ask_for_checkout(git_dir: Path, stamps: list[str]) -> _CheckoutAnswer | None:
    """Return where git says the main checkout is. While git fails, its last answer stands."""
    file, lines = git_dir / "fairway" / "checkout.json", []
    last = read_json(file, _CheckoutAnswer)
    if last and last.stamps == stamps:
        return last
    with suppress(GitError):
        question = ("--git-dir=.", "rev-parse", "--is-bare-repository", "--show-toplevel")
        lines = run_git(*question, cwd=git_dir, ok=(0, 128)).removesuffix("\n").split("\n", 1)
    if lines != ["true"] and len(lines) < 2:
        return last
    answer = _CheckoutAnswer(os.path.relpath(lines[1], git_dir) if lines[1:] else "", stamps)
    with suppress(Refusal):
        if file.parent.is_dir():
            write_json(file, answer)
    return answer
