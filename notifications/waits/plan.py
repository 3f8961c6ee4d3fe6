"""The coordinator's plan: every open wait, the most urgent first."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime

from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.kinds import WAITS, waits_of
from notifications.waits.kinds.merges import all_that_awaits_land
from notifications.waits.ledger import load_facts, waiting_tasks
from notifications.waits.merging import awaits_land
from notifications.waits.structs import (
    Action,
    Fold,
    Kind,
    Plan,
    PlanItem,
    Wait,
)
from tasks.core.errors import suggest
from tasks.core.structs import DEFAULT_LIMIT
from tasks.models.task import IMPORTED
from tasks.store.connection import snapshot
from tasks.workspace.current import holding_the_config

_FOLD_ABOVE = 10
_LEAST_SHOWN = 3


@holding_the_config()
@snapshot()
def coordinator_plan(
    task_id: str = "", *, limit: int = DEFAULT_LIMIT, kind: Kind | None = None, gather: bool = False
) -> Plan:
    context, tasks = RuleContext.read(), load_facts(waiting_tasks(task_id))
    found = open_waits(tasks, context, task_id)
    return plan_of(found, tasks, context, limit=limit, kind=kind, gather=gather)


def plan_of(
    found: list[Wait],
    tasks: list[TaskFacts],
    context: RuleContext,
    *,
    limit: int = 0,
    kind: Kind | None = None,
    gather: bool = False,
) -> Plan:
    """Return the tasks' open waits, most urgent first. With a `kind`, nothing is folded.

    `gather` is for people: it makes one row of all the tasks that only wait for `land`.
    """
    if gather and not kind:
        found = _with_one_row_for_land(found, tasks, context)
    shown, folded = shown_and_folded([row for row in found if kind in (None, row.kind)], tasks)
    if kind:
        shown, folded = sorted([*shown, *folded], key=urgency), []
    ordered = [*shown, *folded]
    items = [
        _plan_item(row, context, folded=at >= len(shown))
        for at, row in enumerate(ordered[: limit or None])
    ]
    folds = [
        Fold(folded_kind, count, suggest("coordinator", "plan", kind=folded_kind))
        for folded_kind, count in Counter(row.kind for row in folded).items()
    ]
    return Plan(items, len(ordered), len(items) < len(ordered), folds)


def stuck_among(task_ids: Collection[str]) -> set[str]:
    """Return the tasks that have a failed or stale wait, without reading the whole plan."""
    found = open_waits_among(task_ids)
    return {wait.task_id for wait in found if wait.task_id and (wait.failed or wait.stale)}


@snapshot()
def open_waits_among(task_ids: Collection[str]) -> list[Wait]:
    return open_waits(load_facts(task_ids), RuleContext.read())


def open_waits(tasks: list[TaskFacts], context: RuleContext, task_id: str = "") -> list[Wait]:
    found = [wait for task in tasks for wait in waits_of(task, context) if wait.open]
    return [*found, *surveyed_waits(task_id, tasks, context)]


def _with_one_row_for_land(
    found: list[Wait], tasks: list[TaskFacts], context: RuleContext
) -> list[Wait]:
    ready = {task.id: task for task in tasks if awaits_land(task, context)}
    if len(ready) < 2:
        return found
    rows, others = list[Wait](), list[Wait]()
    for wait in found:
        is_of_the_merge = wait.kind in (Kind.REVIEW_COMPLETE, Kind.AWAITING_MERGE)
        is_gathered = is_of_the_merge and wait.task_id in ready and not wait.failed
        (rows if is_gathered else others).append(wait)
    return [*others, all_that_awaits_land(rows, [*ready.values()], context)] if rows else found


def surveyed_waits(task_id: str, tasks: list[TaskFacts], context: RuleContext) -> Iterator[Wait]:
    """Yield the waits that are found by looking over many tasks at once, such as stale claims.

    With a `task_id`, the waits that are about no task are left out.
    """
    for kind in WAITS.values():
        if kind.survey and (kind.among or not task_id):
            yield from (wait for wait in kind.survey(tasks, context) if wait.task_id or not task_id)


def urgency(wait: Wait) -> tuple[int, datetime | float]:
    """Return the key that sorts the plan.

    Questions and stopped agents come first, then failed waits, stale ones, fresh ones, and those
    that only need patience. Within each group the oldest comes first.
    """
    if not wait.open:
        return 6, -wait.since.timestamp()
    if wait.kind in (Kind.QUESTION, Kind.AGENT_WAITING, Kind.AGENT_STALLED):
        return 0, wait.since
    if wait.failed:
        return 1, wait.since
    if wait.stale:
        return (3 if wait.kind == Kind.MEMORY_REVIEW else 2), wait.since
    needs_patience = wait.action in (Action.AWAIT_REVIEW, Action.ACKNOWLEDGE_WAIT)
    needs_patience |= wait.kind == Kind.ISSUE_NOT_READY
    return (5 if needs_patience else 4), wait.since


def shown_and_folded(found: list[Wait], tasks: list[TaskFacts]) -> tuple[list[Wait], list[Wait]]:
    """Sort the waits into those that are shown, and those that are folded so as to bury nothing.

    Of a kind with very many waits, the newest few are shown. So are those that no import caused,
    unless there are very many of them too.
    """
    reasons = {task.id: task.moves[-1].reason for task in tasks if task.moves}
    imported = {task_id for task_id, reason in reasons.items() if reason.startswith(IMPORTED)}
    by_kind, folded = defaultdict(list), []
    for wait in found:
        by_kind[wait.kind].append(wait)
    for kind, waits in by_kind.items():
        if WAITS[kind].folds and len(waits) > _FOLD_ABOVE:
            waits.sort(key=lambda wait: (wait.task_id in imported, -wait.since.timestamp()))
            own = sum(wait.task_id not in imported for wait in waits)
            kept = max(own, _LEAST_SHOWN) if own <= _FOLD_ABOVE else _LEAST_SHOWN
            folded += waits[kept:]
    left_out = set(map(id, folded))
    shown = [wait for wait in found if id(wait) not in left_out]
    return sorted(shown, key=urgency), sorted(folded, key=urgency)


def _plan_item(wait: Wait, context: RuleContext, *, folded: bool = False) -> PlanItem:
    on_a_person = context.config.is_a_persons(wait.owner)
    return PlanItem(
        kind=wait.kind,
        task_id=wait.task_id,
        title=wait.title,
        owner=wait.owner,
        domain=wait.domain,
        state=wait.state,
        state_label=str(wait.state.label),
        text=wait.text,
        action=wait.action,
        command=wait.command,
        since=wait.since,
        due_at=wait.due_at,
        stale=wait.stale,
        failed=wait.failed,
        handoff_id=wait.handoff_id,
        commit=wait.commit,
        approved_domains=list(wait.approved_domains),
        missing_domains=[],  # The signal only exists while none is missing.
        review_signature=wait.review_signature,
        id=wait.source_id,
        commands=wait.commands,
        config=wait.config,
        has_proof=wait.has_proof,
        failure=wait.failure,
        decision=wait.kind == Kind.QUESTION or (on_a_person and wait.kind != Kind.WAIT),
        folded=folded,
        track=wait.track,
    )
