"""A task's work as git has it now: which branch it is on, and what it changes."""

from itertools import islice
from typing import NamedTuple

from msgspec import to_builtins

from tasks import git
from tasks.core.errors import suggest
from tasks.core.git_process import GitError
from tasks.git.branches import made_on, main_branch, new_names, steps_on
from tasks.git.changes import Changes, branch_changes, commit_changes, missing_branch
from tasks.git.checkouts import Worktrees, ask_worktrees
from tasks.models import FieldChange, Holding, Landing, Task
from tasks.models.proof import Reverted
from tasks.records.backlog import is_finished
from tasks.records.holders import contributors_of, latest_holding
from tasks.records.landings import latest_landing, latest_revert, unmerged_closes
from tasks.records.lanes import base_of
from tasks.work.landing import find_landing, landed_changes, landed_directly
from tasks.work.stack import Stack, is_a_base, stack_of
from tasks.workspace.current import current_config, current_workspace


class Work(NamedTuple):
    branch: str  # not the task's if the work has moved, and empty on main
    changes: Changes
    landing: Landing | None = None  # with no id until it is recorded
    stack: Stack = Stack()

    @property
    def changed(self) -> bool:
        """Return whether the commits change anything."""
        return self.changes.committed


@git.cached()
def find_work(task: Task, *, follow: bool = True) -> Work | None:
    """Return the task's work, or None if nothing says where. Raises GitError if git cannot tell."""
    recorded = latest_landing(task)
    if recorded and is_finished(task) and not unmerged_closes().filter(task=task).exists():
        return Work(task.branch, landed_changes(recorded), recorded)
    recorded = recorded if recorded and main_branch().has(recorded.commit) else None
    holding, branch = latest_holding(task), branch_after_rename(task)
    if holding and not recorded and _is_from_before_a_restart(task, holding):
        holding = None
    landed = _landed_work(task, holding, branch, recorded) if branch else None
    if not landed and follow and (other := _switched_branch(task, holding, branch)):
        branch, landed = other, _landed_work(task, holding, other, recorded)
    if landed:
        return landed
    if branch:
        # An earlier task on this branch may have landed as a squash.
        before = Landing.objects.filter(head=holding.commit if holding else "").exclude(head="")
        landed_heads = [landing.head for landing in before[:1] if git.resolve(landing.head)]
        stack = stack_of(task, git.branch_head(branch), branch)
        changes = branch_changes(
            branch, base_of(task.lane), task_id=task.id, landed=landed_heads, stacked_on=stack.tips
        )
        return Work(branch, _with_early_commits(changes, holding, branch), stack=stack)
    if holding and holding.commit and not holding.branch:
        return _without_a_branch(task, holding, recorded)
    return None


def committed_work(task: Task) -> Work | None:
    """Return the task's work as `find_work` does, and refuse a branch that has no commit yet."""
    work = find_work(task)
    if work and not work.changes.head and not work.landing:
        raise missing_branch(work.branch, task.id)
    return work


def task_changes(task: Task) -> Changes:
    """Return the changes of the task's work or, if it has no branch, of the current worktree."""
    work = find_work(task)
    if work and (work.branch or work.landing):
        return work.changes
    return branch_changes("", base_of(task.lane), task_id=task.id)


def _is_from_before_a_restart(task: Task, holding: Holding) -> bool:
    revert = latest_revert(task)
    return bool(revert and revert.state == Reverted.REOPENED and revert.id > holding.id)


def _landed_work(
    task: Task, holding: Holding | None, branch: str, recorded: Landing | None
) -> Work | None:
    if head := git.branch_head(branch):
        try:
            _check_clone(task, holding, head)
        except GitError:
            # The other clone's work may be on main all the same.
            if landed := find_landing(task, holding, "", "", recorded):
                return Work(branch, landed_changes(landed), landed)
            raise
    # If the branch has gone on to another task, this one's work ends where that one's began.
    end = _next_start(task, holding)
    landing = find_landing(task, holding, "", end, recorded) if git.contains(head, end) else None
    if not (landing := landing or find_landing(task, holding, branch, head, recorded)):
        return None
    if not landing.id:
        changes = _with_early_commits(landed_changes(landing), holding, branch)
        landing.files, landing.submodules = to_builtins(changes.files), sorted(changes.submodules)
    return Work(branch, landed_changes(landing), landing)


def _next_start(task: Task, holding: Holding | None) -> str:
    """Return the commit where the branch's next task began, unless this task has gone past it."""
    if not holding:
        return ""
    later = Holding.objects.filter(id__gt=holding.id, branch=task.branch, clone=holding.clone)
    others = later.exclude(task=task).exclude(commit="").order_by("id")
    start = others.values_list("commit", flat=True).first() or ""
    has_gone_past = start and task.commit and not git.contains(start, git.resolve(task.commit))
    return "" if has_gone_past else start


def _with_early_commits(changes: Changes, holding: Holding | None, branch: str) -> Changes:
    """Add the task's own commits that reached main before the rest. They are still its change."""
    began = holding.commit if holding else ""
    if not (began and changes.merge_base) or began == changes.merge_base:
        return changes
    on_main = {*git.git("rev-list", f"{began}..{changes.merge_base}", "--", ok=(0, 128)).split()}
    steps = steps_on(branch, merges=False) if on_main else {}
    files, submodules = {file.path: file for file in changes.files}, changes.submodules
    in_no_commit = changes.in_no_commit
    for commit in on_main & {*steps}:
        early = commit_changes(steps[commit], commit, "")
        files = {file.path: file for file in early.files} | files
        submodules = submodules | early.submodules
        in_no_commit -= {*early.paths}
    ordered = [files[path] for path in sorted(files)]
    return changes._replace(files=ordered, submodules=submodules, in_no_commit=in_no_commit)


