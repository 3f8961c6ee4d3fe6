"""The coordinator's plan and the notification audit: two views of the same waits."""

from collections import Counter
from collections.abc import Iterator

from notifications.plan.neglect import neglected
from notifications.plan.order import in_order, urgency
from notifications.plan.structs import AuditRow, Concern, Fold, Kind, Plan, PlanItem
from notifications.plan.wakes import wakes
from notifications.waits.actions import Action
from notifications.waits.contact import Contact
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds import concerns
from notifications.waits.ledger import load, waiting_tasks
from notifications.waits.structs import NotificationRow
from tasks.errors import suggest
from tasks.models import Task
from tasks.names import COORDINATOR, OPERATOR
from tasks.store.connection import snapshot
from tasks.structs import DEFAULT_LIMIT, Listing, listing


def open_waits(tasks: list[TaskFacts], clock: Clock, task_id: str = "") -> list[Concern]:
    found = [concern for task in tasks for concern in concerns(task, clock) if concern.open]
    return [*found, *neglected(task_id, tasks, clock)]


@snapshot()
def coordinator_plan(
    task_id: str = "", *, limit: int = DEFAULT_LIMIT, kind: Kind | None = None
) -> Plan:
    """What needs someone, most urgent first. With a `kind`, nothing is folded."""
    clock, tasks = Clock.read(), load(waiting_tasks(task_id))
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
    clock, tasks = Clock.read(), load(scope)
    pairs = [pair for task in tasks for pair in _with_wakes(task, clock)]
    last_wakes = {id(concern): wake for concern, wake in pairs}
    found = [*(concern for concern, _wake in pairs), *neglected(task_id, tasks, clock)]
    shown, folded = in_order([one for one in found if everything or _is_actionable(one)], tasks)
    ordered = [*shown, *folded]
    rows = [_audit_row(one, last_wakes.get(id(one)), clock) for one in ordered[: limit or None]]
    return listing(rows, total=len(ordered))


def _is_actionable(concern: Concern) -> bool:
    return concern.open and concern.action != Action.AWAIT_REVIEW


def _with_wakes(task: TaskFacts, clock: Clock) -> Iterator[tuple[Concern, NotificationRow | None]]:
    found = concerns(task, clock)
    outcomes: dict[int, NotificationRow | None] = {}
    for wake in wakes(task, found):
        contact = Contact(row for row in task.notifications if row.signature == wake.signature)
        outcomes |= {id(concern): contact.standing(contact.proof) for concern in wake.covers}
    return ((concern, outcomes.get(id(concern))) for concern in found)


def _plan_item(concern: Concern, clock: Clock, *, folded: bool = False) -> PlanItem:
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


def _audit_row(concern: Concern, wake: NotificationRow | None, clock: Clock) -> AuditRow:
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
