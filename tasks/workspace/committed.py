"""The config as the main branch has it, and the git commands that bring the file in line.

Git is asked only when a ref can have moved.
"""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from tasks.core.errors import ShellCommand, Unquoted, warn
from tasks.core.files import read_json, stamp_of, write_json
from tasks.core.git_process import FETCH_ALL_FILES, GitError, find_tips, run_git
from tasks.core.text import TEXT_LIMIT
from tasks.workspace.config_file import settings_in

USUAL_BRANCHES = ("main", "master", "trunk", "develop")
RETRY_SECONDS = 5


class Repository(NamedTuple):
    git_dir: Path  # the common one
    checkout: Path | None  # the one that has the config file; none in a bare repository
    own_git_dir: Path  # that checkout's
    path: str  # of the config, in a commit
    cache: Path


class Committed(Struct, frozen=True):
    branch: str
    commit: str
    text: str
    checked_out_in: str  # the folder that has the branch, if any
    newer_upstream: str  # its name, if the local branch has yet to get this config from it


class _Answer(Struct):
    committed: Committed | None
    named: str  # the main branch by the file, which counts only if no config is committed
    stamps: dict[str, str]  # of each of git's files that the answer rests on, by its path


_answers: dict[Repository, _Answer] = {}
_unsaved: set[Repository] = set()
_retry_at: dict[Repository, float] = {}


def committed_config(repository: Repository, named: str) -> Committed | None:
    """Return the main branch's config, if it has one. While git fails, its last answer stands.

    `named` is the main branch according to the file.
    """
    last = _answers.get(repository)
    if not (last and _is_current(last, repository, named)):
        if repository not in _unsaved:  # Another process may have asked meanwhile.
            last = read_json(repository.cache, _Answer) or last
        if not (last and _is_current(last, repository, named)):
            last = _ask_git(repository, named, last) or last
        if last:
            _answers[repository] = last
    return last.committed if last else None


def save_committed(repository: Repository) -> None:
    """Save git's answer for other processes, which would otherwise ask again."""
    if repository in _unsaved and (answer := _answers.get(repository)):
        write_json(repository.cache, answer)
        _unsaved.discard(repository)


def forget_committed() -> None:
    for memory in (_answers, _unsaved, _retry_at):
        memory.clear()


def main_branch_in(text: str) -> str:
    """Return the main branch that a config names, or "" if that cannot be read."""
    with suppress(ValueError, RecursionError, AttributeError):
        name = settings_in(text).get("fairway", {}).get("main_branch", "main")
        return name if isinstance(name, str) and name.isprintable() else ""
    return ""


def to_commit(repository: Repository, committed: Committed) -> str:
    """Return the next step towards a commit of the config on the main branch."""
    if not (folder := committed.checked_out_in):
        if repository.checkout:
            return _git_command(repository.checkout, "switch", "--merge", committed.branch)
        beside = repository.git_dir.with_name(f"{repository.git_dir.stem}-rules")
        return _git_command(repository.git_dir, "worktree", "add", str(beside), committed.branch)
    if committed.newer_upstream:
        return _git_command(folder, "merge", "--ff-only", "--autostash", committed.newer_upstream)
    return _git_command(
        folder, "commit", "-m", "Change the config of Fairway", "--", repository.path
    )


def to_compare(repository: Repository, committed: Committed) -> str:
    folder = repository.checkout or repository.git_dir
    return _git_command(folder, "diff", committed.commit[:12], "--", repository.path)


def to_restore(repository: Repository, committed: Committed, file: Path, *, keep: bool) -> str:
    """Return a command that writes the committed config to `file`. `keep` first copies `file`."""
    folder = repository.checkout or repository.git_dir
    show = _git_command(folder, "show", f"{committed.commit[:12]}:{repository.path}")
    restore = show.plus(Unquoted(">"), str(file))
    return ShellCommand(["cp", str(file), f"{file}.old"], restore) if keep else restore


def _git_command(folder: Path | str, *words: str) -> ShellCommand:
    return ShellCommand(["git", "-C", str(folder), *words])


def _is_current(answer: _Answer, repository: Repository, named: str) -> bool:
    folder = str(repository.git_dir)
    return (bool(answer.committed) or answer.named == named) and all(
        stamp_of(f"{folder}/{file}") == stamp for file, stamp in answer.stamps.items()
    )


