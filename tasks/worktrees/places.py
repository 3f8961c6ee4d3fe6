"""Giving a task a branch, and a worktree that has it checked out."""

import re
from itertools import count
from pathlib import Path

from tasks import git
from tasks.actors import Actor
from tasks.backlog.holders import holds
from tasks.backlog.selectors import unfinished
from tasks.config import IN_PROGRESS
from tasks.errors import Refusal, warn
from tasks.lanes.branches import find_base
from tasks.lanes.checkouts import checkouts
from tasks.lanes.following import is_anothers
from tasks.lanes.selectors import base_of
from tasks.models import Lane, Revert, Task
from tasks.models.proof import Reverted
from tasks.workspace import current_config, current_workspace
from tasks.worktrees.making import free_folder, make_worktree
from tasks.worktrees.record import record_of, save_record
from tasks.worktrees.state import work_at_risk

_NAME_LENGTH = 48
NOT_SWITCHED = "worktree_busy"


def place_to_start(actor: Actor, task: Task) -> Path:
    """Goes on from the branch that the task has, or else cuts one. Call it `one_at_a_time`."""
    heads, folders = git.branch_heads(), checkouts()
    lanes = Lane.objects.filter(id__iexact=task.lane).values_list("branch", flat=True)
    own = task.branch or lanes.first() or ""
    if own == current_config().fairway.main_branch:
        own = ""
    start = heads.get(own) or find_base(base_of(task.lane)).commit
    wanted = git.check_ref(own or _branch_name(task), "branch")
    # A reverted task's first branch may be gone here, and still be on the remote.
    restarts = Revert.objects.filter(task=task, state=Reverted.REOPENED).count()
    first = 1 if own else 1 + restarts
    for number in count(first):
        name = wanted if number == 1 else f"{wanted}-{number}"
        folder = folders.get(name)
        # A `next` that was stopped half-way leaves a branch with nothing on it.
        is_left = heads.get(name) == start and not is_anothers(task, name)
        if folder and _can_take(actor, task, folder, name == own or is_left):
            return folder
        if name in heads and not folder and (name == own or is_left):
            return _check_out(actor, task, name)
        if (
            name not in heads
            and not _clashes(name, heads)
            and (name == own or not is_anothers(task, name))
        ):
            if number > first:
                warn(f"The branch {wanted} is taken, so {task.id} gets {name}.")
            return _check_out(actor, task, name, start)
    raise AssertionError


def place_to_resume(actor: Actor, task: Task) -> Path | None:
    """None if the task has no branch here. Call it `one_at_a_time`."""
    if not task.branch or task.branch not in git.branch_heads():
        return None
    return checkouts().get(task.branch) or _check_out(actor, task, task.branch)


def _check_out(actor: Actor, task: Task, branch: str, start: str = "") -> Path:
    """With a `start`, the branch is new."""
    workspace = current_workspace()
    if workspace.worktree_name:
        if risk := work_at_risk(workspace.worktree) or _in_use(actor):
            raise Refusal(
                NOT_SWITCHED,
                f"This worktree {risk}. So it was not switched to {task.id}, and nothing was "
                "changed. Commit or finish that work, and run the same command again.",
            )
        words = ["--no-track", "--create", branch, start] if start else ["--no-guess", branch]
        git.git("switch", "--quiet", "--no-overwrite-ignore", *words)
        return workspace.worktree
    folder = free_folder(task.id.lower())
    words = ["--no-track", "-b", branch, start] if start else [branch]
    make_worktree(folder, words, actor.named_role, task_id=task.id, caller=_caller(actor))
    return folder


def _can_take(actor: Actor, task: Task, folder: Path, is_its_branch: bool) -> bool:
    """The reader's own worktree, or one that `next` made for this task and nobody works in."""
    workspace, record = current_workspace(), record_of(folder)
    if not is_its_branch or folder == workspace.worktree.resolve():
        return is_its_branch
    if workspace.worktree_name or not record or record.task_id != task.id:
        return False
    record.role, record.caller = actor.named_role, _caller(actor)
    save_record(folder, record)
    return True


def _caller(actor: Actor) -> str:
    return "" if actor.session else actor.seat


def _in_use(actor: Actor) -> str:
    tasks = unfinished().filter(status=IN_PROGRESS, branch=git.current_branch()).exclude(branch="")
    for task in tasks.exclude(owner=""):
        if not holds(actor, actor.role, owner=task.owner, seat=task.seat, caller=task.caller):
            return f"is where another agent works on {task.id}"
    return ""


def _branch_name(task: Task) -> str:
    words = re.sub(r"[^a-z0-9]+", "-", f"{task.id} {task.title}".lower())
    cut = words if len(words) <= _NAME_LENGTH else words[: _NAME_LENGTH + 1].rpartition("-")[0]
    return (cut or words[:_NAME_LENGTH]).strip("-")


def _clashes(name: str, heads: dict[str, str]) -> bool:
    """Git keeps `a/b` in a folder `a`, and some disks ignore letter case."""
    return any(f"{other}/".lower().startswith(f"{name}/".lower()) for other in heads)
