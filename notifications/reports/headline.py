"""The morning in one sentence: where the tasks stand, and what the night cost."""

from datetime import datetime
from itertools import accumulate
from typing import NamedTuple

from django.db.models import Count, Max, Sum
from msgspec import Struct

from tasks.core import times
from tasks.core.text import counted
from tasks.models import Step
from tasks.records.crew import dollars
from tasks.records.crew_runs import RunSummary

# What is said of one task, and of several, by the field of `Tally` that counts them.
_WORDS = {
    "ready": ("is ready to land", "are ready to land"),
    "cannot_land": ("cannot land", "cannot land"),
    "landed": ("has landed", "have landed"),
    "unchanged": ("ended with no change", "ended with no change"),
    "need_you": ("needs you", "need you"),
    "under_way": ("is under way", "are under way"),
    "could_not_start": ("could not start", "could not start"),
    "not_started": ("has not started", "have not started"),
}


class Share(NamedTuple):
    name: str
    tasks: int
    start: int

    @property
    def words(self) -> str:
        return _WORDS[self.name][self.tasks > 1]


class Tally(Struct):
    """How many tasks stand where. A task that has landed or is ready can also need the reader."""

    total: int  # the open tasks, and those that landed or ended with no change in the period
    landed: int
    unchanged: int
    ready: int
    cannot_land: int  # They are proven, and the main branch itself is at fault.
    need_you: int
    under_way: int
    could_not_start: int  # They wait behind a decision.
    not_started: int

    @property
    def shares(self) -> list[Share]:
        """Return the counts that are not zero, each placed after the one before."""
        counts = {name: count for name in _WORDS if (count := getattr(self, name))}
        starts = accumulate(counts.values(), initial=0)
        return [Share(name, count, next(starts)) for name, count in counts.items()]

    @property
    def width(self) -> int:
        return sum(share.tasks for share in self.shares)

    @property
    def sentence(self) -> str:
        if not self.shares:
            return "No task is open."
        first, *rest = self.shares
        part = f"{first.tasks:,} of " if first.tasks < self.total else ""
        clauses = [f"{part}{counted(self.total, 'task')} {first.words}"]
        clauses += [f"{share.tasks:,} {share.words}" for share in rest]
        if rest:
            clauses[-1] = f"and {clauses[-1]}"
        return ", ".join(clauses) + "."


def cost_sentence(latest: RunSummary, since: datetime) -> str:
    """Return the cost and the time of the latest run, with the others that began in the period."""
    earlier = (
        Step.objects.filter(start__run__created_at__gte=since)
        .exclude(start__run=latest.id)
        .values_list("start__run", "start__run__created_at")
        .annotate(Max("created_at"), Sum("cost_usd"), unpriced=Count("id") - Count("cost_usd"))
    )
    took = (latest.ended_at or times.now()) - latest.started_at
    costs, unpriced = [latest.spend.cost_usd], latest.spend.unpriced_steps
    for _run, started_at, last_step_at, cost, its_unpriced in earlier:
        took += last_step_at - started_at
        costs.append(cost)
        unpriced += its_unpriced
    time = times.short_duration(took) + (" so far" if latest.state == "running" else "")
    if not (reported := [cost for cost in costs if cost is not None]):
        return f"{time}, with no cost reported."
    cost = dollars(sum(reported))
    return f"At least {cost} in {time}." if unpriced else f"{cost[0].upper()}{cost[1:]} in {time}."
