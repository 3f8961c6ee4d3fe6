"""Which tasks can be started."""

from django.db.models import CharField, OuterRef, Q, QuerySet, Subquery
from django.db.models.expressions import RawSQL

from tasks.backlog.selectors import is_role, task_listing, unfinished
from tasks.backlog.structs import TaskRow
from tasks.config import TODO
from tasks.models import Task
from tasks.structs import DEFAULT_LIMIT, Listing
from tasks.workspace import current_config

# An unfinished dependency of the outer task or of any of its ancestors. Subqueries and not joins,
# because PostgreSQL would hash a whole table for each task.
_OPEN_DEPENDENCY = """
    WITH RECURSIVE line(id) AS (
        SELECT tasks_task.id
        UNION ALL
        SELECT (SELECT up.parent_id FROM tasks_task up WHERE up.id = line.id)
        FROM line WHERE line.id IS NOT NULL
    )
    SELECT MIN((
        SELECT link.depends_on_id FROM tasks_dependency link
        WHERE link.task_id = line.id AND (
            SELECT needed.closed_at IS NULL AND needed.status NOT IN ({terminal})
            FROM tasks_task needed WHERE needed.id = link.depends_on_id)
        LIMIT 1
    )) FROM line
"""


def with_obstacles(tasks: QuerySet[Task]) -> QuerySet[Task]:
    """Adds `open_dependency` and `open_child`: a task that must finish first, or None."""
    terminal = current_config().states.terminal
    sql = _OPEN_DEPENDENCY.format(terminal=", ".join(["%s"] * len(terminal)))
    return tasks.annotate(
        open_dependency=RawSQL(sql, terminal, output_field=CharField()),
        open_child=Subquery(unfinished().filter(parent=OuterRef("id")).values("id")[:1]),
    )


def obstacle_of(task: Task) -> str | None:
    """A task that must finish before this one can be claimed."""
    columns = ("open_dependency", "open_child")
    found = with_obstacles(Task.objects.filter(id=task.id)).values_list(*columns)
    return next(filter(None, found.get()), None)


def ready_tasks(role: str = "") -> QuerySet[Task]:
    """With a role, those that it may take: its own, and those for no role."""
    tasks = unfinished().filter(status=TODO)
    if role:
        tasks = tasks.filter(Q(role="") | is_role("role", role))
    return with_obstacles(tasks).filter(Q(open_dependency__isnull=True, open_child__isnull=True))


def ready(role: str = "", *, limit: int = DEFAULT_LIMIT) -> Listing[TaskRow]:
    return task_listing(ready_tasks(role), limit)
