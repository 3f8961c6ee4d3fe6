"""What keeps a task from being started, as SQL that names the task in its way."""

from django.db import connection
from django.db.models import CharField, OuterRef, Subquery
from django.db.models.expressions import RawSQL

from tasks import times
from tasks.backlog.selectors import unfinished
from tasks.config import BLOCKED, CANCELLED, TODO
from tasks.landing.selectors import open_reverts
from tasks.models.facts import ORPHANED, CheckpointKind
from tasks.models.proof import Reverted
from tasks.workspace import current_config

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


def open_dependency() -> RawSQL:
    """An unfinished dependency of the task or of an ancestor."""
    terminal = current_config().states.terminal
    is_open = (
        f"other.closed_at IS NULL AND other.status NOT IN ({', '.join(['%s'] * len(terminal))})"
    )
    return _first(_A_DEPENDENCY, is_open, *terminal)


def open_child() -> Subquery:
    return Subquery(unfinished().filter(parent=OuterRef("id")).values("id")[:1])


def reverted_dependency() -> RawSQL:
    """A reverted task that is a dependency of the task or of an ancestor, or is a part of one."""
    found = _ALONG_THE_LINE.format(found=_A_REVERTED_DEPENDENCY)
    # Most stores have no revert, and are spared the walk.
    sql = f"CASE WHEN EXISTS (SELECT 1 FROM tasks_revert) THEN ({found}) END"
    return RawSQL(sql, (), output_field=CharField())


def reverted_child() -> Subquery:
    reverted = open_reverts().filter(task__parent=OuterRef("id"))
    return Subquery(reverted.values("task")[:1], output_field=CharField())


def deferred_by() -> RawSQL:
    """The task itself or an ancestor, if it is deferred to a time that has yet to come."""
    now = connection.ops.adapt_datetimefield_value(times.now())
    return _first(_ONE_IN_LINE, "other.closed_at IS NULL AND other.defer_until > %s", now)


def blocked_ancestor() -> RawSQL:
    return _first(_ONE_IN_LINE, f"other.status = '{BLOCKED}' AND other.id <> tasks_task.id")


def cancelled_ancestor() -> RawSQL:
    return _first(_ONE_IN_LINE, _CANCELLED.format(orphan="tasks_task.id"))


def cancelled_dependency(*, inherited: bool) -> RawSQL:
    """One of the task's own or, if `inherited`, also one of an unstarted ancestor's."""
    whose = "line.id = tasks_task.id"
    if inherited:
        whose = f"(SELECT status FROM tasks_task up WHERE up.id = line.id) = '{TODO}'"
    return _first(_A_DEPENDENCY, f"{_CANCELLED.format(orphan='line.id')} AND {whose}")


def _first(among: str, is_in_the_way: str, *params: object) -> RawSQL:
    found = among.format(is_in_the_way=is_in_the_way)
    return RawSQL(_ALONG_THE_LINE.format(found=found), params, output_field=CharField())
