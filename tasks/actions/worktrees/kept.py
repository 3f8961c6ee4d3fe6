"""The worktree that the crew keeps for an agent. Between steps it is clean, and on no branch.

An agent may have written anything in it, and in git's own folder for it. So what could name a
program is put right before git runs there, and what a step leaves uncommitted is saved.
"""

import os
import re
import shutil
from contextlib import suppress
from itertools import count, takewhile
from pathlib import Path
from typing import NamedTuple

from django.db.models import Exists, OuterRef, Q

from tasks import git
from tasks.actions.worktrees.folders import one_at_a_time
from tasks.actions.worktrees.making import discard_half_made, make_worktree
from tasks.actions.worktrees.setting_up import copy_named_files
from tasks.actions.worktrees.submodules import update_submodules
from tasks.core import times
from tasks.core.errors import Refusal, warn
from tasks.core.git_folders import own_git_dir
from tasks.core.names import SETTINGS, is_a_setting
from tasks.git.branches import main_branch
from tasks.git.checkouts import git_folder_of, worktrees_root
from tasks.git.merging import scratch_commit
from tasks.git.submodules import stage_everything
from tasks.git.unsaved import unsaved_work
from tasks.models import Step, Task
from tasks.models.crew import BUILDING, StepEnding, StepOutcome
from tasks.models.proof import LandingMethod
from tasks.records.crew import crew_folder
from tasks.records.landings import standing_landings
from tasks.store.connection import among
from tasks.workspace.config import DONE
from tasks.workspace.current import current_workspace

SAVED_REFS = "refs/fairway/saved/"
_TRUSTED = ("commondir", "config.worktree")  # in git's folder for a worktree
_OPERATIONS = ("rebase-merge", "rebase-apply", "sequencer", "BISECT_*", "*.lock")


def worktree_for(agent: str, role: str, main: str) -> Path:
    """Return the agent's worktree, clean and at the commit `main`. Make one if it has none."""
    for number in count(1):
        name = f"crew-{agent}" + (f".{number}" if number > 1 else "")
        if (folder := kept_worktree(name)) and make_ready(folder, main):
            return folder
        folder = worktrees_root() / name
        with one_at_a_time():
            discard_half_made()
            if not folder.exists() and not git_folder_of(name).exists():
                make_worktree(folder, "", main, role)
                _remember(folder)
                return folder
    raise AssertionError


def kept_worktree(name: str) -> Path | None:
    """Return the crew's worktree of that name, if it is still in use, with its links put right."""
    folder, own, trusted = worktrees_root() / name, git_folder_of(name), crew_folder() / name
    if not (trusted.is_dir() and own.is_dir()):
        return None
    if not folder.is_dir():  # Git would keep its branch from every other worktree.
        git.git("worktree", "remove", "--force", "--force", str(folder), ok=(0, 128))
        shutil.rmtree(trusted)
        return None
    texts = {folder / ".git": f"gitdir: {own}\n", own / "gitdir": f"{folder / '.git'}\n"}
    wanted = {file: os.fsencode(text) for file, text in texts.items()}
    wanted |= {own / file.name: file.read_bytes() for file in trusted.iterdir()}
    for file in {*wanted, *(own / name for name in _TRUSTED)}:
        if file.is_symlink() or not file.is_file() or file.read_bytes() != wanted.get(file):
            _delete(file)
            if file in wanted:
                file.write_bytes(wanted[file])
    return folder


def kept_worktrees() -> list[Path]:
    names = sorted(folder.name for folder in crew_folder().glob("crew-*"))
    return [folder for name in names if (folder := kept_worktree(name))]


def _remember(folder: Path) -> None:
    """Copy git's files that say where a new worktree's settings are, out of an agent's reach."""
    shutil.rmtree(trusted := crew_folder() / folder.name, ignore_errors=True)
    (draft := trusted.with_name(f".{folder.name}")).mkdir(exist_ok=True)
    for file in (own_git_dir(folder) / name for name in _TRUSTED):
        if file.exists():
            shutil.copy(file, draft)
    draft.rename(trusted)


def make_ready(folder: Path, main: str) -> bool:
    """Clean a worktree between steps. Anything in it is a person's, or is left from a kill."""
    name = f"{folder.name}-{times.now():%Y%m%dT%H%M%S}"
    try:
        if not _branch_in(folder) and git.head_of(folder) == main and not unsaved_work(folder):
            _end_operations(folder)
            return True
        if save_work(folder, name, ""):
            warn(f"What was not committed in {folder} is saved as {SAVED_REFS}{name}.")
    except Refusal as refusal:
        give_up(folder, refusal.message)
        return False
    return clear(folder, main)


