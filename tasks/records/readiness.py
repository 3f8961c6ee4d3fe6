"""Which tasks can be started, and what is in the way of the others."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

from django.db import connection
from django.db.models import Case, CharField, Exists, OuterRef, Q, QuerySet, Subquery, When
from django.db.models.expressions import RawSQL
from django.db.models.functions import Coalesce

from tasks.core import times
from tasks.core.errors import suggest
from tasks.core.structs import DEFAULT_LIMIT, Listing
from tasks.models import Task
from tasks.models.facts import ORPHANED, CheckpointKind
from tasks.models.proof import Reverted
from tasks.records.backlog import (
    QUEUE_ORDER,
    TaskRow,
    is_role,
    lacks_a_commit,
    listing_of,
    unfinished,
)
from tasks.records.escalations import escalated_tasks, escalations_of
from tasks.records.landings import open_reverts
from tasks.records.relations import stored_links
from tasks.records.stacks import met_dependencies
from tasks.store.connection import among, snapshot
from tasks.workspace.config import BLOCKED, CANCELLED, REVIEW, TODO
from tasks.workspace.current import current_config

# `line` is the outer task and its ancestors. Subqueries and not joins, here and below, because
# PostgreSQL would hash a whole table for each task.
_ALONG_THE_LINE = """
    WITH RECURSIVE line(id) AS (
        SELECT tasks_task.id
        UNION ALL
        SELECT (SELECT up.parent_id FROM tasks_task up WHERE up.id = line.id)
        FROM line WHERE line.id IS NOT NULL
    )
    SELECT MIN(({found})) FROM line WHERE line.id IS NOT NULL
"""
# Most tasks have no parent, dependency or date, and are spared the walk.
_MAY_BE_HELD_UP = """
    tasks_task.parent_id IS NOT NULL OR tasks_task.defer_until IS NOT NULL
    OR (SELECT 1 FROM tasks_dependency own WHERE own.task_id = tasks_task.id LIMIT 1) IS NOT NULL
"""
_A_DEPENDENCY = """
    SELECT link.depends_on_id FROM tasks_dependency link
    WHERE link.task_id = line.id AND (
        SELECT {is_in_the_way} FROM tasks_task other WHERE other.id = link.depends_on_id)
    LIMIT 1
"""
_ONE_IN_LINE = "SELECT other.id FROM tasks_task other WHERE other.id = line.id AND {is_in_the_way}"
_REVERTS = """
    SELECT task_id, state FROM tasks_revert
    WHERE id IN (SELECT MAX(id) FROM tasks_revert GROUP BY task_id)
"""
# Each reverted task whose change is still wanted, under its own id and that of each ancestor.
_MISSED = f"""
    WITH RECURSIVE missed(id, reverted) AS (
        SELECT own.id, own.id FROM ({_REVERTS}) r JOIN tasks_task own ON own.id = r.task_id
        WHERE (r.state = '{Reverted.REVERTED}' AND own.status <> '{CANCELLED}')
        OR (r.state = '{Reverted.REOPENED}' AND own.closed_at IS NULL)
        UNION ALL
        SELECT (SELECT up.parent_id FROM tasks_task up WHERE up.id = missed.id), reverted
        FROM missed WHERE missed.id IS NOT NULL
    )
    SELECT id, reverted FROM missed
"""
_A_REVERTED_DEPENDENCY = f"""
    SELECT MIN(lost.reverted) FROM tasks_dependency link
    JOIN ({_MISSED}) lost ON lost.id = link.depends_on_id WHERE link.task_id = line.id
"""
# `wait ack` on the orphan lets it go on without all that had been cancelled by then.
_CANCELLED = f"""
    other.status = '{CANCELLED}'
    AND other.id NOT IN (SELECT task_id FROM ({_REVERTS}) r WHERE state = '{Reverted.ACCEPTED}')
    AND NOT EXISTS (
        SELECT 1 FROM tasks_checkpoint ack
        WHERE ack.task_id = {{orphan}} AND ack.kind = '{CheckpointKind.WAIT_ACK}'
        AND ack.label = '{ORPHANED}'
        AND ack.id > (SELECT MAX(id) FROM tasks_statuschange WHERE task_id = other.id))
