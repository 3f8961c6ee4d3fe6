"""The order of the plan: what is most urgent, and what is folded so that it buries nothing."""

from collections import defaultdict
from datetime import datetime

from notifications.plan.structs import Concern, Kind
from notifications.waits.actions import Action
from notifications.waits.facts import TaskFacts
from notifications.waits.kinds import WAITS
from tasks.models.task import IMPORTED

FOLD_ABOVE = 10
KEPT = 3


def urgency(concern: Concern) -> tuple[int, datetime | float]:
    """Questions and prompts, failed, stale, fresh, and what needs patience. The oldest first."""
    if not concern.open:
        return 6, -concern.since.timestamp()
    if concern.kind in (Kind.QUESTION, Kind.AGENT_WAITING):
        return 0, concern.since
    if concern.failed:
        return 1, concern.since
    if concern.stale:
        return (3 if concern.kind == Kind.MEMORY_REVIEW else 2), concern.since
    needs_patience = concern.action in (Action.AWAIT_REVIEW, Action.ACKNOWLEDGE_WAIT)
    needs_patience |= concern.kind == Kind.ISSUE_NOT_READY
    return (5 if needs_patience else 4), concern.since


def in_order(found: list[Concern], tasks: list[TaskFacts]) -> tuple[list[Concern], list[Concern]]:
    """The rows that are shown, and those that are folded.

    Of a kind with very many rows the newest few are shown. So are those that work here led to,
    unless there are very many of them too.
    """
    reasons = {task.id: task.moves[-1].reason for task in tasks if task.moves}
    imported = {task_id for task_id, reason in reasons.items() if reason.startswith(IMPORTED)}
    by_kind, folded = defaultdict(list), []
    for row in found:
        by_kind[row.kind].append(row)
    for kind, rows in by_kind.items():
        if WAITS[kind].folds and len(rows) > FOLD_ABOVE:
            rows.sort(key=lambda row: (row.task_id in imported, -row.since.timestamp()))
            own = sum(row.task_id not in imported for row in rows)
            kept = max(own, KEPT) if own <= FOLD_ABOVE else KEPT
            folded += rows[kept:]
    left_out = set(map(id, folded))
    return sorted((row for row in found if id(row) not in left_out), key=urgency), sorted(
        folded, key=urgency
    )
