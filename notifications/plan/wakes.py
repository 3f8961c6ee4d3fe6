"""Which wakes the open waits call for, and the signature that keeps each from repeating."""

from collections.abc import Iterator
from typing import NamedTuple

from django.db import models

from notifications.plan.structs import Concern, Kind
from notifications.waits.actions import Action
from notifications.waits.facts import TaskFacts
from notifications.waits.structs import WaitState
from tasks.facts.standing import signature
from tasks.names import COORDINATOR

_WORTH_A_WAKE = (WaitState.RESOLVED, WaitState.STALE, WaitState.NOTIFICATION_FAILED)


class WakeKind(models.TextChoices):
    REVIEW_WAIT = "review_wait_wake"
    COMPLETION_HANDBACK = "completion_handback_wake"


class Wake(NamedTuple):
    kind: WakeKind
    to: str
    signature: str
    action: Action
    covers: list[Concern]


def wakes(task: TaskFacts, concerns: list[Concern]) -> Iterator[Wake]:
    """A signature holds states and ids, never an age, so time alone repeats nothing."""
    covered = {
        wait.id: (concern, wait)
        for concern in concerns
        if (wait := concern.review_wait) and (wait.stale or wait.state in _WORTH_A_WAKE)
    }
    if covered and not task.finished:
        covers, waits = zip(*covered.values(), strict=True)
        action = min(waits, key=lambda wait: not wait.blocking).action
        behind = [(w.id, str(w.state), w.request_id, w.review_id) for w in waits]
        # Dropping the last open domain changes no resolved wait, but does change what comes next.
        digest = signature(WakeKind.REVIEW_WAIT, action == Action.RUN_MERGE_READY, *sorted(behind))
        yield Wake(WakeKind.REVIEW_WAIT, COORDINATOR, digest, action, list(covers))
    for concern in concerns:
        if concern.stale and concern.kind in (Kind.COMPLETION_HANDBACK, Kind.CLOSEOUT):
            digest = signature(WakeKind.COMPLETION_HANDBACK, task.id, concern.source_id)
            yield Wake(
                WakeKind.COMPLETION_HANDBACK, concern.owner, digest, concern.action, [concern]
            )
