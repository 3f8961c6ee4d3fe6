"""What each worktree has checked out, and the record of that for what may not run git."""

from contextlib import suppress
from pathlib import Path

from msgspec import DecodeError, Struct, json

from tasks.errors import Refusal
from tasks.files import write_file
from tasks.git import LIST_WORKTREES, parse_worktrees
from tasks.git_folders import registered_folder
from tasks.git_process import GitError, run_git
from tasks.stamps import stamp_of
from tasks.workspace import current_workspace

_RECORD = "worktrees.json"
_REBASED = ("rebase-merge/head-name", "rebase-apply/head-name")
# Git's answer about a worktree can change only if one of these files does.
_WATCHED = ("gitdir", "HEAD", "reftable/tables.list", *_REBASED)


class Worktree(Struct):
    branch: str
    detached_at: str  # the commit, if it has no branch
    rebased: str  # the branch that a rebase in progress has detached it from
    stamps: list[str]


# By git's name for each. The main checkout's is empty.
Worktrees = dict[str, Worktree]

_answers: dict[Path, Worktrees] = {}


def ask_worktrees() -> Worktrees:
    """Return them as they are now. It starts git only if one can have changed since the record."""
    if not (git_dir := current_workspace().git_dir):
        return {}
    stamps = _all_stamps(git_dir)
    if _holds(answer := _answers.get(git_dir, {}), stamps) or _holds(answer := _saved(), stamps):
        return answer
    try:
        _answers[git_dir] = answer = _ask(git_dir, stamps)
    except GitError as error:
        if error.code != "no_git":
            raise
    return answer


def record_worktrees() -> None:
    """Bring the record up to date. A caller that may not write it can still work."""
    with suppress(Refusal, UnicodeError):
        if (answer := ask_worktrees()) and answer != _saved():
            write_file(current_workspace().safe_folder / _RECORD, json.encode(answer).decode())


def recorded_worktrees() -> Worktrees:
    """Return them as git last listed them. It never starts git."""
    if not (git_dir := current_workspace().git_dir):
        return {}
    answer = _answers.get(git_dir)
    return answer if answer and _holds(answer, _all_stamps(git_dir)) else _saved()


def may_have_switched(name: str, worktree: Worktree) -> bool:
    return _stamps(name) != worktree.stamps


def git_folder(name: str) -> Path:
    """Return the folder in which git keeps what is that worktree's own."""
    return Path(current_workspace().git_dir or "", name and f"worktrees/{name}")


def _saved() -> Worktrees:
    with suppress(OSError, DecodeError, UnicodeError):
        file = current_workspace().safe_folder / _RECORD
        return json.decode(file.read_bytes(), type=Worktrees)
    return {}


def _stamps(name: str) -> list[str]:
    folder = str(git_folder(name))
    return [stamp_of(f"{folder}/{file}") for file in _WATCHED]


def _all_stamps(git_dir: Path) -> dict[str, list[str]]:
    linked = (file.parent.name for file in git_dir.glob("worktrees/*/gitdir"))
    return {name: _stamps(name) for name in ("", *linked)}


def _holds(answer: Worktrees, stamps: dict[str, list[str]]) -> bool:
    return {name: worktree.stamps for name, worktree in answer.items()} == stamps


def _ask(git_dir: Path, stamps: dict[str, list[str]]) -> Worktrees:
    """The stamps were taken first, so a switch that is made meanwhile is asked about again."""
    # Not `git.git`, which may remember an answer that is older than the stamps.
    listed = run_git("--git-dir=.", *LIST_WORKTREES, cwd=git_dir)
    main, *linked = parse_worktrees(listed)
    by_folder = {Path(fields["worktree"]).resolve(): fields for fields in linked}
    found = {}
    for name, its_stamps in stamps.items():
        # Git lists no names, and no branch for a worktree that is being rebased.
        own = git_folder(name)
        fields = by_folder.get(registered_folder(own) or own, {}) if name else main
        is_detached = "detached" in fields
        found[name] = Worktree(
            branch=fields.get("branch", "").removeprefix("refs/heads/"),
            detached_at=fields["HEAD"] if is_detached else "",
            rebased=_rebased_branch(own) if is_detached else "",
            stamps=its_stamps,
        )
    return found


def _rebased_branch(own: Path) -> str:
    for file in _REBASED:
        with suppress(OSError):
            return (own / file).read_text(errors="replace").strip().partition("refs/heads/")[2]
    return ""
