"""How tasks hang together: dependencies, children, and the shapes that those may not take."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from graphlib import TopologicalSorter
from itertools import groupby
from typing import Literal, NamedTuple

from django.db import connection
from django.db.models import F, Q, QuerySet
from msgspec import Struct

from tasks.core.errors import Refusal, suggest
from tasks.core.names import is_name, sort_key
from tasks.core.structs import Listing, listing, rows
from tasks.models import Dependency, FieldChange, Task
from tasks.records.backlog import QUEUE_ORDER, Card
from tasks.store.connection import among
from tasks.store.prepared import Prepared, prepared

STEPS = 2
PER_STEP = 6
CHILDREN = 50
MAX_DEPTH = 100
Link = Literal["dependencies", "parent", "children"]
Links = Callable[[str, Link], Iterable[str]]
_SQL: dict[Link, str] = {
    "dependencies": "SELECT depends_on_id FROM tasks_dependency WHERE task_id = %s ORDER BY id",
    "parent": "SELECT parent_id FROM tasks_task WHERE id = %s AND parent_id IS NOT NULL",
    "children": "SELECT id FROM tasks_task WHERE parent_id = %s",
}


class Neighbourhood(Struct):
    needs: list[Listing[Card]]  # one for each step away, the nearest first
    needed_by: list[Listing[Card]]
    links: list[tuple[str, str]]  # a dependency, then the task that waits for it


class Moment(NamedTuple):
    """A task's start or its end. A loop among these is a wait that can never be over."""

    task_id: str
    end: bool


class LinkMap:
    """Links that were read at once, from pairs of a task and its parent or its dependency."""

    def __init__(
        self, parents: Iterable[tuple[str, str | None]], dependencies: Iterable[tuple[str, str]]
    ) -> None:
        self._links = links = defaultdict[tuple[str, Link], list[str]](list)
        for task_id, parent in parents:
            if parent:
                links[task_id, "parent"].append(parent)
                links[parent, "children"].append(task_id)
        for task_id, needed in dependencies:
            links[task_id, "dependencies"].append(needed)

    def of(self, task_id: str, link: Link) -> Sequence[str]:
        return self._links.get((task_id, link), ())

    def needed_by(self, task_id: str) -> list[str]:
        """Return the dependencies of a task and of its ancestors."""
        found = [*self.of(task_id, "dependencies")]
        for parent in self.of(task_id, "parent"):
            found += self.needed_by(parent)
        return found


_needs = prepared(lambda ids: Dependency.objects.filter(task__in=ids).values_list("depends_on"))
_needed_by = prepared(lambda ids: Dependency.objects.filter(depends_on__in=ids).values_list("task"))


def neighbourhood(task_id: str) -> Neighbourhood:
    seen = {task_id}
    needs, needed_by = _walk(task_id, _needs, seen), _walk(task_id, _needed_by, seen)
    if not (needs or needed_by):
        return Neighbourhood([], [], [])
    links = Dependency.objects.filter(task__in=seen, depends_on__in=seen).order_by("id")
    return Neighbourhood(needs, needed_by, list(links.values_list("depends_on", "task")))


def children(task_id: str) -> Listing[Card]:
    return _first_cards(Task.objects.filter(parent=task_id), CHILDREN)


def causes_of(task_id: str, reason: str) -> list[Card]:
    """Return a blocked task's unfinished dependencies, and the tasks that `reason` names."""
    words = {word.rstrip("._-") for word in re.findall(r"[\w.-]+", reason[:2000], re.ASCII)}
    named = Q(key__in=[sort_key(word) for word in words if is_name(word)])
    needed = Dependency.objects.filter(task=task_id, depends_on__closed_at=None)
    found = Task.objects.filter(named | Q(id__in=needed.values("depends_on")))
    return _first_cards(found.exclude(id=task_id), PER_STEP).items


def _walk(task_id: str, linked_to: Prepared, seen: set[str]) -> list[Listing[Card]]:
    steps: list[Listing[Card]] = []
    ids = [task_id]
    for _ in range(STEPS):
        if not (linked := {other for (other,) in linked_to(ids)} - seen):
            break
        steps.append(_first_cards(Task.objects.filter(id__in=among(linked)), PER_STEP))
        seen.update(ids := [card.id for card in steps[-1].items])
    return steps


