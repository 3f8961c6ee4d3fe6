"""Which folder has which branch checked out, and the record of that for what may not run git."""

from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from tasks.core.errors import Refusal, ShellCommand, suggest
from tasks.core.files import read_json, stamp_of, write_json
from tasks.core.git_folders import common_git_dir, own_git_dir, registered_folder, under_worktrees
from tasks.core.git_process import GitError, run_git
from tasks.git import LIST_WORKTREES, once, parse_worktrees
from tasks.workspace.current import current_config, current_workspace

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


def checkouts() -> dict[str, Path]:
    """Return, by branch, the folder that has it checked out or is rebasing it. Git may run."""
    return _by_branch(ask_worktrees())


def recorded_checkouts() -> dict[str, Path]:
    """Return `checkouts()` as git last showed them, for the plan, the gates and the pages."""
    if worktrees := _recorded_worktrees():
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
    """Return a worktree's folder, even if it was moved without git, or None if it is gone."""
    return once(_find_folder, name)


def _find_folder(name: str) -> Path | None:
    workspace = current_workspace()
    if not name:
        return workspace.root if workspace.root != workspace.git_dir else None
    if not (registered := registered_folder(git_folder_of(name))) or is_ours(registered):
        return registered
    with suppress(OSError):
        if is_ours(last := Path(last_seen_file(name).read_text(errors="replace"))):
            return last
    return None


def is_ours(folder: Path) -> bool:
    """Return whether a folder is this repository's worktree. A copy also lists the original's."""
    if not (folder / ".git").exists():
        return False
    # The first test is only the quicker, and holds for a link as git writes it.
    is_linked = own_git_dir(folder).parent == git_folder_of("") / "worktrees"
    return is_linked or common_git_dir(folder) in (None, current_workspace().git_dir)


def last_seen_file(name: str) -> Path:
    """Return the file that holds the folder where a command last ran in the worktree `name`."""
    return current_workspace().safe_folder / "paths" / f"at-{name}"


def worktrees_root() -> Path:
    """Return the folder in which Fairway puts new worktrees."""
    workspace = current_workspace()
    name = workspace.root.name.removesuffix(".git") or workspace.root.parent.name
    return workspace.path(current_config().worktrees.root.replace("{repo}", name)).resolve()


def in_its_worktree(branch: str, *words: object, **options: object) -> ShellCommand:
    """Return a suggested command that must run where a branch is checked out."""
    folder = recorded_checkouts().get(branch) if branch else None
    return suggest(*words, folder=folder, **options)


def git_on(branch: str, folders: dict[str, Path], *words: str) -> str:
    """Return a suggested git command that acts on `branch`, wherever its reader stands."""
    workspace, steps = current_workspace(), []
    is_main, folder = branch == current_config().fairway.main_branch, folders.get(branch)
    if not folder and is_main and workspace.root != workspace.git_dir:
        folder = workspace.root
    if branch and not folder:
        folder = worktrees_root() / branch.replace("/", "-")
        steps.append(["-C", str(workspace.root), "worktree", "add", str(folder), branch])
    elif branch and (is_main or _may_have_switched(branch)):
        # What is meant for main must go nowhere else, however much later it is pasted.
        steps.append(["-C", str(folder), "switch", "-q", branch])
    steps.append([*(["-C", str(folder)] if folder else []), *words])
    return ShellCommand(*(["git", *step] for step in steps))


def _may_have_switched(branch: str) -> bool:
    worktrees = _recorded_worktrees().items()
    return any(_stamps(name) != tree.stamps for name, tree in worktrees if tree.branch == branch)


def _by_branch(worktrees: Worktrees) -> dict[str, Path]:
    return {
        branch: folder
        for name, worktree in worktrees.items()
        if (branch := worktree.branch or worktree.rebased) and (folder := worktree_path(name))
    }


# The record of what each worktree has checked out.


def ask_worktrees() -> Worktrees:
    """Return the worktrees as they are now. Git runs only if the record can be out of date."""
    if not (git_dir := current_workspace().git_dir):
        return {}
    stamps = once(_all_stamps, git_dir)
    if _is_current(answer := _answers.get(git_dir, {}), stamps):
        return answer
    if _is_current(answer := _saved_worktrees(), stamps):
        _answers[git_dir] = answer
        return answer
    try:
        _answers[git_dir] = answer = _ask_git(git_dir, stamps)
    except GitError as error:
        if error.code != "no_git":
            raise
    return answer


def record_worktrees() -> None:
    """Bring the record up to date. A caller that may not write it can still work."""
    with suppress(Refusal, UnicodeError):
        if (answer := ask_worktrees()) and answer != _saved_worktrees():
            write_json(current_workspace().safe_folder / _RECORD, answer)


def _recorded_worktrees() -> Worktrees:
    """Return the worktrees as git last listed them, without running git."""
    if not (git_dir := current_workspace().git_dir):
        return {}
    answer = _answers.get(git_dir)
    return (
        answer if answer and _is_current(answer, once(_all_stamps, git_dir)) else _saved_worktrees()
    )


def git_folder_of(name: str) -> Path:
    """Return git's own folder for the worktree that it calls `name`."""
    return Path(current_workspace().git_dir or "", name and f"worktrees/{name}")


def _saved_worktrees() -> Worktrees:
    return read_json(current_workspace().safe_folder / _RECORD, Worktrees) or {}


def _stamps(name: str) -> list[str]:
    folder = str(git_folder_of(name))
    return [stamp_of(f"{folder}/{file}") for file in _WATCHED]


def _all_stamps(git_dir: Path) -> dict[str, list[str]]:
    linked = {own.name: _stamps(own.name) for own in under_worktrees(git_dir, "*")}
    # Git lists no worktree that lacks the first of these files.
    return {"": _stamps("")} | {name: stamps for name, stamps in linked.items() if stamps[0]}


def _is_current(answer: Worktrees, stamps: dict[str, list[str]]) -> bool:
    return {name: worktree.stamps for name, worktree in answer.items()} == stamps


def _ask_git(git_dir: Path, stamps: dict[str, list[str]]) -> Worktrees:
    """Return git's list. The stamps are older, so a switch made meanwhile is asked about again."""
    # Not `git.git`, which may remember an answer that is older than the stamps.
    listed = run_git("--git-dir=.", *LIST_WORKTREES, cwd=git_dir)
    main, *linked = parse_worktrees(listed)
    by_folder = {Path(fields["worktree"]).resolve(): fields for fields in linked}
    found = {}
    for name, its_stamps in stamps.items():
        # Git lists no names, and no branch for a worktree that is being rebased.
        own = git_folder_of(name)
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
