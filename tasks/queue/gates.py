"""The warning that a task was left out of the queue."""

from collections.abc import Iterator

from tasks.errors import suggest
from tasks.gates import Check, Outcome
from tasks.models import QueueResult, Task
from tasks.models.landing import Queued
from tasks.verdict.case import Case


def left_out(task: Task, case: Case) -> Iterator[Check]:
    if case.sight.head and not case.sight.landing:
        last = QueueResult.objects.filter(task=task, commit=case.sight.head).order_by("id").last()
        if last and last.state == Queued.FAILED:
            yield Check("queue", True, last.reason, suggest("queue", "test"), Outcome.WARN)
