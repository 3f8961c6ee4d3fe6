"""The waits that are found by looking over many tasks at once, such as stale claims."""

from collections.abc import Iterator

from notifications.plan.structs import Concern
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds import WAITS


def neglected(task_id: str, facts: list[TaskFacts], clock: Clock) -> Iterator[Concern]:
    """With a `task_id`, the rows that are about no task are left out."""
    for wait in WAITS.values():
        if wait.survey and (wait.among or not task_id):
            yield from (row for row in wait.survey(facts, clock) if row.task_id or not task_id)
