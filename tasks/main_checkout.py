"""Where a repository's main checkout is. Git is asked only if its config may say something else."""

import os
import re
from contextlib import suppress
from pathlib import Path

from msgspec import DecodeError, Struct, json

from tasks.errors import Refusal
from tasks.files import write_file
from tasks.git_folders import own_git_dir
from tasks.git_process import GitError, run_git
from tasks.stamps import stamp_of

_CONFIGS = ("config", "config.worktree")
# A config without these words can set neither `core.worktree` nor `core.bare`.
_UNUSUAL = re.compile(rb"(?i)\bworktree\s*=|\bbare\b(?!\s*=\s*false\b)")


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
