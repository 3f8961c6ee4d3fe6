"""Which tasks can be started."""

from typing import Any, NamedTuple

from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce

from tasks.backlog import obstacles
from tasks.backlog.selectors import QUEUE_ORDER, is_role, task_rows, unfinished
from tasks.backlog.structs import TaskRow
from tasks.config import TODO
from tasks.errors import suggest
from tasks.models import Task
from tasks.store.connection import among, snapshot
from tasks.structs import DEFAULT_LIMIT, Listing, listing


class Obstacle(NamedTuple):
    task_id: str  # the task in the way, which is the task itself if it is deferred
    cause: str  # It continues "T-1 is not ready:".
    command: str  # shows more


def _obstacles() -> dict[str, Any]:
    """Each kind of obstacle, by the words for it."""
    return {
        "it depends on {}, which is unfinished": obstacles.open_dependency(),
        "its child {} is unfinished": obstacles.open_child(),
        "it builds on {}, which was reverted": obstacles.reverted_dependency(),
        "its child {} was reverted": obstacles.reverted_child(),
        "{} is deferred": obstacles.deferred_by(),
        "it is a part of {}, which is blocked": obstacles.blocked_ancestor(),
        "it is a part of {}, which was cancelled": obstacles.cancelled_ancestor(),
        "it depends on {}, which was cancelled": obstacles.cancelled_dependency(inherited=True),
    }


def obstacle_of(task: Task) -> Obstacle | None:
    """Why a task that is `todo` cannot be claimed."""
    kinds = _obstacles()
    found = Task.objects.filter(id=task.id).values_list(*kinds.values()).get()
    for words, other in zip(kinds, found, strict=True):
        if other:
            return Obstacle(other, words.format(other), suggest("task-detail", other))
    return None


def ready_tasks(role: str = "") -> QuerySet[Task]:
    """With a role, those that it may take: its own, and those for no role."""
    tasks = unfinished().filter(status=TODO)
    if role:
        tasks = tasks.filter(Q(role="") | is_role("role", role))
    return tasks.alias(obstacle=Coalesce(*_obstacles().values())).filter(obstacle__isnull=True)


@snapshot()
def ready(role: str = "", *, limit: int = DEFAULT_LIMIT) -> Listing[TaskRow]:
    """Finding them is most of the work, so that is not done again to count them."""
    ids = list(ready_tasks(role).order_by(*QUEUE_ORDER).values_list("id", flat=True))
    shown = Task.objects.filter(id__in=among(ids[: limit or None])).order_by(*QUEUE_ORDER)
    return listing(task_rows(shown), total=len(ids))