def give_up(folder: Path, cause: str) -> None:
    """Leave a worktree as it is for a person, so that its agent gets a new one."""
    shutil.rmtree(crew_folder() / folder.name, ignore_errors=True)
    with suppress(Refusal):  # Its branch is then free for the next step, and no file changes.
        git.git("update-ref", "--no-deref", "HEAD", git.head_of(folder), cwd=folder)
    warn(f"The crew leaves {folder} as it is, and uses it no more. {cause}")


def clear(folder: Path, main: str) -> bool:
    """Throw away what is not committed, and leave the branch. Return whether that worked."""
    try:
        _end_operations(folder)
        _unhide(folder)
        # The branch is left at once, so that what a kill leaves here is never taken for its work.
        git.git("update-ref", "--no-deref", "HEAD", main, cwd=folder)
        git.git("checkout", "--quiet", "--force", "--detach", main, cwd=folder)
        git.git("clean", "--quiet", "--force", "-d", cwd=folder)
        update_submodules(folder, every=True)
        left = unsaved_work(folder)  # in a submodule, or in a repository that an agent made
    except Refusal as refusal:
        left = f"cannot be cleaned: {refusal.message.rstrip('.')}"
    if left:
        give_up(folder, f"It {left}.")
    return not left


def undo_commits_on(folder: Path, branch: str, found_at: str) -> bool:
    """Move a branch back if it is now at a commit that was made here. Return whether it moved.

    Somebody else's new commit stays, even if it was checked out here.
    """
    if not found_at or (head := git.branch_head(branch)) in ("", found_at):
        return False
    moves = git.git("log", "--walk-reflogs", "--format=%H %gs", "HEAD", "--", cwd=folder)
    if is_ours := bool(re.search(rf"(?m)^{head} (?!checkout:|reset:|$)", moves)):
        git.git("update-ref", f"refs/heads/{branch}", found_at, head)
    return is_ours


def _end_operations(folder: Path) -> None:
    """Remove the locks of a git that was killed, and the marks of a rebase or the like."""
    for pattern in _OPERATIONS:
        for path in own_git_dir(folder).glob(pattern):
            _delete(path)


def _branch_in(folder: Path) -> str:
    return git.git("symbolic-ref", "--quiet", "HEAD", cwd=folder, ok=(0, 1, 128)).strip()


