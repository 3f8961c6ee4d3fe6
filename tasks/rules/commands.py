"""Git commands to paste, which bring the config file and the main branch together."""

from pathlib import Path

from tasks.errors import ShellCommand, Unquoted
from tasks.rules.committed import Committed, Repository


def to_commit(repository: Repository, committed: Committed) -> str:
    """Return the next step towards a commit of the config on the main branch."""
    if not (folder := committed.checked_out_in):
        if repository.checkout:
            return _git(repository.checkout, "switch", "--merge", committed.branch)
        beside = repository.git_dir.with_name(f"{repository.git_dir.stem}-rules")
        return _git(repository.git_dir, "worktree", "add", str(beside), committed.branch)
    if committed.newer_upstream:
        return _git(folder, "merge", "--ff-only", "--autostash", committed.newer_upstream)
    return _git(folder, "commit", "-m", "Change the config of Fairway", "--", repository.path)


def to_compare(repository: Repository, committed: Committed) -> str:
    folder = repository.checkout or repository.git_dir
    return _git(folder, "diff", committed.commit[:12], "--", repository.path)


def to_restore(repository: Repository, committed: Committed, file: Path, *, keep: bool) -> str:
    """Return what writes the committed config to `file`. With `keep`, that is first copied."""
    folder = repository.checkout or repository.git_dir
    show = _git(folder, "show", f"{committed.commit[:12]}:{repository.path}")
    restore = show.plus(Unquoted(">"), str(file))
    return ShellCommand(["cp", str(file), f"{file}.old"], restore) if keep else restore


def _git(folder: Path | str, *words: str) -> ShellCommand:
    return ShellCommand(["git", "-C", str(folder), *words])