def _ask_git(repository: Repository, named: str, last: _Answer | None) -> _Answer | None:
    """Return git's answer about the committed config, or None if git gives none."""
    if time.monotonic() < _retry_at.get(repository, 0):
        return None
    search = _Search(repository)
    try:
        committed = search.find(last.committed.branch if last and last.committed else "", named)
    except GitError as error:
        _retry_at[repository] = time.monotonic() + RETRY_SECONDS
        if error.code != "no_git":
            held = "those that were last read" if last and last.committed else "the file's"
            warn(f"The main branch's rules cannot be read, so {held} hold. {error.message}")
        return None
    _unsaved.add(repository)
    return _Answer(committed, named, search.stamps)


class _Search:
    """A search for the committed config.

    Each file is stamped before git reads it, so that a ref that moves meanwhile is asked again.
    """

    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self.git = partial(run_git, cwd=repository.checkout or repository.git_dir)
        self.stamps: dict[str, str] = {}
        self.missing: set[str] = set()  # the names that are no branch
        self.configs: dict[str, Committed | None] = {}

    def find(self, last_branch: str, named: str) -> Committed | None:
        """Return the first config that is committed on the branch that it names as the main one."""
        own = os.path.relpath(self.repository.own_git_dir, self.repository.git_dir)
        self._watch("config", "packed-refs", "reftable/tables.list")
        self._watch(f"{own}/HEAD", f"{own}/reftable/tables.list")
        for branch in filter(None, self._candidates(last_branch, named)):
            if found := self._follow(branch):
                return found
        return None

    def _candidates(self, last_branch: str, named: str) -> Iterator[str]:
        """Yield the branches to try. The file's is last, so an edit cannot choose the rules."""
        yield last_branch
        self._watch(default := "refs/remotes/origin/HEAD")
        target = self.git("symbolic-ref", "--quiet", default, ok=(0, 1))
        yield target.strip().removeprefix("refs/remotes/origin/")
        yield from USUAL_BRANCHES
        if (text := self._text_at("HEAD")) is not None:
            yield main_branch_in(text)
        yield named

    def _follow(self, branch: str) -> Committed | None:
        """Return the branch's config, or that of the existing branch that it names as main."""
        found, passed = self._config_on(branch), {branch}
        while found and (branch := main_branch_in(found.text)) and branch not in passed:
            passed.add(branch)
            there = self._config_on(branch)
            found = found if branch in self.missing else there
        return found

    def _config_on(self, branch: str) -> Committed | None:
        if branch not in self.configs:
            self.configs[branch] = self._read_config(branch)
        return self.configs[branch]

    def _read_config(self, branch: str) -> Committed | None:
        own, usual = f"refs/heads/{branch}", f"refs/remotes/origin/{branch}"
        self._watch(own, usual)
        fields = "--format=%(refname)%00%(upstream)%00%(symref)%00%(worktreepath)%00"
        listed = self.git("for-each-ref", fields, own, usual)
        refs = {ref: rest for ref, *rest in (row.split("\0") for row in listed.split("\0\n"))}
        upstream, target, folder = refs.get(own, ("", "", ""))
        self._watch(upstream, target)
        if own not in refs and branch not in USUAL_BRANCHES:  # It may be `origin/main`, or a tag.
            self._watch(f"refs/remotes/{branch}", f"refs/tags/{branch}")
        elif not refs.keys() & {own, usual}:
            self.missing.add(branch)
            return None
        if self.repository.checkout and Path(folder) != self.repository.checkout:
            self._watch("worktrees")
        tips = find_tips(self.git, branch)
        if not tips.commit:
            self.missing.add(branch)
        if not tips.commit or (text := self._text_at(tips.commit)) is None:
            return None
        is_newer = tips.is_behind and tips.local and self._text_at(tips.local) != text
        newer = tips.upstream.removeprefix("refs/remotes/") if is_newer else ""
        return Committed(branch, tips.commit, text, folder, newer)

    def _text_at(self, commit: str) -> str | None:
        path = self.repository.path
        answer = self.git("cat-file", "--batch", "--follow-symlinks", stdin=f"{commit}:{path}\n")
        header, _, text = answer.partition("\n")
        if header.split(" ")[1:2] == ["blob"]:
            # Of one that is too large, only enough is kept to refuse it.
            return text.removeprefix("\ufeff").removesuffix("\n")[: TEXT_LIMIT + 1]
        is_missing = header.endswith(" missing")
        if is_missing and self.git("ls-tree", "--full-tree", commit, "--", path, ok=(0, 128)):
            message = f"This clone lacks the content of {path}. Get it with: {FETCH_ALL_FILES}"
            raise GitError("partial_clone", message)
        return None

    def _watch(self, *files: str) -> None:
        for file in filter(None, files):
            self.stamps.setdefault(file, stamp_of(f"{self.repository.git_dir}/{file}"))
