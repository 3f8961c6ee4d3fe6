"""Which tasks can be started."""

from typing import Any, NamedTuple

from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce

from tasks.backlog import obstacles
from tasks.backlog.selectors import is_role, task_listing, unfinished
from tasks.backlog.structs import TaskRow
from tasks.config import TODO
from tasks.errors import suggest
from tasks.models import Task
from tasks.structs import DEFAULT_LIMIT, Listing
from tasks.workspace import current_config


class Obstacle(NamedTuple):
    task_id: str  # the task in the way, which is the task itself if it is deferred
    cause: str  # It continues "T-1 is not ready:".
    command: str  # shows more


def _obstacles() -> dict[str, Any]:
    """Each kind of obstacle, by the words for it."""
    kinds = {
        "it depends on {}, which is unfinished": obstacles.open_dependency(),
        "its child {} is unfinished": obstacles.open_child(),
        "{} is deferred": obstacles.deferred_by(),
        "it is a part of {}, which is blocked": obstacles.blocked_ancestor(),
        "it is a part of {}, which was cancelled": obstacles.cancelled_ancestor(),
    }
    if current_config().gates.strict:
        cancelled = obstacles.cancelled_dependency(inherited=True)
        kinds["it depends on {}, which was cancelled"] = cancelled
    return kinds


def with_obstacles(tasks: QuerySet[Task]) -> QuerySet[Task]:
    """Adds `open_dependency` and `open_child`: a task that must finish first, or None."""
    return tasks.annotate(
        open_dependency=obstacles.open_dependency(), open_child=obstacles.open_child()
    )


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


def ready(role: str = "", *, limit: int = DEFAULT_LIMIT) -> Listing[TaskRow]:
    return task_listing(ready_tasks(role), limit)