def _first_cards(tasks: QuerySet[Task], limit: int) -> Listing[Card]:
    """List the tasks with the unfinished first, as those are what holds work up."""
    ordered = tasks.order_by(F("closed_at").desc(nulls_first=True), *QUEUE_ORDER)
    found = rows(Card, ordered[:limit])
    return listing(found, total=tasks.count() if len(found) == limit else None)


def longest_chain(task_ids: list[str], links: Links, *, free: Container[str] = ()) -> list[str]:
    """Return the most tasks that must be done in turn to finish one of these.

    No parent counts, and no task in `free`.
    """
    before: dict[Moment, list[Moment]] = {}
    ends = [Moment(task_id, end=True) for task_id in task_ids]
    unseen = ends.copy()
    while unseen:
        if (moment := unseen.pop()) not in before:
            before[moment] = list(waits_for(moment, links))
            unseen += before[moment]

    def is_work(moment: Moment) -> bool:
        task_id = moment.task_id
        return moment.end and task_id not in free and not any(links(task_id, "children"))

    lengths: dict[Moment, int] = {}
    for moment in TopologicalSorter(before).static_order():
        lengths[moment] = is_work(moment) + max(map(lengths.__getitem__, before[moment]), default=0)
    chain = [max(ends, key=lengths.__getitem__)] if ends else []
    while chain and before[chain[-1]]:
        chain.append(max(before[chain[-1]], key=lengths.__getitem__))
    return [moment.task_id for moment in reversed(chain) if is_work(moment)]


def waits_for(moment: Moment, links: Links) -> Iterator[Moment]:
    """Yield the moments that must come first.

    A start waits for dependencies and the parent's start, and an end for the start and children.
    """
    if moment.end:
        yield Moment(moment.task_id, end=False)
        yield from (Moment(child, end=True) for child in links(moment.task_id, "children"))
    else:
        yield from (Moment(other, end=True) for other in links(moment.task_id, "dependencies"))
        yield from (Moment(parent, end=False) for parent in links(moment.task_id, "parent"))


def stored_links(task_id: str, link: Link) -> list[str]:
    # Plain SQL, because a long chain makes one query per task.
    with connection.cursor() as cursor:
        cursor.execute(_SQL[link], [task_id])
        return [row[0] for row in cursor.fetchall()]


def check_shape(task_id: str) -> None:
    """Refuse if the task's links, as just written, close a loop or nest too deep."""
    for start in (Moment(task_id, end=False), Moment(task_id, end=True)):
        if loop := _loop_through(start):
            ids = [id_ for id_, _ in groupby(moment.task_id for moment in loop)]
            shown = ids if len(ids) <= 12 else [*ids[:6], f"({len(ids) - 10} more)", *ids[-4:]]
            raise Refusal(
                "dependency_loop",
                f"These tasks would wait on each other for ever: {' -> '.join(shown)}. A task "
                "waits for its dependencies, those of its ancestors, and its children.",
                suggest("task-detail", ids[1]),
            )
    if _levels(task_id, "parent") + 1 + _levels(task_id, "children") > MAX_DEPTH:
        raise Refusal("limit_exceeded", f"Parents can be nested at most {MAX_DEPTH} deep.")


def _loop_through(start: Moment) -> list[Moment]:
    came_from: dict[Moment, Moment] = {}
    queue = deque([start])
    while queue and start not in came_from:
        moment = queue.popleft()
        for following in waits_for(moment, stored_links):
            if following not in came_from:
                came_from[following] = moment
                queue.append(following)
    if start not in came_from:
        return []
    loop = [start, came_from[start]]
    while loop[-1] != start:
        loop.append(came_from[loop[-1]])
    return loop[::-1]


def _levels(task_id: str, link: Link) -> int:
    count, level = 0, stored_links(task_id, link)
    while level:
        count += 1
        level = [other for member in level for other in stored_links(member, link)]
    return count


def split_relatives(task_id: str, field: str) -> list[Task]:
    """Return the tasks that were SPLIT_OFF this one, or the one that it was SPLIT_FROM."""
    ids = list(FieldChange.objects.filter(task=task_id, field=field).values_list("new", flat=True))
    return list(Task.objects.filter(id__in=ids).order_by("key")) if ids else []
