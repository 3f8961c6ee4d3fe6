"""The facts behind the waits of a set of tasks, loaded in a fixed number of queries."""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import NamedTuple

from django.db.models import BooleanField, Exists, ExpressionWrapper, OuterRef, QuerySet
from msgspec import Struct, field

from notifications.models import CompletionState, Handback, Notification
from notifications.states import DELIVERED
from notifications.waits.structs import NotificationRow, Phase
from tasks import times
from tasks.backlog.selectors import is_finished, is_open, only, unfinished
from tasks.config import REVIEW, TODO, Config
from tasks.facts.dating import Dates
from tasks.facts.selectors import review_rows
from tasks.facts.structs import CheckpointRow, HandoffRow, ReviewRow
from tasks.models import Checkpoint, Event, FieldChange, Handoff, Review, StatusChange, Task
from tasks.models.facts import CheckpointKind, Purpose
from tasks.store.connection import among, snapshot
from tasks.structs import AnyFact, FactRow, rows, structs_of
from tasks.workspace import current_config

CLOSEOUT_PHASES = (Phase.CLOSEOUT, Phase.NEXT_DECISION)


class HandbackFact(FactRow):
    to: str
    next_action: str
    completion_state: CompletionState
    cross_role: bool
    evidence: list[str]
    approval_boundary: str
    superseded_at: datetime | None
    supersede_reason: str | None
    supersede_evidence: str | None
    replacement_id: int | None


class WaitFact(CheckpointRow):
    closed_at: datetime | None


class TaskFacts(Struct):
    """One task, and each kind of its facts, oldest first."""

    id: str
    title: str
    status: str
    owner: str
    seat: str
    commit: str
    review_domains: list[str]
    finished: bool
    review_entries: list[FactRow] = field(default_factory=list)
    handoffs: list[HandoffRow] = field(default_factory=list)
    handbacks: list[HandbackFact] = field(default_factory=list)
    notifications: list[NotificationRow] = field(default_factory=list)
    reviews: list[ReviewRow] = field(default_factory=list)
    checkpoints: list[WaitFact] = field(default_factory=list)  # live windows and generic waits

    @property
    def has_facts(self) -> bool:
        """Many tasks have none of these, which lets the rules pass over them quickly."""
        kinds = (
            self.review_entries,
            self.handoffs,
            self.notifications,
            self.reviews,
            self.checkpoints,
        )
        return any(kinds)


class Clock(NamedTuple):
    """With a task's facts, all that the rules of waits depend on."""

    config: Config
    now: datetime

    @classmethod
    def read(cls) -> "Clock":
        return cls(current_config(), times.now())

    def due(self, since: datetime) -> datetime:
        return since + self.config.coordinator.notification_ack_timeout

    def is_past(self, due: datetime | None) -> bool:
        return due is not None and self.now > due

    def seconds_past(self, due: datetime | None) -> int:
        return max(0, int((self.now - due).total_seconds())) if due else 0


_COLUMNS = ("id", "title", "status", "owner", "seat", "commit", "review_domains")
_MARKER = "handback__supersession__marker"
_HANDBACK_COLUMNS = {
    "next_action": "payload",
    "completion_state": "handback__completion_state",
    "cross_role": "handback__cross_role",
    "evidence": "handback__evidence",
    "approval_boundary": "handback__approval_boundary",
    "superseded_at": f"{_MARKER}__created_at",
    "supersede_reason": f"{_MARKER}__notes",
    "supersede_evidence": f"{_MARKER}__artifact",
    "replacement_id": "handback__supersession__replacement",
}


@snapshot()
def load(tasks: QuerySet[Task]) -> list[TaskFacts]:
    described = tasks.annotate(finished=ExpressionWrapper(~is_open(), BooleanField()))
    return _filled(
        structs_of(TaskFacts, described.order_by("key").values_list(*_COLUMNS, "finished"))
    )


@snapshot()
def facts_of(task: Task) -> TaskFacts:
    values = [*(getattr(task, name) for name in _COLUMNS), is_finished(task)]
    return _filled(structs_of(TaskFacts, [values]))[0]


def _filled(tasks: list[TaskFacts]) -> list[TaskFacts]:
    by_id = {task.id: task for task in tasks}
    ids, dates = among(by_id), Dates(times.now())

    def file(facts: Iterable[AnyFact], under: Callable[[TaskFacts], list[AnyFact]]) -> None:
        for fact in sorted(facts, key=lambda fact: fact.id):
            under(by_id[fact.task_id]).append(dates.correct(fact))

    entries = StatusChange.objects.filter(task__in=ids, new=REVIEW)
    handoffs = Handoff.objects.filter(task__in=ids)
    waits = Checkpoint.objects.filter(
        task__in=ids, kind__in=[CheckpointKind.LIVE_WINDOW, CheckpointKind.WAIT]
    )
    file(rows(FactRow, entries), lambda task: task.review_entries)
    file(rows(HandoffRow, handoffs), lambda task: task.handoffs)
    file(
        rows(NotificationRow, Notification.objects.filter(task__in=ids)), lambda t: t.notifications
    )
    file(review_rows(Review.objects.filter(task__in=ids)), lambda task: task.reviews)
    file(rows(WaitFact, waits, closed_at="closed_by__created_at"), lambda task: task.checkpoints)
    if any(row.purpose == Purpose.HANDBACK for task in tasks for row in task.handoffs):
        handbacks = handoffs.filter(purpose=Purpose.HANDBACK)
        file(rows(HandbackFact, handbacks, **_HANDBACK_COLUMNS), lambda task: task.handbacks)
    return tasks


def waiting_tasks(task_id: str = "", *, also: Iterable[str] = ()) -> QuerySet[Task]:
    """One task, or all that can have an open wait: handbacks and closeouts outlast their task."""
    if task_id:
        return only(task_id)
    delivered = Notification.objects.filter(handoff=OuterRef("pk"), state__in=DELIVERED)
    undelivered = Handback.objects.filter(~Exists(delivered), cross_role=True, supersession=None)
    since = {"task": OuterRef("task"), "id__gt": OuterRef("id")}
    closeouts = Checkpoint.objects.filter(
        ~Exists(Checkpoint.objects.filter(kind=CheckpointKind.LIVE_WINDOW, **since)),
        ~Exists(Handoff.objects.filter(handback__isnull=False, **since)),
        kind=CheckpointKind.LIVE_WINDOW,
        label__in=CLOSEOUT_PHASES,
    )
    lingering = undelivered.values_list("handoff__task", flat=True).union(
        closeouts.values_list("task", flat=True)
    )
    others = Task.objects.filter(id__in=among([*lingering, *also]))
    # Most open tasks have only their definition, which no wait rests on.
    facts = Event.objects.filter(task=OuterRef("id")).exclude(kind=FieldChange.event_kind)
    started = unfinished().filter(Exists(facts.exclude(kind=StatusChange.event_kind, subject=TODO)))
    return Task.objects.filter(id__in=started.values("id").union(others.values("id")))
