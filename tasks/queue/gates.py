"""That the queue has not left this change out."""

from collections.abc import Iterator

from tasks.errors import suggest
from tasks.facts.standing import approves
from tasks.gates import Check
from tasks.models import QueueResult, Task
from tasks.models.landing import Queued
from tasks.verdict.case import Case

NAME = "queue"


def left_out(task: Task, case: Case) -> Iterator[Check]:
    """Rewording or rebasing a commit does not end it. Another change does, and so does a pass."""
    if not case.sight.head or case.sight.landing:
        return
    last = QueueResult.objects.filter(task=task).order_by("id").last()
    if last and last.state == Queued.FAILED:
        tested = {one.commit for one in case.reviews if approves(one) and one.id < last.id}
        if tested & case.sight.same_change:
            yield case.finding(NAME, last.reason, suggest("queue", "test"))
