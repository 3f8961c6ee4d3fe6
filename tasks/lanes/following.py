"""Which branch a task's work is on now, after a rename or a switch to another branch."""

from tasks import git
from tasks.contract.holders import contributors_of
from tasks.errors import suggest
from tasks.git import GitError
from tasks.lanes.branches import made_on, main_branch, new_names
from tasks.lanes.worktree_list import Worktrees, ask_worktrees
from tasks.models import FieldChange, Holding, Task
from tasks.workspace import current_config, current_workspace


def renamed(task: Task) -> str:
    """The task's branch, under its new name if it has been renamed."""
    if not task.branch or task.branch in git.branch_heads():
        return task.branch
    # Tasks that shared a branch share it under its new name too.
    sharing = FieldChange.objects.filter(field="branch", old=task.branch).values("task")
    taken = Task.objects.exclude(id__in=sharing).values_list("branch", flat=True)
    names = new_names(task.branch)
    names = sorted({*names} - {*taken.filter(branch__in=names)})
    if len(names) > 1:
        raise _unsure(task, f"may be in the commits of any of {', '.join(names)}", names[0])
    return names[0] if names else task.branch


def moved_on(task: Task, holding: Holding | None, branch: str) -> str:
    """The branch to which the holder's worktree has taken the work. Empty if it has not.

    Raises GitError if that branch has new commits, and they may or may not be the task's.
    """
    other = holding and branch_at(holding)
    if not holding or not other or other in (branch, current_config().fairway.main_branch):
        return ""
    if _has_gone_on(task, holding) or is_anothers(task, other):
        return ""
    heads, main = git.branch_heads(), main_branch().commit
    old, new = heads.get(branch, "") or (task.commit and git.resolve(task.commit)), heads.get(other)
    if not new or git.contains(old, new) or (git.contains(main, new) and not made_on(other)):
        return ""
    had_no_work = not old or git.contains(main, old) or git.contains(holding.commit, old)
    if not task.commit and (had_no_work or git.contains(new, old)):
        return other
    raise _unsure(task, f"may have moved: its holder has new commits on {other}", other)


def branch_at(holding: Holding) -> str:
    """Return the branch that is checked out where a claim was made."""
    return head_at(holding, ask_worktrees())[0]


def head_at(holding: Holding, worktrees: Worktrees) -> tuple[str, str]:
    """Return that branch, and the commit of a detached head. At least one of them is empty."""
    worktree = holding.clone == current_workspace().clone and worktrees.get(holding.worktree)
    return (worktree.branch, worktree.detached_at) if worktree else ("", "")


def check_clone(task: Task, holding: Holding | None, head: str) -> None:
    """In another clone, a branch is the task's only if it has the commit sent for review."""
    is_elsewhere = holding and holding.clone not in ("", current_workspace().clone)
    if not holding or not is_elsewhere or holding.branch != task.branch:
        return
    if not (task.commit and git.contains(head, git.resolve(task.commit))):
        raise GitError(
            "other_clone",
            f"{task.id} was claimed in another clone, and the branch {task.branch} here does not "
            "have the commit that it sent for review. Fetch its branch once it is in review.",
            suggest("task-detail", task.id),
        )


def _has_gone_on(task: Task, holding: Holding) -> bool:
    """Whether that worktree has let the task go, or somebody else has said where its work is."""
    later = Holding.objects.filter(
        id__gt=holding.id, clone=holding.clone, worktree=holding.worktree
    )
    edits = FieldChange.objects.filter(task=task, field="branch", id__gt=holding.id).order_by("id")
    last = edits.exclude(new=holding.branch).values_list("id", flat=True).last()
    set_by_another = last is not None and not contributors_of(task).authors_among([last])
    return not task.owner or task.closed_at is not None or later.exists() or set_by_another


def is_anothers(task: Task, branch: str) -> bool:
    return Task.objects.filter(branch=branch).exclude(id=task.id).exists()


def _unsure(task: Task, what: str, other: str) -> GitError:
    return GitError(
        "branch_moved",
        f"The work on {task.id} ({task.branch or 'no branch'}) {what}. If they are not its work, "
        f"switch back or claim the task that they are for. If they are, rebind it.",
        suggest("update", task.id, branch=other),
    )