def _without_a_branch(task: Task, holding: Holding, recorded: Landing | None) -> Work:
    """Return the work done since the claim, on the main branch or on a detached head."""
    head = _last_commit(task, holding)
    if recorded and recorded.head == head:
        return Work("", landed_changes(recorded), recorded)
    # A commit that was not on main when it was sent for review lands as any branch does.
    was_on_main = task.fork in ("", task.commit)
    landing = landed_directly(task, head, holding.commit) if was_on_main else None
    if (
        not landing and was_on_main and task.commit and main_branch().has(head)
    ):  # It was reverted since.
        landing = landed_directly(task, git.resolve(task.commit), holding.commit)
    if not landing and task.commit:
        landing = find_landing(task, holding, "", head, recorded)
    if landing:
        return Work("", landed_changes(landing), landing)
    main = main_branch().commit
    return Work("", commit_changes(git.merge_base(head, main) or holding.commit, head, main))


def _last_commit(task: Task, holding: Holding) -> str:
    """Return the last commit of a task with no branch, ignoring merges and others' commits."""
    sent = (task.commit and git.resolve(task.commit)) or holding.commit
    _branch, detached_at = head_at(holding, ask_worktrees())
    later = [detached_at] if detached_at else []
    made = made_on(current_config().fairway.main_branch, merges=False)
    landed = Landing.objects.filter(commit__in=made).exclude(task=task)
    in_review = Task.objects.filter(commit__in=made).exclude(id=task.id)
    others = {*landed.values_list("commit", flat=True), *in_review.values_list("commit", flat=True)}
    end = _next_start(task, holding) if task.commit else ""
    own = (
        commit for commit in made if commit not in others and (not end or git.contains(end, commit))
    )
    later += islice(own, 1)
    return next((commit for commit in later if git.contains(commit, sent)), sent)


def branch_after_rename(task: Task) -> str:
    """Return the task's branch, under its new name if it has been renamed."""
    if not task.branch or task.branch in git.branch_heads():
        return task.branch
    # Tasks that shared a branch share it under its new name too.
    sharing = FieldChange.objects.filter(field="branch", old=task.branch).values("task")
    taken = Task.objects.exclude(id__in=sharing).values_list("branch", flat=True)
    names = new_names(task.branch)
    names = sorted({*names} - {*taken.filter(branch__in=names)})
    if len(names) > 1:
        raise _branch_moved(task, f"may be in the commits of any of {', '.join(names)}", names[0])
    return names[0] if names else task.branch


def _switched_branch(task: Task, holding: Holding | None, branch: str) -> str:
    """Return the branch to which the holder's worktree has taken the work, or nothing.

    Raises GitError if that branch has new commits, and they may or may not be the task's.
    """
    other = holding and branch_at(holding)
    if not holding or not other or other in (branch, current_config().fairway.main_branch):
        return ""
    if _has_let_go(task, holding) or is_another_tasks_branch(task, other):
        return ""
    heads, main = git.branch_heads(), main_branch().commit
    old, new = heads.get(branch, "") or (task.commit and git.resolve(task.commit)), heads.get(other)
    if not new or git.contains(old, new) or (git.contains(main, new) and not made_on(other)):
        return ""
    if is_a_base(new):  # The worktree is being set up for another task, which is claimed last.
        return ""
    had_no_work = not old or git.contains(main, old) or git.contains(holding.commit, old)
    if not task.commit and (had_no_work or git.contains(new, old)):
        return other
    raise _branch_moved(task, f"may have moved: its holder has new commits on {other}", other)


def branch_at(holding: Holding) -> str:
    """Return the branch that is checked out where a claim was made."""
    return head_at(holding, ask_worktrees())[0]


def head_at(holding: Holding, worktrees: Worktrees) -> tuple[str, str]:
    """Return the branch and the detached head of a claim's worktree. At least one is empty."""
    worktree = holding.clone == current_workspace().clone and worktrees.get(holding.worktree)
    return (worktree.branch, worktree.detached_at) if worktree else ("", "")


def _check_clone(task: Task, holding: Holding | None, head: str) -> None:
    """Refuse the branch of a task claimed in another clone, unless it has the submitted commit."""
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


def _has_let_go(task: Task, holding: Holding) -> bool:
    """Return whether the claim's worktree has let the task go, or another has set its branch."""
    later = Holding.objects.filter(
        id__gt=holding.id, clone=holding.clone, worktree=holding.worktree
    )
    edits = FieldChange.objects.filter(task=task, field="branch", id__gt=holding.id).order_by("id")
    last = edits.exclude(new=holding.branch).values_list("id", flat=True).last()
    set_by_another = last is not None and not contributors_of(task).authors_among([last])
    return not task.owner or task.closed_at is not None or later.exists() or set_by_another


def is_another_tasks_branch(task: Task, branch: str) -> bool:
    return Task.objects.filter(branch=branch).exclude(id=task.id).exists()


def _branch_moved(task: Task, what: str, other: str) -> GitError:
    return GitError(
        "branch_moved",
        f"The work on {task.id} ({task.branch or 'no branch'}) {what}. If they are not its work, "
        f"switch back or claim the task that they are for. If they are, rebind it.",
        suggest("update", task.id, branch=other),
    )
