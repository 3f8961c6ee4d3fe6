"""The gates that waits put on a task."""

from collections.abc import Iterator

from notifications.waits.facts import Clock
from notifications.waits.handbacks import handbacks
from notifications.waits.ledger import facts_of
from notifications.waits.reviews import review_waits
from notifications.waits.structs import Delivery
from tasks.gates import Check
from tasks.models import Handoff, Task
from tasks.models.facts import Purpose


def pending_handbacks(task: Task) -> Iterator[Check]:
    """A recorded failure lets the task close: the handback stays in the plan all the same."""
    has_any = Handoff.objects.filter(task=task, purpose=Purpose.HANDBACK).exists()
    pending = [
        row
        for row in (handbacks(facts_of(task), Clock.read()) if has_any else [])
        if row.open and row.cross_role and row.delivery == Delivery.PENDING
    ]
    for row in pending:
        detail = f"handback {row.id} to {row.to} has no delivery proof"
        yield Check("handbacks", False, detail, row.command, records_proof=row.records_proof)
    if not pending:
        yield Check("handbacks", True, "no handback is pending")


def open_review_waits(task: Task) -> Iterator[Check]:
    for wait in review_waits(facts_of(task), Clock.read()):
        yield Check(wait.domain, not wait.blocking, wait.reason, wait.command)
