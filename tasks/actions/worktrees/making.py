"""Giving a task a branch and a worktree, which is made whole or not at all."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

from tasks import git
from tasks.actions.worktrees.folders import make_folder, narrow_folders
from tasks.actions.worktrees.own_files import note_products, own_files
from tasks.actions.worktrees.setting_up import refuse_unignored_copies
from tasks.actions.worktrees.submodules import clear_removed_submodules, switch
from tasks.core.errors import Refusal, warn
from tasks.core.git_process import GitError
from tasks.core.names import numbered
from tasks.core.text import a_few
from tasks.git.branches import find_base
from tasks.git.checkouts import checkouts, worktree_of, worktrees_root
from tasks.git.submodules import GITLINK
from tasks.git.unsaved import work_at_risk
from tasks.models import Holding, Lane, Revert, Task
from tasks.models.proof import Reverted
from tasks.records.backlog import unfinished
from tasks.records.holders import holds
from tasks.records.lanes import base_of
from tasks.work.commits import is_another_tasks_branch
from tasks.workspace.actors import Actor
from tasks.workspace.config import IN_PROGRESS
from tasks.workspace.current import current_config, current_workspace
from tasks.workspace.worktree_record import Record, free_port_offset, record_of, save_record

_NAME_LENGTH = 48
NOT_SWITCHED = "worktree_busy"
# Git locks a worktree with this reason from its first file on, until Fairway has recorded it.
_BEING_MADE = "Fairway is making it"


def place_to_start(actor: Actor, task: Task, base: str = "") -> Path:
    """Return a worktree on the task's branch, or on a new branch from `base` or else from main.

    Call it `one_at_a_time`.
    """
    discard_half_made()
    heads, folders = git.branch_heads(), checkouts()
    lanes = Lane.objects.filter(id__iexact=task.lane).values_list("branch", flat=True)
    own_branch = task.branch or lanes.first() or ""
    if own_branch == current_config().fairway.main_branch:
        own_branch = ""
    start = heads.get(own_branch) or base or find_base(base_of(task.lane)).commit
    wanted = git.check_ref(own_branch or _branch_name(task), "branch")
    # A reverted task's first branch may be gone here, and still be on the remote.
    restarts = Revert.objects.filter(task=task, state=Reverted.REOPENED).count()
    for tried, name in enumerate(numbered(wanted, 1 if own_branch else 1 + restarts)):
        folder = folders.get(name)
        # A `next` that was stopped half-way leaves a branch with nothing on it.
        is_unused = _is_unused(name, heads.get(name, ""), start)
        is_leftover = is_unused and not is_another_tasks_branch(task, name)
        is_its_branch = name == own_branch or is_leftover
        is_behind = is_leftover and name != own_branch and heads[name] != start
        if is_its_branch and folder and _can_take(actor, task, folder):
            if is_behind and not work_at_risk(folder):
                switch(folder, start, "--no-track", "--force-create", name, start)
            return folder
        if is_its_branch and name in heads and not folder:
            if is_behind:
                git.git("update-ref", f"refs/heads/{name}", start, heads[name])
            return _check_out(actor, task, name)
        is_free = name not in heads and not _clashes(name, heads)
        if is_free and (name == own_branch or not is_another_tasks_branch(task, name)):
            if tried:
                warn(f"The branch {wanted} is taken, so {task.id} gets {name}.")
            return _check_out(actor, task, name, start)
    raise AssertionError


def place_to_resume(actor: Actor, task: Task) -> Path | None:
    """Return a worktree on the task's branch, if it has one here. Call it `one_at_a_time`."""
    if not task.branch or task.branch not in git.branch_heads():
        return None
    discard_half_made()
    return checkouts().get(task.branch) or _check_out(actor, task, task.branch)


def place_to_take_over(actor: Actor, task: Task, branch: str, head: str) -> Path:
    """Return a worktree at `head`, the end of another's work. Call it `one_at_a_time`.

    If their worktree still has `branch`, it keeps that, and the task goes on in a new one.
    """
    discard_half_made()
    workspace, heads, folders = current_workspace(), git.branch_heads(), checkouts()
    if workspace.worktree_name and folders.get(branch) == workspace.worktree.resolve():
        return folders[branch]
    # Git also keeps the branch of a worktree whose folder was deleted.
    in_use = {*folders, *git.worktrees().values()}
    if branch in heads and branch not in in_use:
        return _check_out(actor, task, branch)
    for name in numbered(_branch_name(task), 2):
        if name == branch or is_another_tasks_branch(task, name):
            continue
        if name not in heads and not _clashes(name, heads):
            return _check_out(actor, task, name, head)
        # A `next` that was stopped half-way leaves a branch that no claim has had.
        is_leftover = heads.get(name) == head and not Holding.objects.filter(branch=name).exists()
        if is_leftover and name not in in_use:
            return _check_out(actor, task, name)
        if is_leftover and name in folders and _can_take(actor, task, folders[name]):
            return folders[name]
    raise AssertionError