"""


class Obstacle(NamedTuple):
    task_id: str  # the task in the way, which is the task itself if it is deferred
    cause: str  # the words that follow "T-1 is not ready:"
    command: str  # shows more


@snapshot()
def ready(role: str = "", *, limit: int = DEFAULT_LIMIT) -> Listing[TaskRow]:
    """List the ready tasks. The search is most of the work, so it is not repeated for a count."""
    ids = list(ready_tasks(role).order_by(*QUEUE_ORDER).values_list("id", flat=True))
    return listing_of(ids, limit)


def ready_tasks(role: str = "") -> QuerySet[Task]:
    """Return the tasks that can be started. A role may take its own, and those for no role."""
    tasks = unfinished().filter(status=TODO).exclude(is_heading())
    if role:
        tasks = tasks.filter(Q(role="") | is_role("role", role))
    return without_obstacles(tasks)


def is_heading() -> Q:
    """Select the parents that have no holder and no change of their own. No agent is given one."""
    has_children = Exists(Task.objects.filter(parent=OuterRef("id")))
    return Q(has_children, lacks_a_commit(), owner="", branch="")


def finished_headings() -> QuerySet[Task]:
    """Return the open headings that wait for no child, and for no other task."""
    headings = unfinished().filter(has_children_done()).exclude(status__in=[BLOCKED, REVIEW])
    # Usually there is none, and the search for obstacles is slow to build.
    return without_obstacles(headings).order_by("key") if headings.exists() else headings.none()


def has_children_done() -> Q:
    """Select the headings that have no unfinished child."""
    return is_heading() & ~Q(Exists(unfinished().filter(parent=OuterRef("id"))))


def without_obstacles(tasks: QuerySet[Task]) -> QuerySet[Task]:
    kinds = _obstacles(met_dependencies(), escalated_tasks())
    return tasks.alias(obstacle=Coalesce(*kinds.values())).filter(obstacle__isnull=True)


def obstacle_of(task: Task) -> Obstacle | None:
    """Return why a task that is `todo` cannot be claimed."""
    may_depend = task.parent_id or stored_links(task.id, "dependencies")
    kinds = _obstacles(met_dependencies() if may_depend else (), escalations_of([task.id]))
    found = Task.objects.filter(id=task.id).values_list(*kinds.values()).get()
    for words, other in zip(kinds, found, strict=True):
        if other:
            return Obstacle(other, words.format(other), suggest("task-detail", other))
    return None


def _obstacles(met: Sequence[str], escalated: Iterable[str]) -> dict[str, Any]:
    """Return each kind of obstacle, as the words for it and SQL that names the task in the way."""
    return {
        "it depends on {}, which is unfinished": open_dependency(met),
        "its child {} is unfinished": open_child(),
        "it builds on {}, which was reverted": reverted_dependency(),
        "its child {} was reverted": _reverted_child(),
        "{} is deferred": deferred_by(),
        "it is a part of {}, which is blocked": _blocked_ancestor(),
        "it is a part of {}, which was cancelled": cancelled_ancestor(),
        "it depends on {}, which was cancelled": cancelled_dependency(inherited=True),
        "{} is escalated to the coordinator": Case(When(id__in=among(escalated), then="id")),
    }


def open_dependency(met: Sequence[str] = ()) -> RawSQL:
    """Select an unfinished dependency of the task or of an ancestor, apart from those `met`."""
    terminal = current_config().states.terminal
    is_open = (
        f"other.closed_at IS NULL AND other.status NOT IN ({', '.join(['%s'] * len(terminal))})"
    )
    if not met:
        return _first_in_the_way(_A_DEPENDENCY, is_open, *terminal)
    listed = among(met)
    is_unmet = f"{is_open} AND other.id NOT IN ({listed.sql})"
    return _first_in_the_way(_A_DEPENDENCY, is_unmet, *terminal, *listed.params)


def open_child() -> Subquery:
    return Subquery(unfinished().filter(parent=OuterRef("id")).values("id")[:1])


def reverted_dependency() -> RawSQL:
    """Select a reverted task that is, or is part of, a dependency of the task or an ancestor."""
    found = _ALONG_THE_LINE.format(found=_A_REVERTED_DEPENDENCY)
    # Most stores have no revert, and are spared the walk.
    sql = f"CASE WHEN EXISTS (SELECT 1 FROM tasks_revert) THEN ({found}) END"
    return RawSQL(sql, (), output_field=CharField())


@cache  # It is slow to build, and always the same.
def _reverted_child() -> Subquery:
    reverted = open_reverts().filter(task__parent=OuterRef("id"))
    return Subquery(reverted.values("task")[:1], output_field=CharField())


def deferred_by() -> RawSQL:
    """Select the task itself or an ancestor, if it is deferred to a time that has yet to come."""
    now = connection.ops.adapt_datetimefield_value(times.now())
    return _first_in_the_way(
        _ONE_IN_LINE, "other.closed_at IS NULL AND other.defer_until > %s", now
    )


def _blocked_ancestor() -> RawSQL:
    return _first_in_the_way(
        _ONE_IN_LINE, f"other.status = '{BLOCKED}' AND other.id <> tasks_task.id"
    )


def cancelled_ancestor() -> RawSQL:
    return _first_in_the_way(_ONE_IN_LINE, _CANCELLED.format(orphan="tasks_task.id"))


def cancelled_dependency(*, inherited: bool) -> RawSQL:
    """Select a cancelled dependency of the task or, if `inherited`, of an unstarted ancestor."""
    whose = "line.id = tasks_task.id"
    if inherited:
        whose = f"(SELECT status FROM tasks_task up WHERE up.id = line.id) = '{TODO}'"
    return _first_in_the_way(_A_DEPENDENCY, f"{_CANCELLED.format(orphan='line.id')} AND {whose}")


def _first_in_the_way(candidates: str, is_in_the_way: str, *params: object) -> RawSQL:
    found = _ALONG_THE_LINE.format(found=candidates.format(is_in_the_way=is_in_the_way))
    return RawSQL(f"CASE WHEN {_MAY_BE_HELD_UP} THEN ({found}) END", params, CharField())