def _delete(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


# What a step leaves uncommitted


def save_work(folder: Path, name: str, own_branch: str) -> str:
    """Save what is not on `own_branch`, or with none on any. Return that commit, or "" if all is.

    Its first parent is the worktree's head. A second is what was being merged.
    """
    if saved := git.resolve(SAVED_REFS + name):  # before a kill
        return saved
    _delete(own_git_dir(folder) / "index.lock")
    refs = (SAVED_REFS + name, _branch_in(folder), own_branch and f"refs/heads/{own_branch}")
    for ref in filter(None, refs):
        _delete(Path(current_workspace().git_dir or "", f"{ref}.lock"))
    _unhide(folder)
    stage_everything(folder)
    tree = git.git("write-tree", cwd=folder).strip()
    head = git.head_of(folder) or main_branch().commit  # An orphan branch has none.
    parents = [head, *_being_merged(folder)]
    if parents == [head] and tree == git.tree_of(head) and _is_kept(head, own_branch):
        return ""
    commit = scratch_commit(tree, parents, "Not committed")
    git.git("update-ref", SAVED_REFS + name, commit)
    return commit


def _is_kept(commit: str, own_branch: str) -> bool:
    if not own_branch:
        return not git.git("rev-list", "-1", commit, "--not", "--branches", "--")
    return git.contains(git.branch_head(own_branch), commit) or main_branch().has(commit)


def put_back(folder: Path, saved: str) -> None:
    """Put saved work back into a worktree that is at the commit which it was left on."""
    merged = _parents(saved)[1:]
    staged = ["--staged"] if merged else []
    git.git("restore", "--source", saved, "--worktree", *staged, "--", ".", cwd=folder)
    if merged:
        (own_git_dir(folder) / "MERGE_HEAD").write_text(f"{merged[0]}\n")


class SavedWork(NamedTuple):
    latest: str  # what the last step left on the branch's head, which can be put back as it was
    elsewhere: list[str]  # what steps left on commits that the branch does not have


def saved_work(task: Task) -> SavedWork:
    """Return what the task's steps have saved, since it was last submitted with nothing left."""
    steps = Step.objects.filter(task=task, start__kind__in=BUILDING).order_by("-id")
    ran = steps.exclude(ending=StepEnding.NOT_STARTED).values_list("saved", "outcome")
    saves = [saved for saved, _ in takewhile(lambda row: row != ("", StepOutcome.SUBMITTED), ran)]
    # Git may have deleted a commit, or another clone may have saved it.
    left_on = {saved: parents[0] for saved in saves if saved and (parents := _parents(saved))}
    if not left_on:
        return SavedWork("", [])
    head, last = git.branch_head(task.branch), saves[0]
    latest = last if left_on.get(last) == head else ""
    # What an earlier step left on the branch was put back for the step after it.
    unseen = [saved for saved in left_on if saved == last or not git.contains(head, left_on[saved])]
    return SavedWork(latest, [saved for saved in unseen if saved != latest])


def _parents(commit: str) -> list[str]:
    return git.git("rev-list", "--parents", "-1", commit, "--", ok=(0, 128)).split()[1:]


def saved_refs() -> dict[str, str]:
    """Return the commit of all the work that is saved in this clone, by its ref."""
    listed = git.git("for-each-ref", "--format=%(refname) %(objectname)", SAVED_REFS)
    return dict(map(str.split, listed.splitlines()))


def forget_saved_work() -> None:
    """Delete what steps saved for the tasks that are done, if git has since shown them to land."""
    refs = saved_refs()
    later = standing_landings().filter(task=OuterRef("task"), id__gt=OuterRef("id"))
    has_landed = Q(Exists(later.exclude(how=LandingMethod.REPORTED)), task__status=DONE)
    saves = Step.objects.filter(saved__in=among(refs.values())).values_list("saved", flat=True)
    needless = {*saves.filter(has_landed)} - {*saves.exclude(has_landed)}
    if orders := [f"delete {ref}\n" for ref, commit in refs.items() if commit in needless]:
        git.git("update-ref", "--stdin", stdin="".join(orders))


def _being_merged(folder: Path) -> list[str]:
    """Return the commit that is being merged into the worktree, if there is one."""
    return git.git("rev-parse", "--quiet", "--verify", "MERGE_HEAD", cwd=folder, ok=(0, 1)).split()


# The files that configure Fairway and the clients


def restore_settings(folder: Path, main: str) -> list[str]:
    """Make the settings in a worktree those of the commit `main`, and return the changed ones.

    Git is told to overlook those, so that the task's own change to them stays in its commits.
    """
    names = [path.name for path in folder.iterdir() if path.name.lower() in SETTINGS]
    if names:
        git.git("clean", "--quiet", "-ffdx", "--", *names, cwd=folder)
    tracked = [path for path in _listed(folder, "ls-files") if is_a_setting(path)]
    changed = []
    if tracked:
        _update_index(folder, ["checkout-index", "--force"], tracked)
        trusted = git.merge_base(main, git.head_of(folder), *_being_merged(folder))
        differing = ("diff-index", "--cached", "--name-only", "--no-renames", trusted or main)
        changed = sorted({*tracked}.intersection(_listed(folder, *differing)))
        was_there = {*tracked}.intersection(_listed(folder, *differing, "--diff-filter=MT"))
        for path in changed:
            _delete(folder / path)
        if was_there:
            git.git("restore", "--source", trusted or main, "--", *was_there, cwd=folder)
        _update_index(folder, ["update-index", "--skip-worktree"], changed)
    copy_named_files(folder)
    return changed


def _unhide(folder: Path) -> None:
    """Have git see every file again, apart from those that a sparse checkout leaves out."""
    hidden = [entry[2:] for entry in _listed(folder, "ls-files", "-v") if entry[0] in "Ssh"]
    shown = [path for path in hidden if is_a_setting(path) or os.path.lexists(folder / path)]
    for flag in ("--no-skip-worktree", "--no-assume-unchanged"):
        _update_index(folder, ["update-index", flag], shown)
    _update_index(folder, ["checkout-index", "--force"], [*filter(is_a_setting, shown)])


def _listed(folder: Path, command: str, *options: str) -> list[str]:
    return git.listed_by(command, "-z", *options, cwd=folder)


def _update_index(folder: Path, command: list[str], paths: list[str]) -> None:
    if paths:
        git.git(*command, "-z", "--stdin", stdin="".join(f"{path}\0" for path in paths), cwd=folder)
