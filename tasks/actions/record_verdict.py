"""Recording what git showed and the verdict itself, so that the plan agrees with them."""

from tasks import git
from tasks.actions.edit import edit
from tasks.actions.lanes import rebind_lane
from tasks.core.errors import Refusal
from tasks.models import Carry, Landing, MergeState, Revert, Review, Task
from tasks.models.facts import Verdict
from tasks.models.proof import LandingMethod
from tasks.records.backlog import is_finished
from tasks.records.holders import latest_holding
from tasks.records.landings import latest_landing, latest_revert, own_landings
from tasks.records.reviews import approves, required_domains, standing_reviews
from tasks.store.transaction import Writer
from tasks.verdict.git_snapshot import GitSnapshot
from tasks.verdict.recorded import is_handed_in, last_merge_state
from tasks.verdict.snapshot import Snapshot, load_snapshot
from tasks.verdict.table import judge, merge_state_of
from tasks.work.commits import committed_work
from tasks.work.reverts import RevertNews, revert_news
from tasks.workspace.actors import Actor
from tasks.workspace.current import current_workspace

# These say nothing about the task: git could not be asked, or its work is in another clone.
_NOT_THE_TASKS_FAULT = ("git_failed", "io_error", "other_clone", "partial_clone")


def is_only_under_way(task: Task) -> bool:
    """Return whether the task has no verdict yet, and its work has neither moved nor landed.

    Nothing is recorded for such a task, so git can be spared most of `inspect_git`.
    """
    if _is_handed_in(task):
        return False
    try:
        work = committed_work(task)
        is_in_place = not work or (work.branch == task.branch and not work.landing)
        return is_in_place and not revert_news(task).revert
    except (Refusal, OSError):  # `inspect_git` reports these.
        return False


def may_have_news(task: Task, seen: GitSnapshot) -> bool:
    """Return whether `record_git_state` or `record_verdict` may have something to record."""
    if _has_moved(task, seen) or _new_landing(task, seen) or seen.reverts.revert:
        return True
    return _has_a_verdict(task, seen)


def record_git_state(
    writer: Writer, task: Task, seen: GitSnapshot, *, closing: bool = False
) -> tuple[bool, Landing | None]:
    """Record a move and a landing. Return whether the work moved, and the new landing."""
    followed = follow_work(writer, task, seen)
    if landing := _new_landing(task, seen, closing=closing):
        writer.append(landing)
        carry_approvals(writer, task, seen)
    return followed, landing


def record_revert(writer: Writer, task: Task, news: RevertNews) -> Revert | None:
    """Record what git showed of a revert, unless another process was quicker, and return it."""
    last = latest_revert(task)
    if news.after != (last and last.id):
        return None
    if news.landing and not Landing.objects.filter(task=task, commit=news.landing.commit).exists():
        writer.append(news.landing)
    return news.revert and writer.append(news.revert)


def record_verdict(writer: Writer, task: Task, seen: GitSnapshot) -> MergeState | None:
    """Record the task's verdict, and return it, unless it is the same as the last one."""
    state = None
    if _has_a_verdict(task, seen):
        snapshot = _snapshot(task, seen)
        _name_its_domains(writer, snapshot)
        if state := _new_state(snapshot):
            writer.append(state)
    writer.changed.pop(task.id, None)
    return state


def follow_work(writer: Writer, task: Task, seen: GitSnapshot) -> bool:
    """Point the task at the branch that its work has moved to, and return whether it had moved."""
    if not (seen.work and _has_moved(task, seen)):
        return False
    branch = seen.work.branch
    values = {"branch": branch, "lane": rebind_lane(writer, task, branch)}
    edit(writer, task, values, reason="Its work has moved.")
    seen.pointers = None
    return True


def carry_approvals(writer: Writer, task: Task, seen: GitSnapshot) -> None:
    """Record that the approvals of the same change hold for the task's new head."""
    carried = Carry.objects.filter(task=task, commit=seen.head).values("review")
    approvals = Review.objects.filter(task=task, verdict=Verdict.APPROVE).exclude(id__in=carried)
    for review in approvals.filter(commit__in=seen.same_change).order_by("id"):
        if not git.same_commit(review.commit, seen.head):
            writer.append(Carry(task=task, review=review, commit=seen.head))


def _has_a_verdict(task: Task, seen: GitSnapshot) -> bool:
    if is_finished(task):
        return False
    if seen.problem:
        holding = latest_holding(task)
        is_elsewhere = holding and holding.clone not in ("", current_workspace().clone)
        if is_elsewhere or seen.problem.code in _NOT_THE_TASKS_FAULT:
            return False
    has_landed = seen.landing and latest_landing(task)
    return bool(has_landed) or _is_handed_in(task)


def _is_handed_in(task: Task) -> bool:
    return bool(task.commit) or Task.objects.filter(is_handed_in(), id=task.id).exists()


def _snapshot(task: Task, seen: GitSnapshot) -> Snapshot:
    """Return the snapshot for a task's merge or, once its landing is recorded, for closing it."""
    has_landed = seen.landing and latest_landing(task)
    return load_snapshot(task, seen, closer=Actor() if has_landed else None)


def _new_state(snapshot: Snapshot) -> MergeState | None:
    now = merge_state_of(judge(snapshot), snapshot)
    last, landing = last_merge_state(snapshot.task), latest_landing(snapshot.task)
    if not last or (landing and landing.id > last.id):
        return now
    return now if any(getattr(now, name) != getattr(last, name) for name in now.COMPARED) else None


def _name_its_domains(writer: Writer, snapshot: Snapshot) -> None:
    """Give the task each domain that its verdict needs, so that a wait or the queue has it."""
    task, config = snapshot.task, snapshot.config
    standing = standing_reviews(config, snapshot.domains, snapshot.reviews)
    is_missing = len(snapshot.domains) > len(required_domains(config, task.review_domains))
    if is_missing and (task.review_domains or task.fork or all(map(approves, standing.values()))):
        edit(writer, task, {"review_domains": snapshot.domains}, reason="Its verdict needs them.")


def _has_moved(task: Task, seen: GitSnapshot) -> bool:
    return seen.work is not None and seen.work.branch != task.branch


def _new_landing(task: Task, seen: GitSnapshot, *, closing: bool = False) -> Landing | None:
    landing = seen.landing
    # Each commit on main itself has landed, but the work is whole only once it is sent for review.
    if not landing or (landing.how == LandingMethod.DIRECT and not task.commit and not closing):
        return None
    known = {(row.commit, row.head, row.how) for row in own_landings(task)}
    return None if (landing.commit, landing.head, landing.how) in known else landing
