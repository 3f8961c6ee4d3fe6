"""A live window has reached its last phases, and has not been handed back."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from notifications.plan.structs import Concern, Kind
from notifications.waits.actions import Action
from notifications.waits.checkpoints import live_window
from notifications.waits.facts import CLOSEOUT_PHASES, Clock, TaskFacts
from notifications.waits.kinds.base import WaitKind, has_begun, open_row
from tasks.models import Checkpoint, Handoff
from tasks.models.facts import CheckpointKind
from tasks.suggestions import Suggestion


def _rows(task: TaskFacts, clock: Clock) -> Iterator[Concern]:
    window = live_window(task, clock)
    if window and window.waiting:
        yield open_row(
            Kind.CLOSEOUT,
            task,
            clock,
            window,
            window.next_action or f"The live window is at {window.phase}.",
            Action.RECORD_COMPLETION_HANDBACK,
            [Suggestion("Hand it back", window.command)],
            owner=window.next_owner,
            untold=True,
            provider=window.provider,
            target=window.target,
        )


def _not_handed_back() -> QuerySet[Any, Any]:
    since = {"task": OuterRef("task"), "id__gt": OuterRef("id")}
    return Checkpoint.objects.filter(
        ~Exists(Checkpoint.objects.filter(kind=CheckpointKind.LIVE_WINDOW, **since)),
        ~Exists(Handoff.objects.filter(handback__isnull=False, **since)),
        kind=CheckpointKind.LIVE_WINDOW,
        label__in=CLOSEOUT_PHASES,
    ).values_list("task", flat=True)


WAIT = WaitKind(Kind.CLOSEOUT, has_begun, _rows, outlasts=_not_handed_back)
