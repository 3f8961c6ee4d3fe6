"""How far a parent's children have come, and what stands between them and the end."""

from collections import Counter, defaultdict
from graphlib import TopologicalSorter
from typing import NamedTuple

from django.db.models import Case, Value, When

from tasks.backlog.browsing import Card, cards
from tasks.backlog.graph import Link, Moment, waits_for
from tasks.backlog.readiness import ready_tasks
from tasks.backlog.selectors import unfinished
from tasks.landing.selectors import was_reverted
from tasks.models import Dependency, Task
from tasks.models.proof import Reverted
from tasks.names import sort_key
from tasks.store.connection import among
from tasks.structs import Listing, listing
from tasks.workspace import current_config

SHOWN = 10


class Progress(NamedTuple):
    by_status: dict[str, int]  # of its children, the furthest first
    total: int
    finished: int
    ready: Listing[Card]  # at any depth below it, like the chain
    chain: Listing[Card]  # the most tasks that must be done one after another


def progress_of(task_id: str) -> Progress:
    shown_as = Case(When(was_reverted(), then=Value(Reverted.REVERTED.value)), default="status")
    counts = Counter(Task.objects.filter(parent=task_id).values_list(shown_as, flat=True))
    states = current_config().states
    order = dict.fromkeys([*states.terminal, *reversed(states.allowed), *counts])
    parents = _unfinished_below(task_id)
    chain = _longest_chain(task_id, parents)
    by_id = {card.id: card for card in cards(Task.objects.filter(id__in=chain[:SHOWN]))}
    return Progress(
        by_status={status: counts[status] for status in order if counts[status]},
        total=counts.total(),
        finished=sum(counts[status] for status in states.terminal),
        ready=listing(cards(ready_tasks().filter(id__in=among(parents))), SHOWN),
        chain=listing([by_id[one] for one in chain[:SHOWN]], total=len(chain)),
    )


def _unfinished_below(task_id: str) -> dict[str, str]:
    """Each such task's parent."""
    parents: dict[str, str] = {}
    level = [task_id]
    while found := dict(unfinished().filter(parent__in=among(level)).values_list("id", "parent")):
        parents |= found
        level = [*found]
    return parents


def _longest_chain(task_id: str, parents: dict[str, str]) -> list[str]:
    """A task elsewhere that one of them depends on counts too, as one step."""
    links: defaultdict[tuple[str, Link], list[str]] = defaultdict(list)
    for child in sorted(parents, key=sort_key):
        links[child, "parent"].append(parents[child])
        links[parents[child], "children"].append(child)
    waiting = Dependency.objects.filter(
        task__in=among([task_id, *parents]), depends_on__closed_at=None
    )
    for task, needed in waiting.order_by("id").values_list("task", "depends_on"):
        links[task, "dependencies"].append(needed)
    before: dict[Moment, list[Moment]] = {}
    unseen = [last := Moment(task_id, end=True)]
    while unseen:
        if (moment := unseen.pop()) not in before:
            before[moment] = list(waits_for(moment, lambda *key: links[key]))
            unseen += before[moment]

    def is_work(moment: Moment) -> bool:
        return moment.end and not links[moment.task_id, "children"]

    lengths: dict[Moment, int] = {}
    for moment in TopologicalSorter(before).static_order():
        lengths[moment] = is_work(moment) + max(map(lengths.__getitem__, before[moment]), default=0)
    chain = [last]
    while before[chain[-1]]:
        chain.append(max(before[chain[-1]], key=lengths.__getitem__))
    return [moment.task_id for moment in reversed(chain) if is_work(moment)]
