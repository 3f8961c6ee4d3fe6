"""Reading the event log: what happened, in order."""

from datetime import datetime

from django.db.models import F, Q
from msgspec import Struct

from tasks.core.structs import rows
from tasks.models import Event, FieldChange, Holding, MergeState, Step, StepStart
from tasks.models.crew import StepOutcome
from tasks.models.event import BRIEFED, LEFT, TAKEN_UP
from tasks.workspace.actors import CREW


class EventRow(Struct):
    id: int
    kind: str
    task_id: str | None
    subject: str


class Activity(EventRow):
    actor: str
    created_at: datetime
    title: str


def events_after(event_id: int, *, limit: int) -> list[EventRow]:
    return rows(EventRow, Event.objects.filter(id__gt=event_id).order_by("id")[:limit])


def latest_event(*, up_to: int | None = None) -> tuple[int, datetime | None]:
    """Return the latest event's id and time, which together tell one log from another."""
    events = Event.objects.all() if up_to is None else Event.objects.filter(id__lte=up_to)
    return events.order_by("id").values_list("id", "created_at").last() or (0, None)


def recent_activity(limit: int) -> list[Activity]:
    """Return what last happened to tasks, newest first, without edits, claims and verdicts."""
    routine = [FieldChange.event_kind, Holding.event_kind, MergeState.event_kind, BRIEFED, TAKEN_UP]
    # What a step achieved is an event of its own, and the end of a run leaves every task at once.
    of_the_crew = (
        Q(kind=StepStart.event_kind)
        | (Q(kind=Step.event_kind) & ~Q(subject=StepOutcome.NOTHING))
        | Q(kind=LEFT, actor=CREW.role)
    )
    events = Event.objects.exclude(task=None).exclude(Q(kind__in=routine) | of_the_crew)
    return rows(Activity, events.annotate(title=F("task__title")).order_by("-id")[:limit])
