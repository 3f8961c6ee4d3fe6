"""The table of every kind of wait. The rules are in the modules beside it, by subject."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet

from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.kinds import (
    agents,
    backlog,
    checkpoints,
    escalations,
    landings,
    merges,
    messages,
    questions,
    reviews,
    trackers,
)
from notifications.waits.structs import Kind, Wait
from tasks.models import Event, FieldChange, StatusChange
from tasks.workspace.config import TODO


def _has_begun(_context: RuleContext) -> Q:
    """Match the tasks with any fact beyond their definition. Most open tasks have none."""
    facts = Event.objects.filter(task=OuterRef("id")).exclude(kind=FieldChange.event_kind)
    return Q(Exists(facts.exclude(kind=StatusChange.event_kind, subject=TODO)))


class WaitKind(NamedTuple):
    # Its waits come from a pure function of one task's facts, or else from a survey of all the
    # tasks together, which may make a fixed number of queries.
    rule: Callable[[TaskFacts, RuleContext], Iterable[Wait]] | None = None
    survey: Callable[[list[TaskFacts], RuleContext], Iterable[Wait]] | None = None
    # The unfinished tasks that can have one. None for a wait that is about no task.
    among: Callable[[RuleContext], Q] | None = _has_begun
    # The `task` of each that outlasts its task. It is built once, so reads no config and no time.
    outlasts: Callable[[], QuerySet[Any, Any]] | None = None
    folds: bool = False  # An imported backlog can have hundreds.
    ends_with_ack: bool = False  # `wait ack` takes the id of its row.


def waits_of(task: TaskFacts, context: RuleContext) -> list[Wait]:
    """Return the task's waits, open and settled, of every kind that rests on its own facts."""
    found = [wait for rule in _RULES for wait in rule(task, context)]
    if task.escalation:  # No agent is asked for another round until the coordinator allows one.
        return [wait for wait in found if not escalations.is_suspended(wait)]
    return found


WAITS = {
    Kind.REVIEW_WAIT: WaitKind(reviews.review_wait),
    Kind.REVIEW_COMPLETE: WaitKind(merges.review_complete),
    Kind.COMPLETION_HANDBACK: WaitKind(
        messages.completion_handback, outlasts=messages.undelivered_handbacks
    ),
    Kind.HANDOFF: WaitKind(messages.plain_handoff),
    Kind.CLOSEOUT: WaitKind(checkpoints.closeout, outlasts=checkpoints.not_handed_back),
    Kind.WAIT: WaitKind(checkpoints.generic_wait),
    Kind.QUESTION: WaitKind(questions.asked_question),
    Kind.BLOCKED: WaitKind(backlog.blocked, folds=True),
    Kind.ESCALATED: WaitKind(escalations.escalated, ends_with_ack=True),
    Kind.AWAITING_MERGE: WaitKind(merges.awaiting_merge),
    Kind.UNMET_GATES: WaitKind(merges.unmet_gates),
    Kind.CONFLICT: WaitKind(merges.conflict),
    Kind.QUEUE_FAILED: WaitKind(merges.queue_failed),
    Kind.UNMERGED: WaitKind(landings.unmerged, outlasts=landings.left_unmerged, ends_with_ack=True),
    Kind.LANDED_OPEN: WaitKind(landings.landed_open),
    Kind.REVERTED: WaitKind(
        landings.reverted, outlasts=landings.undecided_reverts, ends_with_ack=True
    ),
    Kind.UNATTENDED: WaitKind(backlog.unattended, folds=True),
    Kind.ORPHANED: WaitKind(
        backlog.orphaned, among=backlog.may_be_orphans, folds=True, ends_with_ack=True
    ),
    Kind.CHILDREN_DONE: WaitKind(
        survey=backlog.children_done, among=backlog.may_have_children_done, folds=True
    ),
    Kind.OVERDUE: WaitKind(backlog.overdue, among=backlog.may_be_overdue, folds=True),
    Kind.STALE_CLAIM: WaitKind(survey=backlog.stale_claim, folds=True),
    Kind.MEMORY_REVIEW: WaitKind(survey=checkpoints.memory_review, among=None),
    Kind.STALE_CHECKPOINT: WaitKind(survey=checkpoints.stale_checkpoint),
    Kind.FAILED_DELIVERY: WaitKind(survey=partial(messages.failed_delivery, waits_of)),
    Kind.AGENT_WAITING: WaitKind(survey=agents.agent_waiting),
    Kind.AGENT_STALLED: WaitKind(survey=agents.agent_stalled),
    Kind.PULL_REQUEST_FAILED: WaitKind(trackers.pull_request_failed),
    Kind.PULL_REQUEST_CLOSED: WaitKind(trackers.pull_request_closed, ends_with_ack=True),
    Kind.PULL_REQUEST_MERGED: WaitKind(trackers.pull_request_merged, ends_with_ack=True),
    Kind.ISSUE_CANCELLED: WaitKind(trackers.issue_cancelled, folds=True, ends_with_ack=True),
    Kind.ISSUE_NOT_READY: WaitKind(trackers.issue_not_ready, folds=True),
    Kind.TRACKER_FAILED: WaitKind(survey=trackers.tracker_failed, among=None),
}
_RULES = [kind.rule for kind in WAITS.values() if kind.rule]
