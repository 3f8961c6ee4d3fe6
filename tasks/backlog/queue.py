"""The order in which `next` hands out ready tasks, and which of them can be started at once."""

from collections import defaultdict
from collections.abc import Iterator
from graphlib import TopologicalSorter
from typing import NamedTuple

from django.db.models import QuerySet

from tasks.backlog.overlaps import Overlaps
from tasks.backlog.readiness import ready_tasks
from tasks.backlog.selectors import QUEUE_ORDER, task_rows, unfinished
from tasks.backlog.structs import TaskRow
from tasks.models import Dependency, Task
from tasks.store.connection import among
from tasks.structs import DEFAULT_LIMIT, Listing, listing


class Queued(NamedTuple):
    id: str
    priority: int
    target_paths: list[str]


def queue(ready: QuerySet[Task]) -> list[Queued]:
    """By priority, and then by how long a chain of tasks waits behind each."""
    found = [Queued(*row) for row in ready.order_by(*QUEUE_ORDER).values_list(*Queued._fields)]
    chains = _chains() if len(found) > 1 else {}
    return sorted(found, key=lambda task: (task.priority, -chains.get(task.id, 0)))


def ready_in_parallel(role: str = "", *, limit: int = DEFAULT_LIMIT) -> Listing[TaskRow]:
    """Those that share no path with work under way, or with one that is listed before them."""

    def apart() -> Iterator[str]:
        overlaps = Overlaps()
        for task in queue(ready_tasks(role)):
            if not overlaps.first_of(task.id, task.target_paths):
                overlaps.add(task.id, task.target_paths)
                yield task.id

    ids = list(apart())
    shown = ids[: limit or None]
    by_id = {row.id: row for row in task_rows(Task.objects.filter(id__in=among(shown)))}
    return listing([by_id[one] for one in shown], total=len(ids))


def _chains() -> dict[str, int]:
    """Whatever waits for a parent waits for its children too."""
    behind: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for child, parent in unfinished().exclude(parent=None).values_list("id", "parent"):
        behind[child][parent] = 0
    links = Dependency.objects.filter(task__in=unfinished(), depends_on__closed_at=None)
    for needed, waiting in links.values_list("depends_on", "task"):
        behind[needed][waiting] = 1
    lengths: dict[str, int] = {}
    for task_id in TopologicalSorter(behind).static_order():
        steps = behind.get(task_id, {}).items()
        lengths[task_id] = max((lengths[other] + step for other, step in steps), default=0)
    return lengths
