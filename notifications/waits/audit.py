"""The audit: the waits that have something to tell somebody, and what became of each message."""

from collections.abc import Collection, Iterator
from enum import StrEnum

from msgspec import structs

from notifications.waits.contact import Contact, address, delivery_remedy, once_told, target_of
from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.kinds import waits_of
from notifications.waits.kinds.base import was_told
from notifications.waits.ledger import load_facts, waiting_tasks
from notifications.waits.messages import wakes
from notifications.waits.plan import shown_and_folded, surveyed_waits
from notifications.waits.structs import (
    Action,
    AuditRow,
    Delivery,
    Kind,
    NotificationRow,
    OutgoingMessage,
    Wait,
)
from tasks.core.structs import DEFAULT_LIMIT, Listing, listing
from tasks.core.suggestions import first_command
from tasks.models import Task
from tasks.models.deliveries import State
from tasks.models.facts import Purpose
from tasks.records.backlog import ids_of
from tasks.store.connection import snapshot
from tasks.workspace.current import holding_the_config


class Trouble(StrEnum):
    """What the audit can be narrowed to."""

    UNPROVEN = "unproven"  # It has no proof of delivery, whether or not anybody has tried.
    FAILED = "failed"


@holding_the_config()
@snapshot()
def audit_notifications(
    task_id: str = "",
    *,
    everything: bool = False,
    only: Trouble | None = None,
    last_finished: int | None = None,
    also: Collection[str] = (),
    limit: int = DEFAULT_LIMIT,
) -> Listing[AuditRow]:
    """Return the deliveries that need action, those with `only` that trouble, or every wait.

    `last_finished` keeps `everything` to that many of the most recently finished tasks, and the
    tasks `also`.
    """
    context = RuleContext.read()
    tasks = load_facts(_scope(task_id, everything, last_finished, also))
    pairs = [pair for task in tasks for pair in _with_wakes(task, context)]
    last_wakes = {id(wait): wake for wait, wake in pairs}
    found = [wait for wait, _wake in pairs]
    found += map(_on_its_reader, surveyed_waits(task_id, tasks, context))
    if only:
        found = [wait for wait in found if _has(wait, only)]
    elif not everything:
        found = [wait for wait in found if _delivery(wait) and _is_actionable(wait)]
    shown, folded = shown_and_folded(found, tasks)
    ordered = [*shown, *folded]
    rows = [_row(wait, last_wakes.get(id(wait)), context) for wait in ordered[: limit or None]]
    return listing(rows, total=len(ordered))


def _scope(
    task_id: str, everything: bool, last_finished: int | None, also: Collection[str]
) -> list[str]:
    if task_id or not everything:
        return waiting_tasks(task_id)
    if last_finished is None:
        return ids_of(Task.objects.all())
    finished = Task.objects.filter(closed_at__isnull=False).order_by("-closed_at")
    return [*waiting_tasks(), *ids_of(finished[:last_finished]), *also]


def _on_its_reader(wait: Wait) -> Wait:
    """Return the wait as one on whoever gets its message. A stalled crew's is not its owner."""
    return structs.replace(wait, owner=wait.messages[0].to) if wait.messages else wait


def _delivery(wait: Wait) -> Delivery | None:
    """Return how the wait's message went, or None if it has nothing to tell anybody."""
    has_a_message = wait.untold or wait.has_proof is not None or wait.kind == Kind.REVIEW_WAIT
    # A task that waits to be merged only repeats the proof of its `review_complete`.
    if not has_a_message or wait.kind == Kind.AWAITING_MERGE:
        return None
    if wait.failed:
        return Delivery.FAILED
    is_proven = wait.has_proof or (wait.state == State.REVIEW_RECORDED and not wait.untold)
    return Delivery.DELIVERED if is_proven else Delivery.PENDING


def _has(wait: Wait, trouble: Trouble) -> bool:
    return wait.failed or (trouble == Trouble.UNPROVEN and wait.untold)


def _is_actionable(wait: Wait) -> bool:
    return wait.open and wait.action != Action.AWAIT_REVIEW


def _with_wakes(
    task: TaskFacts, context: RuleContext
) -> Iterator[tuple[Wait, NotificationRow | None]]:
    """Pair each of the task's waits with the notification that tells how its wake went."""
    found = [*_traced_waits(task, context)]
    outcomes: dict[int, NotificationRow | None] = {}
    for wake in wakes(task, found):
        contact = Contact(row for row in task.notifications if row.signature == wake.signature)
        outcomes |= {id(wait): contact.standing(contact.proof) for wait in wake.covers}
    return ((wait, outcomes.get(id(wait))) for wait in found)


def _traced_waits(task: TaskFacts, context: RuleContext) -> Iterator[Wait]:
    """Yield the task's waits, and a copy of one for each other reader that lacks its news.

    An answer is such news, and so is an approval. Each outlasts the wait that it settles.
    """
    for wait in waits_of(task, context):
        # A wait that ends with its delivery, such as a handoff, says itself how that went.
        news = [row for row in wait.messages if row.purpose == Purpose.PLAIN and not row.handoff_id]
        own = next((message for message in news if message.to == wait.owner), None)
        yield _with_route(wait, own, task, context) if own else wait
        for message in news:
            if message is not own and not was_told(task, message):
                since = message.since or wait.since
                copy = structs.replace(wait, since=since, handoff_id=None, review_wait=None)
                yield _with_route(copy, message, task, context)


def _with_route(wait: Wait, news: OutgoingMessage, task: TaskFacts, context: RuleContext) -> Wait:
    """Return the wait with where its news went, and how to get it there if it has not arrived."""
    contact = Contact(row for row in task.notifications if row.signature == news.signature)
    provider, target = address(context.config, news.to, contact.standing(contact.proof))
    commands = wait.commands
    if not (contact.proof or contact.failed):  # A failure has a row of its own.
        route = target_of(context.config, task, news.to, news.purpose)
        proof = once_told(task.id, news.to, signature=news.signature)
        commands = [*commands, *delivery_remedy(route, contact.attempt, proof, task.id).commands]
    return structs.replace(
        wait,
        owner=news.to,
        provider=provider,
        target=target,
        notification_id=contact.latest.id if contact.latest else None,
        has_proof=contact.proof is not None,
        untold=contact.proof is None,
        command=first_command(commands),
        commands=commands,
    )


def _row(wait: Wait, wake: NotificationRow | None, context: RuleContext) -> AuditRow:
    needs_target = wait.untold or wait.action == Action.NUDGE_REVIEWER
    return AuditRow(
        task_id=wait.task_id,
        title=wait.title,
        source=wait.kind,
        domain=wait.domain or wait.owner,
        provider=wait.provider,
        target=wait.target,
        state=wait.state,
        state_label=str(wait.state.label),
        actionable=_is_actionable(wait),
        handoff_id=wait.handoff_id,
        notification_id=wait.notification_id,
        since=wait.since,
        stale=wait.stale,
        stale_age_seconds=context.seconds_past(wait.due_at),
        wake_state=wake.state if wake else None,
        wake_reason=wake.cause if wake else "",
        next_action=wait.action,
        mapping_required=needs_target and not context.config.target(wait.owner),
        command=wait.command,
        commands=wait.commands,
        config=wait.config,
        to=wait.owner,
        track=wait.track,
        has_proof=wait.has_proof,
        failure=wait.failure,
        delivery=_delivery(wait),
        lacks_proof=_has(wait, Trouble.UNPROVEN),
    )
