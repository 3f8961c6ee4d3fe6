"""The tasks around one task: what it waits for, what waits for it, and its children."""

import re

from django.db.models import F, Q, QuerySet
from msgspec import Struct

from tasks.backlog.browsing import Card
from tasks.backlog.selectors import QUEUE_ORDER
from tasks.models import Dependency, Task
from tasks.names import is_name, sort_key
from tasks.structs import Listing, listing, rows

STEPS = 2
PER_STEP = 6
CHILDREN = 50


class Neighbourhood(Struct):
    needs: list[Listing[Card]]  # one for each step away, the nearest first
    needed_by: list[Listing[Card]]
    links: list[tuple[str, str]]  # a dependency, then the task that waits for it


def neighbourhood(task_id: str) -> Neighbourhood:
    if not Dependency.objects.filter(Q(task=task_id) | Q(depends_on=task_id)).exists():
        return Neighbourhood([], [], [])
    seen = {task_id}
    needs = _walk(task_id, "task", "depends_on", seen)
    needed_by = _walk(task_id, "depends_on", "task", seen)
    links = Dependency.objects.filter(task__in=seen, depends_on__in=seen).order_by("id")
    return Neighbourhood(needs, needed_by, list(links.values_list("depends_on", "task")))


def children(task_id: str) -> Listing[Card]:
    return _first(Task.objects.filter(parent=task_id), CHILDREN)


def causes_of(task_id: str, reason: str) -> list[Card]:
    """What a blocked task waits for: its unfinished dependencies, and tasks that `reason` names."""
    words = {word.rstrip("._-") for word in re.findall(r"[\w.-]+", reason[:2000], re.ASCII)}
    named = Q(key__in=[sort_key(word) for word in words if is_name(word)])
    needed = Dependency.objects.filter(task=task_id, depends_on__closed_at=None)
    found = Task.objects.filter(named | Q(id__in=needed.values("depends_on")))
    return _first(found.exclude(id=task_id), PER_STEP).items


def _walk(task_id: str, near: str, far: str, seen: set[str]) -> list[Listing[Card]]:
    steps: list[Listing[Card]] = []
    ids = [task_id]
    for _ in range(STEPS):
        linked = Dependency.objects.filter(**{f"{near}__in": ids}).values(far)
        step = _first(Task.objects.filter(id__in=linked).exclude(id__in=seen), PER_STEP)
        if not (ids := [card.id for card in step.items]):
            break
        steps.append(step)
        seen.update(ids)
    return steps


def _first(tasks: QuerySet[Task], limit: int) -> Listing[Card]:
    """Unfinished tasks come first, as those are what holds work up."""
    ordered = tasks.order_by(F("closed_at").desc(nulls_first=True), *QUEUE_ORDER)
    found = rows(Card, ordered[:limit])
    return listing(found, total=tasks.count() if len(found) == limit else None)
