"""Passing a task from a holder that has gone to another agent, with all that the first one left."""

import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from tasks import git
from tasks.actions.edit import edit
from tasks.actions.lanes import rebind_lane
from tasks.actions.worktrees.folders import left_folder, one_at_a_time, reserved, reserving
from tasks.actions.worktrees.making import place_to_take_over
from tasks.actions.worktrees.setting_up import set_up
from tasks.core import times
from tasks.core.git_process import GitError, without_hooks
from tasks.core.modes import create_folder, limit_for
from tasks.core.text import a_few
from tasks.git.branches import find_base
from tasks.git.changes import uncommitted
from tasks.git.checkouts import checkouts, worktree_path
from tasks.git.unsaved import operation_in, uncommitted_paths
from tasks.models import Holding, Task
from tasks.models.event import TAKEN_OVER, TOLD_OF_MOVE
from tasks.records.backlog import get_task, is_finished
from tasks.records.holders import Claim, claims_on, describe_holder, latest_holding
from tasks.records.lanes import base_of, working_branch
from tasks.store.transaction import write
from tasks.work.commits import find_work
from tasks.workspace.actors import Actor
from tasks.workspace.current import current_workspace, working_in
from tasks.workspace.worktree_record import record_of

_NAMED_FILES = 20


class _Left(NamedTuple):
    """Where the work of a holder that has gone is."""

    branch: str = ""
    head: str = ""  # empty without git
    worktree: Path | None = None


def can_take_over(task: Task, *, here: bool) -> bool:
    """Return whether the task's work can be had in this clone or, with `here`, in this folder."""
    return _find_left(task, here=here) is not None


def take_over(actor: Actor, claim: Claim, *, here: bool, may_run: bool) -> Path | None:
    """Give the actor the task of a claim whose holder has gone, and return where to work on it.

    Return None if another agent was quicker, or the holder came back. The claim moves last, so a
    set-up that fails or is killed changes nothing about the task.
    """
    task = get_task(claim.task_id)
    with ExitStack() as stack:
        with one_at_a_time():
            left = _find_left(task, here=here)
            if not left or task.id in reserved() or not _still_holds(claim):
                return None
            stack.enter_context(reserving(task.id))
            folder = current_workspace().worktree
            if not here:
                with without_hooks(unless=may_run):
                    folder = place_to_take_over(actor, task, left.branch, left.head)
        if not here:
            set_up(folder, may_run=may_run)
        story = [claim.absence.sentence(describe_holder(claim)) if claim.absence else ""]
        if left.worktree and left.worktree.resolve() != folder.resolve():
            story += _save_uncommitted(task, left.worktree)
        with one_at_a_time(), working_in(folder):
            return folder if _move_claim(actor, claim, left, " ".join(story)) else None


def _find_left(task: Task, *, here: bool) -> _Left | None:
    if not current_workspace().git_dir:
        return _Left()
    try:
        work = find_work(task)
    except GitError as error:
        if error.code != "branch_missing":
            return None
        work = None
    if work and (work.landing or (here and work.branch != working_branch())):
        return None
    branch, holding = work.branch if work else "", latest_holding(task)
    if work:
        head = work.changes.head
    else:  # What it sent for review, or else where its work began.
        commits = filter(None, [task.commit, holding.commit if holding else ""])
        head = next(filter(None, map(git.resolve, commits)), "")
    worktree = checkouts().get(branch)
    if not task.branch and not branch and holding and holding.clone == current_workspace().clone:
        worktree = worktree_path(holding.worktree)
    return _Left(branch, head or find_base(base_of(task.lane)).commit, worktree)


def _still_holds(claim: Claim) -> bool:
    """Return whether nothing has happened to the claim since it was read."""
    now = claims_on([claim.task_id], times.now())
    return [(row.seat, row.gone_since) for row in now] == [(claim.seat, claim.gone_since)]


def _move_claim(actor: Actor, claim: Claim, left: _Left, reason: str) -> bool:
    workspace, branch = current_workspace(), working_branch()
    record = None if actor.session else record_of(workspace.worktree)
    fork = left.head and git.merge_base(left.head, find_base(base_of(claim.lane)).commit)
    with write(actor) as writer:
        task = get_task(claim.task_id)
        if is_finished(task) or not _still_holds(claim):
            return False
        writer.log(TAKEN_OVER, task_id=task.id)
        earlier = latest_holding(task)
        writer.append(
            Holding(
                task=task,
                owner=task.owner,
                branch=branch,
                commit=earlier.commit if earlier and left.branch else fork,
                clone=workspace.clone,
                worktree=workspace.worktree_name,
            )
        )
        task.claimed_at, task.caller = writer.now, record.caller if record else ""
        writer.save(task)
        values = {"seat": actor.seat}
        if branch and branch != task.branch:
            values |= {"branch": branch, "lane": rebind_lane(writer, task, branch)}
        edit(writer, task, values, reason=reason)
    return True


def note_told_of_move(actor: Actor, tasks: list[Task]) -> None:
    if tasks:
        with write(actor) as writer:
            for task in tasks:
                writer.log(TOLD_OF_MOVE, task_id=task.id)


# The copy of what was not committed


def saved_copies(task: Task) -> list[Path]:
    """Return the folders with what the task's earlier holders had not committed, oldest first."""
    return sorted((left_folder() / task.id).glob("[0-9]*"))


def copy_from_last_holder(task: Task) -> Path | None:
    """Return the saved copy that belongs on top of the commits that the task's holder was given."""
    claims = Holding.objects.filter(task=task).order_by("-id")
    return next((copy for last in claims[1:2] if (copy := _copy_of(task, last)).exists()), None)


def _copy_of(task: Task, holding: Holding | None) -> Path:
    return left_folder() / task.id / f"{holding.id if holding else 0:09}"


def _save_uncommitted(task: Task, worktree: Path) -> list[str]:
    """Copy a worktree's uncommitted files, and return sentences that say what it had."""
    worktree, copy = worktree.resolve(), _copy_of(task, latest_holding(task))
    renamed = [file.old_path for file in uncommitted(worktree) if file.old_path]
    shutil.rmtree(copy, ignore_errors=True)  # as an attempt that did not end in a claim left it
    saved, deleted, others = list[str](), list[str](), list[str]()
    for path in dict.fromkeys([*uncommitted_paths(worktree), *renamed]):
        source = worktree / path
        is_behind_a_link = source.parent.resolve() != source.parent
        if is_behind_a_link or not (source.is_symlink() or source.exists()):
            deleted.append(path)
        elif source.is_symlink() or source.is_file():
            create_folder(copy, limit_for(copy, [*current_workspace().folders, worktree]))
            (saved if _copy_file(source, copy / path) else others).append(path)
        else:  # a submodule at another commit, or a repository of its own
            others.append(path)
    lists = {"had not committed": saved, "had deleted": deleted, "also left, uncopied": others}
    story = [
        f"It {words}: {a_few(paths, _NAMED_FILES)}." for words, paths in lists.items() if paths
    ]
    if operation := operation_in(worktree):
        story.append(f"It was in the middle of {operation}.")
    return [*story, f"Its worktree {worktree} stays as it was."]


def _copy_file(source: Path, target: Path) -> bool:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source, target, follow_symlinks=False)
    except OSError:
        target.unlink(missing_ok=True)
        return False
    return True
