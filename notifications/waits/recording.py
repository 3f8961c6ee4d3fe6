"""Opening and closing waits: handbacks, live-window phases and generic waits."""

from collections.abc import Sequence
from datetime import datetime

from notifications.plan.structs import Kind
from notifications.services import check_failure_reason
from notifications.waits.checkpoints import generic_waits, live_window
from notifications.waits.facts import CLOSEOUT_PHASES, Clock
from notifications.waits.handbacks import handbacks
from notifications.waits.kinds import WAITS, concerns
from notifications.waits.ledger import facts_of, load, waiting_tasks
from notifications.waits.structs import GenericWait, HandbackRow, LiveWindow, Phase
from tasks.actors import Actor, role_name
from tasks.backlog.selectors import get_task, is_finished
from tasks.config import BLOCKED
from tasks.contract.guards import is_own_work
from tasks.errors import Refusal, suggest
from tasks.landing.services import accept_revert
from tasks.models import Checkpoint, Evidence, Handoff, Task
from tasks.models.deliveries import CompletionState, Handback, Notification, State, Supersession
from tasks.models.facts import SUPERSEDE_MARKER, CheckpointKind, CheckpointState, Purpose, Result
from tasks.names import COORDINATOR, check_name
from tasks.placeholders import Placeholder
from tasks.store.transaction import Writer, write
from tasks.text import require
from tasks.workspace import current_config


def record_handback(
    actor: Actor,
    task_id: str,
    *,
    to: str,
    next_action: str,
    completion_state: CompletionState = CompletionState.DONE,
    evidence: Sequence[str] = (),
    approval_boundary: str = "",
    state: State = State.HANDOFF_RECORDED,
    provider: str = "",
    target: str = "",
    reason: str = "",
) -> HandbackRow:
    to = role_name(to)
    require(next_action, "The next action")
    check_failure_reason(state, reason)
    with write(actor) as writer:
        task = get_task(task_id)
        handoff = Handoff(task=task, to=to, purpose=Purpose.HANDBACK, payload=next_action)
        writer.append(handoff)
        writer.save(
            Handback(
                handoff=handoff,
                completion_state=completion_state,
                cross_role=not current_config().same(to, task.owner),
                evidence=list(evidence),
                approval_boundary=approval_boundary,
            )
        )
        writer.append(
            Notification(
                task=task,
                domain=to,
                state=state,
                purpose=Purpose.HANDBACK,
                handoff=handoff,
                provider=provider,
                target=target,
                reason=reason,
            )
        )
        return _handback(task, handoff.id)


def supersede_handback(
    actor: Actor,
    task_id: str,
    *,
    handoff_id: int,
    reason: str,
    replacement_handoff_id: int | None = None,
    evidence: str = "",
) -> HandbackRow:
    require(reason, "The reason")
    with write(actor) as writer:
        task = get_task(task_id)
        hint = suggest("task-detail", task.id)
        for one in filter(None, [handoff_id, replacement_handoff_id]):
            if _handback(task, one).superseded:
                raise Refusal("already_superseded", f"Handback {one} is superseded.", hint)
        if replacement_handoff_id == handoff_id:
            raise Refusal("invalid_replacement", "A handback cannot replace itself.", hint)
        if not (replacement_handoff_id or is_finished(task) or task.status == BLOCKED):
            raise Refusal(
                "replacement_required",
                f"{task.id} is {task.status}, so superseding handback {handoff_id} would hide an "
                "open wait. Give --replacement-handoff-id, or block the task first.",
                suggest("set-status", task.id, BLOCKED, reason=Placeholder.WHY),
            )
        marker = Evidence(
            task=task,
            command_text=f"Supersede handback {handoff_id}",
            result=Result.SKIPPED,
            artifact=evidence,
            artifact_type=SUPERSEDE_MARKER,
            notes=reason,
        )
        writer.append(marker)
        writer.save(
            Supersession(
                marker=marker, handback_id=handoff_id, replacement_id=replacement_handoff_id
            )
        )
        return _handback(task, handoff_id)


