"""Verdicts and closures as facts, for the plan and all else that cannot ask git."""

from collections import defaultdict
from collections.abc import Iterable

from django.db.models import Q

from tasks.core.graphs import leading_to
from tasks.core.structs import FactRow, Outcome
from tasks.models import (
    Answer,
    Closure,
    Dependency,
    Finding,
    Handoff,
    MergeState,
    Question,
    Revert,
    Review,
    StatusChange,
    Step,
    StepStart,
    Task,
)
from tasks.models.event import BRIEFED, LEFT, NOTIFIED
from tasks.models.facts import Purpose
from tasks.models.proof import Merging
from tasks.records.backlog import has_event, unfinished
from tasks.records.landings import latest_merge_states
from tasks.store.connection import among
from tasks.store.prepared import prepared
from tasks.verdict.results import GateResult, stored_results
from tasks.workspace.config import REVIEW

# No gate reads these. A kind that is left out of here only costs a needless look.
UNREAD_EVENTS = {BRIEFED, LEFT} | {
    entry.event_kind for entry in (Answer, Finding, Question, Step, StepStart)
}
_dependants = prepared(
    lambda ids: Dependency.objects.filter(depends_on__in=ids).values_list("task")
)


class ClosureRow(FactRow):
    by_hand: bool
    warnings: list[GateResult]  # with the gates that were off

    @property
    def has_warnings(self) -> bool:
        return any(gate.outcome != Outcome.OFF for gate in self.warnings)


def last_merge_state(task: Task) -> MergeState | None:
    return MergeState.objects.filter(task=task).order_by("id").last()


def holdups_of(needs: dict[str, list[str]]) -> dict[str, list[str]]:
    """Return the tasks that keep each of some tasks from landing, given what each needs.

    Those are not approved, or the queue holds them or has left them out. Needs of needs count too.
    """
    if not any(needs.values()):
        return {task_id: [] for task_id in needs}
    states = latest_merge_states().filter(task__closed_at=None)
    can_land: dict[str, list[str]] = {
        task_id: [] if state == Merging.LANDED else bases
        for task_id, state, checks, bases in states.values_list(
            "task", "state", "checks", "builds_on"
        )
        if state == Merging.LANDED
        or not any(gate.keeps_from_landing for gate in stored_results(checks))
    }
    suspects = set[str]().union(*needs.values(), *can_land.values()) - can_land.keys()
    stuck = unfinished().filter(id__in=among(suspects)).order_by("key").values_list("id", flat=True)
    resting_on = {other: leading_to([other], can_land) for other in stuck}
    return {
        task_id: [other for other in resting_on if not resting_on[other].isdisjoint(needed)]
        for task_id, needed in needs.items()
    }


def closure_of(task: Task) -> ClosureRow | None:
    """Return the closure of the task's present status. Reopening it leaves that behind."""
    last = Closure.objects.filter(task=task).order_by("id").last()
    if not last or StatusChange.objects.filter(task=task, id__gt=last.id).exists():
        return None
    warnings = stored_results(last.warnings)
    return ClosureRow(last.id, task.id, last.actor, last.created_at, last.by_hand, warnings)


def is_handed_in() -> Q:
    """Select the tasks whose verdict is recorded: those that were submitted or reviewed."""
    was_judged = has_event([Review.event_kind, MergeState.event_kind])
    return ~Q(commit="") | Q(status=REVIEW) | Q(was_judged)


_handed_in = prepared(lambda ids: Task.objects.filter(is_handed_in(), id__in=ids).values_list("id"))


def affected_tasks(changes: Iterable[dict[str, set[str]]]) -> list[str]:
    """Return the handed-in tasks whose verdict may differ after these kinds of event, by task."""
    kinds = defaultdict[str, set[str]](set)
    for change in changes:
        for task_id in change:
            kinds[task_id] |= change[task_id] - UNREAD_EVENTS
    ids = {task_id for task_id in kinds if kinds[task_id] - {NOTIFIED}}
    if told := [task_id for task_id in kinds if kinds[task_id] == {NOTIFIED}]:
        handbacks = Handoff.objects.filter(task__in=among(told), purpose=Purpose.HANDBACK)
        ids |= set(handbacks.values_list("task", flat=True))
    for_dependants = {StatusChange.event_kind, Revert.event_kind}
    if moved := [task_id for task_id in kinds if for_dependants & kinds[task_id]]:
        ids |= {task_id for (task_id,) in _dependants(moved)}
    return sorted(task_id for (task_id,) in _handed_in(ids)) if ids else []
