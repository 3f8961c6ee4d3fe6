"""The coordinator's plan and the notification audit: two views of the same waits."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime

from notifications.waits.contact import Contact
from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.kinds import WAITS, waits_of
from notifications.waits.ledger import load, waiting_tasks
from notifications.waits.messages import wakes
from notifications.waits.structs import (
    Action,
    AuditRow,
    Fold,
    Kind,
    NotificationRow,
    Plan,
    PlanItem,
    Wait,
)
from tasks.core.errors import suggest
from tasks.core.names import COORDINATOR, OPERATOR
from tasks.core.structs import DEFAULT_LIMIT, Listing, listing
from tasks.models import Task
from tasks.models.task import IMPORTED
from tasks.store.connection import snapshot

FOLD_ABOVE = 10
KEPT = 3


# MERGED
# The coordinator's plan and the notification audit: two views of the same waits.


def open_waits(tasks: list[TaskFacts], clock: RuleContext, task_id: str = "") -> list[Wait]:
    found = [concern for task in tasks for concern in waits_of(task, clock) if concern.open]
    return [*found, *neglected(task_id, tasks, clock)]


@snapshot()
def coordinator_plan(
    task_id: str = "", *, limit: int = DEFAULT_LIMIT, kind: Kind | None = None
) -> Plan:
    """What needs someone, most urgent first. With a `kind`, nothing is folded."""
    clock, tasks = RuleContext.read(), load(waiting_tasks(task_id))
    found = open_waits(tasks, clock, task_id)
    shown, folded = in_order([row for row in found if kind in (None, row.kind)], tasks)
    if kind:
        shown, folded = sorted([*shown, *folded], key=urgency), []
    ordered = [*shown, *folded]
    items = [
        _plan_item(row, clock, folded=at >= len(shown))
        for at, row in enumerate(ordered[: limit or None])
    ]
    folds = [
        Fold(one, count, suggest("coordinator", "plan", kind=one))
        for one, count in Counter(row.kind for row in folded).items()
    ]
    return Plan(items, len(ordered), len(items) < len(ordered), folds)


@snapshot()
def audit_notifications(
    task_id: str = "",
    *,
    everything: bool = False,
    last_finished: int | None = None,
    limit: int = DEFAULT_LIMIT,
) -> Listing[AuditRow]:
    """What delivery still needs or, with `everything`, settled rows too.

    `last_finished` keeps `everything` to that many of the most recently finished tasks.
    """
    if task_id or not everything:
        scope = waiting_tasks(task_id)
    elif last_finished is None:
        scope = Task.objects.all()
    else:
        finished = Task.objects.filter(closed_at__isnull=False).order_by("-closed_at")
        scope = waiting_tasks(also=finished.values_list("id", flat=True)[:last_finished])
    clock, tasks = RuleContext.read(), load(scope)
    pairs = [pair for task in tasks for pair in _with_wakes(task, clock)]
    last_wakes = {id(concern): wake for concern, wake in pairs}
    found = [*(concern for concern, _wake in pairs), *neglected(task_id, tasks, clock)]
    shown, folded = in_order([one for one in found if everything or _is_actionable(one)], tasks)
    ordered = [*shown, *folded]
    rows = [_audit_row(one, last_wakes.get(id(one)), clock) for one in ordered[: limit or None]]
    return listing(rows, total=len(ordered))


def _is_actionable(concern: Wait) -> bool:
    return concern.open and concern.action != Action.AWAIT_REVIEW


def _with_wakes(
    task: TaskFacts, clock: RuleContext
) -> Iterator[tuple[Wait, NotificationRow | None]]:
    found = waits_of(task, clock)
    outcomes: dict[int, NotificationRow | None] = {}
    for wake in wakes(task, found):
        contact = Contact(row for row in task.notifications if row.signature == wake.signature)
        outcomes |= {id(concern): contact.standing(contact.proof) for concern in wake.covers}
    return ((concern, outcomes.get(id(concern))) for concern in found)


def _plan_item(concern: Wait, clock: RuleContext, *, folded: bool = False) -> PlanItem:
    on_a_person = any(clock.config.same(concern.owner, one) for one in (COORDINATOR, OPERATOR))
    return PlanItem(
        kind=concern.kind,
        task_id=concern.task_id,
        title=concern.title,
        owner=concern.owner,
        domain=concern.domain,
        state=concern.state,
        state_label=str(concern.state.label),
        text=concern.text,
        action=concern.action,
        command=concern.command,
        since=concern.since,
        due_at=concern.due_at,
        stale=concern.stale,
        failed=concern.failed,
        handoff_id=concern.handoff_id,
        commit=concern.commit,
        approved_domains=list(concern.approved_domains),
        missing_domains=[],  # The signal only exists while none is missing.
        review_signature=concern.review_signature,
        id=concern.source_id,
        commands=concern.commands,
        config=concern.config,
        has_proof=concern.has_proof,
        failure=concern.failure,
        decision=concern.kind == Kind.QUESTION or (on_a_person and concern.kind != Kind.WAIT),
        folded=folded,
        track=concern.track,
    )


def _audit_row(concern: Wait, wake: NotificationRow | None, clock: RuleContext) -> AuditRow:
    needs_target = concern.untold or concern.action == Action.NUDGE_REVIEWER
    return AuditRow(
        task_id=concern.task_id,
        title=concern.title,
        source=concern.kind,
        domain=concern.domain or concern.owner,
        provider=concern.provider,
        target=concern.target,
        state=concern.state,
        state_label=str(concern.state.label),
        actionable=_is_actionable(concern),
        handoff_id=concern.handoff_id,
        notification_id=concern.notification_id,
        since=concern.since,
        stale=concern.stale,
        stale_age_seconds=clock.seconds_past(concern.due_at),
        wake_state=wake.state if wake else None,
        wake_reason=wake.cause if wake else "",
        next_action=concern.action,
        mapping_required=needs_target and not clock.config.target(concern.owner),
        command=concern.command,
        commands=concern.commands,
        config=concern.config,
        to=concern.owner,
        track=concern.track,
        has_proof=concern.has_proof,
        failure=concern.failure,
    )


# MERGED
# Parts of the plan, for pages that are about a few tasks and should not pay for the whole.


def stuck_among(task_ids: Collection[str]) -> set[str]:
    """Those of the tasks that have a failed or stale wait."""
    found = open_waits(load(Task.objects.filter(id__in=task_ids)), RuleContext.read())
    return {one.task_id for one in found if one.task_id and (one.failed or one.stale)}


# MERGED
# The waits that are found by looking over many tasks at once, such as stale claims.


def neglected(task_id: str, facts: list[TaskFacts], clock: RuleContext) -> Iterator[Wait]:
    """With a `task_id`, the rows that are about no task are left out."""
    for wait in WAITS.values():
        if wait.survey and (wait.among or not task_id):
            yield from (row for row in wait.survey(facts, clock) if row.task_id or not task_id)


# MERGED
# The order of the plan: what is most urgent, and what is folded so that it buries nothing.


def urgency(concern: Wait) -> tuple[int, datetime | float]:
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


def in_order(found: list[Wait], tasks: list[TaskFacts]) -> tuple[list[Wait], list[Wait]]:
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