def record_phase(
    actor: Actor, task_id: str, *, phase: Phase, next_owner: str = "", next_action: str = ""
) -> LiveWindow:
    closing = phase in CLOSEOUT_PHASES
    checkpoint = Checkpoint(
        kind=CheckpointKind.LIVE_WINDOW,
        state=CheckpointState.AWAITING_INPUT if closing else CheckpointState.ACTIVE,
        label=phase,
        owner=role_name(next_owner or COORDINATOR),
        next_action=next_action,
        summary=f"Live window: {phase}",
    )
    with write(actor) as writer:
        checkpoint.task = get_task(task_id)
        writer.append(checkpoint)
        window = live_window(facts_of(checkpoint.task), Clock.read())
    assert window is not None
    return window


def add_wait(
    actor: Actor,
    task_id: str,
    *,
    on: str,
    kind: str = "generic",
    target: str = "",
    deadline: datetime | None = None,
    action: str = "",
) -> GenericWait:
    checkpoint = Checkpoint(
        kind=CheckpointKind.WAIT,
        state=CheckpointState.AWAITING_INPUT,
        label=check_name(kind, "kind"),
        target=target,
        target_close_by=deadline,
        next_action=action,
        summary=require(on, "What it waits on"),
    )
    with write(actor) as writer:
        checkpoint.task = task = get_task(task_id)
        if is_finished(task):
            raise Refusal(
                "task_finished",
                f"{task.id} is {task.status}, so a wait on it would never be shown.",
                suggest("add", title=f"Follow up on {task.id}"),
            )
        checkpoint.owner = actor.named_role or task.owner or COORDINATOR
        return _generic_wait(task, writer.append(checkpoint).id)


def acknowledge_wait(
    actor: Actor, wait_id: int, *, reason: str = "", task_id: str = ""
) -> GenericWait:
    """Acknowledging a wait a second time changes nothing.

    The id of an `orphaned` wait is that of a cancellation. Without `task_id`, all that it orphaned
    go on.
    """
    with write(actor) as writer:
        waits = Checkpoint.objects.filter(id=wait_id, kind=CheckpointKind.WAIT)
        if not (wait := (waits.filter(task=get_task(task_id)) if task_id else waits).first()):
            return _acknowledge_other(writer, wait_id, task_id, reason)
        if not Checkpoint.objects.filter(closes=wait).exists():
            writer.append(
                Checkpoint(
                    task=wait.task,
                    kind=CheckpointKind.WAIT_ACK,
                    state=CheckpointState.DONE,
                    owner=wait.owner,
                    closes=wait,
                    summary=reason or f"Wait {wait.id} is over.",
                )
            )
        return _generic_wait(wait.task, wait.id)


def _acknowledge_other(writer: Writer, wait_id: int, task_id: str, reason: str) -> GenericWait:
    clock = Clock.read()
    found = [
        (task.id, row)
        for task in load(waiting_tasks(task_id))
        for row in concerns(task, clock)
        if row.source_id == wait_id and row.open and WAITS[row.kind].ends_with_ack
    ]
    if not found:
        message = f"There is no open wait {wait_id} that `wait ack` can end."
        raise Refusal("fact_not_found", message, suggest("coordinator", "plan", task=task_id))
    for its_task, row in found:
        if row.kind == Kind.UNMERGED and is_own_work(writer.actor, get_task(its_task)):
            message = f"Whoever worked on {its_task} cannot decide to leave it unmerged."
            raise Refusal("own_override", message)
        if row.kind == Kind.REVERTED:
            accept_revert(writer, get_task(its_task), reason)
        ack = Checkpoint(
            task_id=its_task,
            kind=CheckpointKind.WAIT_ACK,
            state=CheckpointState.DONE,
            label=row.kind,
            owner=row.owner,
            summary=reason or f"Acknowledged: {row.text}",
        )
        writer.append(ack)
    return GenericWait(
        id=wait_id,
        task_id=its_task,
        actor=ack.actor,
        created_at=row.since,
        on=row.text,
        kind=row.kind,
        owner=row.owner,
        target="",
        action="",
        deadline=clock.due(row.since),
        open=False,
        acknowledged_at=ack.created_at,
        stale=False,
        command="",
    )


def _handback(task: Task, handoff_id: int) -> HandbackRow:
    for row in handbacks(facts_of(task), Clock.read()):
        if row.id == handoff_id:
            return row
    hint = suggest("task-detail", task.id)
    raise Refusal("fact_not_found", f"{task.id} has no handback {handoff_id}.", hint)


def _generic_wait(task: Task, wait_id: int) -> GenericWait:
    return next(wait for wait in generic_waits(facts_of(task), Clock.read()) if wait.id == wait_id)
