"""Which tasks have a recorded verdict, and which of those a write may have changed."""

from collections import defaultdict
from collections.abc import Iterable

from django.db.models import Q

from tasks.backlog.selectors import has_event
from tasks.config import REVIEW
from tasks.models import (
    Answer,
    Checkpoint,
    Dependency,
    Finding,
    Handoff,
    MergeState,
    Question,
    Revert,
    Review,
    StatusChange,
    Task,
)
from tasks.models.event import BRIEFED, LEFT, NOTIFIED
from tasks.models.facts import Purpose
from tasks.store.connection import among
from tasks.store.prepared import prepared

# No gate reads these. A kind that is left out of here only costs a needless look.
_UNREAD = {BRIEFED, LEFT, *(fact.event_kind for fact in (Answer, Checkpoint, Finding, Question))}


def is_handed_in() -> Q:
    """Select the tasks whose verdict is recorded: those that were submitted or reviewed."""
    was_judged = has_event([Review.event_kind, MergeState.event_kind])
    return ~Q(commit="") | Q(status=REVIEW) | Q(was_judged)


_handed_in = prepared(lambda ids: Task.objects.filter(is_handed_in(), id__in=ids).values_list("id"))
_dependants = prepared(
    lambda ids: Dependency.objects.filter(depends_on__in=ids).values_list("task")
)


def affected_tasks(changes: Iterable[dict[str, set[str]]]) -> list[str]:
    """Return the handed-in tasks whose verdict may differ after these kinds of event, by task."""
    kinds = defaultdict[str, set[str]](set)
    for change in changes:
        for task_id in change:
            kinds[task_id] |= change[task_id] - _UNREAD
    ids = {task_id for task_id in kinds if kinds[task_id] - {NOTIFIED}}
    if told := [task_id for task_id in kinds if kinds[task_id] == {NOTIFIED}]:
        handbacks = Handoff.objects.filter(task__in=among(told), purpose=Purpose.HANDBACK)
        ids |= set(handbacks.values_list("task", flat=True))
    for_dependants = {StatusChange.event_kind, Revert.event_kind}
    if moved := [task_id for task_id in kinds if for_dependants & kinds[task_id]]:
        ids |= {task_id for (task_id,) in _dependants(moved)}
    return sorted(task_id for (task_id,) in _handed_in(ids)) if ids else []