def _check_out(actor: Actor, task: Task, branch: str, start: str = "") -> Path:
    """Switch this linked worktree to the branch, or else make one. A `start` cuts the branch."""
    workspace = current_workspace()
    if workspace.worktree_name:
        narrow_folders()
        _switch(actor, task, workspace.worktree, branch, start)
        return workspace.worktree
    folder = _free_folder(task.id.lower())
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
    fields = git.listed_by("diff-tree", *options, "HEAD", commit, "--", cwd=worktree)
    replaced = dict(zip(fields[1::2], fields[::2], strict=True))
    removed = tuple(f"{path}/" for path in replaced if replaced[path].split()[1] != GITLINK)
    paths = [path for path in own if path in replaced or path.startswith(removed)]
    return f"has edits that git hides, and would replace: {a_few(paths)}" if paths else ""


def _is_unused(branch: str, head: str, start: str) -> bool:
    """Return whether a branch is at `start`, or was cut from before it and has never moved."""
    if head == start or not git.contains(start, head):
        return head == start
    return git.git("rev-list", "--walk-reflogs", f"refs/heads/{branch}", "--").split() == [head]


def _can_take(actor: Actor, task: Task, folder: Path) -> bool:
    """Return whether the actor may work on the task in the folder, and record that it does.

    That is the actor's own worktree, or one that `next` made for this task.
    """
    workspace, record = current_workspace(), record_of(folder)
    if folder == workspace.worktree.resolve():
        return True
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
    """Return whether another branch has the name in any letter case, or as its folder."""
    return any(f"{other}/".lower().startswith(f"{name}/".lower()) for other in heads)


def _free_folder(name: str) -> Path:
    root, known = worktrees_root(), git.worktrees()
    folders = (root / candidate for candidate in numbered(name))
    return next(folder for folder in folders if not folder.exists() and folder not in known)


# Making a worktree whole, or not at all


def make_worktree(
    folder: Path, branch: str, start: str, role: str, *, task_id: str = "", caller: str = ""
) -> None:
    """Add and record a worktree. Call it `one_at_a_time`.

    With a `start`, the branch is cut there. With no branch, the head is detached there.
    """
    refuse_unignored_copies(start or git.branch_head(branch))
    make_folder(folder)
    reason, checkout = _BEING_MADE, [branch] if branch else ["--detach", start]
    if branch and start:
        reason, checkout = f"{reason} {branch} {start}", ["--no-track", "-b", branch, start]
    try:
        git.git("worktree", "add", "--quiet", "--lock", "--reason", reason, str(folder), *checkout)
    except GitError as error:
        is_the_hook = folder in half_made()  # After any other failure, git has removed it.
        discard_half_made()
        with suppress(OSError):
            folder.rmdir()
        if branch and start:
            _delete_unused(branch, start)
        if is_the_hook:
            message = f"The post-checkout hook failed, so no worktree was made. {error.message}"
            raise Refusal(error.code, message) from None
        raise
    save_record(folder, Record(role, free_port_offset(), task_id, caller))
    note_products(folder)
    git.git("worktree", "unlock", str(folder))


def half_made() -> list[Path]:
    """Return the worktrees whose making was stopped. Ask `one_at_a_time`."""
    locks = git.worktree_locks()
    return [folder for folder in locks if locks[folder].startswith(_BEING_MADE)]


def discard_half_made() -> None:
    """Remove the half-made worktrees, where nobody was ever sent, and the branches cut for them."""
    for folder, reason in git.worktree_locks().items():
        if reason.startswith(_BEING_MADE):
            shutil.rmtree(folder, ignore_errors=True)  # Git refuses one that it cannot read.
            git.remove_worktree(folder)
            if cut := reason.removeprefix(_BEING_MADE).split():
                _delete_unused(*cut)


def _delete_unused(branch: str, start: str) -> None:
    if git.branch_head(branch) == start and not worktree_of(branch):
        git.git("update-ref", "-d", f"refs/heads/{branch}", start)
