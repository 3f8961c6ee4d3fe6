"""A handback is undelivered. `waits/handbacks.py` works out where each one stands."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from notifications.plan.structs import Concern, Kind, Stage
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.handbacks import handbacks
from notifications.waits.kinds.base import WaitKind, has_begun, telling
from notifications.waits.structs import Delivery, MessageKind
from tasks.models.deliveries import DELIVERED, Handback, Notification, State
from tasks.models.facts import Purpose
from tasks.suggestions import first_command


def _rows(task: TaskFacts, clock: Clock) -> Iterator[Concern]:
    for row in handbacks(task, clock):
        state: State | Stage = row.state
        if row.superseded:
            state = Stage.SUPERSEDED
        elif row.stale and row.delivery == Delivery.PENDING:
            state = Stage.STALE
        elif not row.open and row.delivery != Delivery.DELIVERED:
            state = Stage.TERMINAL
        said = telling(
            MessageKind.COMPLETION_HANDBACK,
            task,
            row.to,
            row.id,
            row.next_action,
            purpose=Purpose.HANDBACK,
            handoff_id=row.id,
            push=row.open and not row.stale,  # A wake covers a stale one.
        )
        failed = row.open and row.delivery == Delivery.FAILED
        yield Concern(
            kind=Kind.COMPLETION_HANDBACK,
            task_id=task.id,
            title=task.title,
            source_id=row.id,
            owner=row.to,
            open=row.open,
            state=state,
            text=row.next_action,
            action=row.action,
            command=first_command(row.commands),
            commands=row.commands,
            config=row.config,
            since=row.since,
            due_at=row.expected_response_at,
            stale=row.stale,
            failed=failed,
            failure=row.reason if failed else "",
            untold=row.open,
            has_proof=row.delivery == Delivery.DELIVERED,
            provider=row.provider,
            target=row.target,
            handoff_id=row.id,
            notification_id=row.notification_id,
            tellings=[said] if row.open or not (task.finished or row.superseded) else [],
        )


def _undelivered() -> QuerySet[Any, Any]:
    delivered = Notification.objects.filter(handoff=OuterRef("pk"), state__in=DELIVERED)
    found = Handback.objects.filter(~Exists(delivered), cross_role=True, supersession=None)
    return found.values_list("handoff__task", flat=True)


WAIT = WaitKind(Kind.COMPLETION_HANDBACK, has_begun, _rows, outlasts=_undelivered)
