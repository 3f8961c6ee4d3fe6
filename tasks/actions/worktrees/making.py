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
from tasks.lanes.structs import some_files
from tasks.models import Lane, Revert, Task
from tasks.models.proof import Reverted
from tasks.submodules import GITLINK
from tasks.workspace import current_config, current_workspace
from tasks.worktrees.folders import narrow_folders
from tasks.worktrees.making import discard_half_made, free_folder, make_worktree
from tasks.worktrees.own_files import own_files
from tasks.worktrees.record import record_of, save_record
from tasks.worktrees.setting_up import refuse_unignored_copies
from tasks.worktrees.state import work_at_risk
from tasks.worktrees.submodules import (
    clear_removed_submodules,
    switch,
)

_NAME_LENGTH = 48
NOT_SWITCHED = "worktree_busy"


def place_to_start(actor: Actor, task: Task) -> Path:
    """Goes on from the branch that the task has, or else cuts one. Call it `one_at_a_time`."""
    discard_half_made()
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
        is_left = _is_unused(name, heads.get(name, ""), start) and not is_anothers(task, name)
        is_behind = is_left and name != own and heads[name] != start
        if folder and _can_take(actor, task, folder, name == own or is_left):
            if is_behind and not work_at_risk(folder):
                switch(folder, start, "--no-track", "--force-create", name, start)
            return folder
        if name in heads and not folder and (name == own or is_left):
            if is_behind:
                git.git("update-ref", f"refs/heads/{name}", start, heads[name])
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
    discard_half_made()
    return checkouts().get(task.branch) or _check_out(actor, task, task.branch)


def _check_out(actor: Actor, task: Task, branch: str, start: str = "") -> Path:
    """With a `start`, the branch is new."""
    workspace = current_workspace()
    if workspace.worktree_name:
        narrow_folders()
        _switch(actor, task, workspace.worktree, branch, start)
        return workspace.worktree
    folder = free_folder(task.id.lower())
    make_worktree(folder, branch, start, actor.named_role, task_id=task.id, caller=_caller(actor))
    return folder


def _switch(actor: Actor, task: Task, worktree: Path, branch: str, start: str) -> None:
    commit = start or git.branch_head(branch)
    clear_removed_submodules(worktree)
    risk = work_at_risk(worktree) or _in_use(actor) or _in_the_way(worktree, commit)
    if risk:
        raise Refusal(
            NOT_SWITCHED,
            f"This worktree {risk}. So it was not switched to {task.id}, and nothing was "
            "changed. Commit or finish that work, and run the same command again.",
        )
    if record_of(worktree):
        refuse_unignored_copies(commit)
    words = ["--no-track", "--create", branch, start] if start else ["--no-guess", branch]
    switch(worktree, commit, *words)


def _in_the_way(worktree: Path, commit: str) -> str:
    """Name what git does not show, and a switch would replace. The rest is carried along."""
    if not (own := own_files(worktree)):
        return ""
    options = ("-r", "-z", "--raw", "--ignore-submodules=none")
    fields = git.git("diff-tree", *options, "HEAD", commit, "--", cwd=worktree).split("\0")[:-1]
    replaced = dict(zip(fields[1::2], fields[::2], strict=True))
    removed = tuple(f"{path}/" for path in replaced if replaced[path].split()[1] != GITLINK)
    paths = [path for path in own if path in replaced or path.startswith(removed)]
    return f"has edits that git hides, and would replace: {some_files(paths)}" if paths else ""


def _is_unused(branch: str, head: str, start: str) -> bool:
    """Return whether a branch is at `start`, or was cut from before it and has never moved."""
    if head == start or not git.contains(start, head):
        return head == start
    return git.git("rev-list", "--walk-reflogs", f"refs/heads/{branch}", "--").split() == [head]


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
        if not holds(actor, task):
            return f"is where another agent works on {task.id}"
    return ""


def _branch_name(task: Task) -> str:
    words = re.sub(r"[^a-z0-9]+", "-", f"{task.id} {task.title}".lower())
    cut = words if len(words) <= _NAME_LENGTH else words[: _NAME_LENGTH + 1].rpartition("-")[0]
    return (cut or words[:_NAME_LENGTH]).strip("-")


def _clashes(name: str, heads: dict[str, str]) -> bool:
    """Git keeps `a/b` in a folder `a`, and some disks ignore letter case."""
    return any(f"{other}/".lower().startswith(f"{name}/".lower()) for other in heads)
