"""A task's waits of every kind that rests on its own facts, in one shape."""

from notifications.plan.structs import Concern
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds import WAITS

_RULES = [wait.rule for wait in WAITS.values() if wait.rule]


def concerns(task: TaskFacts, clock: Clock) -> list[Concern]:
    """The task's waits, open and settled."""
    return [row for rule in _RULES for row in rule(task, clock)]
