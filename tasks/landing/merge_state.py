"""Putting what git shows of a task's merge into a fact, since the plan cannot ask git."""

from msgspec import to_builtins

from tasks.actors import Actor
from tasks.backlog.selectors import is_finished
from tasks.config import REVIEW
from tasks.facts.standing import approves, standing_of
from tasks.gates import Check, Outcome
from tasks.landing.selectors import latest_landing
from tasks.models import MergeState, Task
from tasks.models.proof import Merging
from tasks.verdict.selectors import verdict
from tasks.verdict.sight import Sight
from tasks.workspace import current_config

_FILES = 100
_COMPARED = ("state", "base", "files", "checks", "overridable")
_MOVED_ON = Check("reviews", False, "its branch has moved on from what was approved")


def new_merge_state(task: Task, sight: Sight) -> MergeState | None:
    """None if the plan knows it already, or if git could not tell."""
    if is_finished(task) or (sight.problem and not _has_no_branch(sight)):
        return None
    last, landing = MergeState.objects.filter(task=task).order_by("id").last(), latest_landing(task)
    if landing and (not last or last.id < landing.id):
        last = MergeState(state=Merging.LANDED)
    last = last or MergeState(state=Merging.CLEAN)
    if landing and sight.landing:
        now = _landed(task, sight)
    else:
        now = _unlanded(task, sight, had_conflict=last.state == Merging.CONFLICT)
    return None if all(getattr(now, one) == getattr(last, one) for one in _COMPARED) else now


def left_unmerged(task: Task, sight: Sight) -> MergeState | None:
    """For a task that is being closed as done."""
    if sight.work and sight.work.changed and not sight.landing:
        return MergeState(task=task, state=Merging.UNMERGED, commit=sight.head)
    if _has_no_branch(sight) and task.commit not in ("", task.fork):
        return MergeState(task=task, state=Merging.UNMERGED, commit=task.commit)
    return None


def _has_no_branch(sight: Sight) -> bool:
    return sight.problem is not None and sight.problem.code == "branch_missing"


def _landed(task: Task, sight: Sight) -> MergeState:
    closing = verdict(task, sight, closer=Actor())
    return MergeState(
        task=task,
        state=Merging.LANDED,
        commit=sight.head,
        checks=to_builtins([one for one in closing.checks if one.outcome != Outcome.PASS]),
        overridable=not closing.ready and verdict(task, sight, closer=Actor(), override=True).ready,
    )


def _unlanded(task: Task, sight: Sight, *, had_conflict: bool) -> MergeState:
    has_no_such_state = REVIEW not in current_config().states.allowed
    is_in_review = task.status == REVIEW or (has_no_such_state and bool(task.commit))
    for side, merge in sight.merges if is_in_review or had_conflict else ():
        if not merge.clean:
            files = list(merge.files[:_FILES])
            return MergeState(
                task=task, state=Merging.CONFLICT, commit=sight.head, base=side.name, files=files
            )
    checks = to_builtins([_MOVED_ON] if _has_outgrown_its_approval(task, sight) else [])
    return MergeState(task=task, state=Merging.CLEAN, commit=sight.head, checks=checks)


def _has_outgrown_its_approval(task: Task, sight: Sight) -> bool:
    has_moved_on = task.commit and sight.head and task.commit not in sight.same_change
    if not (has_moved_on and current_config().gates.strict):
        return False
    reviews = standing_of(task).values()
    return bool(reviews) and all(map(approves, reviews))
