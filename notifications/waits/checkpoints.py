"""The rules of the two waits that are stored as checkpoints: closeouts and generic waits."""

from notifications.waits.contact import address
from notifications.waits.facts import CLOSEOUT_PHASES, Clock, TaskFacts, WaitFact
from notifications.waits.structs import GenericWait, LiveWindow, Phase
from tasks.errors import suggest
from tasks.models.deliveries import CompletionState
from tasks.models.facts import CheckpointKind
from tasks.text import excerpt


def latest_phase(task: TaskFacts) -> WaitFact | None:
    phases = (row for row in reversed(task.checkpoints) if row.kind == CheckpointKind.LIVE_WINDOW)
    return next(phases, None)


def live_window(task: TaskFacts, clock: Clock) -> LiveWindow | None:
    """Its last two phases wait on the next owner, until a later phase or a later handback."""
    if not (row := latest_phase(task)):
        return None
    waiting = row.label in CLOSEOUT_PHASES and not any(h.id > row.id for h in task.handbacks)
    due = clock.due(row.created_at) if waiting else None
    provider, target = address(clock.config, row.owner)
    return LiveWindow(
        id=row.id,
        task_id=task.id,
        actor=row.actor,
        created_at=row.created_at,
        phase=Phase(row.label),
        next_owner=row.owner,
        next_action=row.next_action,
        task_status=task.status,
        waiting=waiting,
        expected_response_at=due,
        stale=clock.is_past(due),
        stale_age_seconds=clock.seconds_past(due),
        provider=provider,
        target=target,
        command=_handback_command(row) if waiting else "",
    )


def generic_waits(task: TaskFacts, clock: Clock) -> list[GenericWait]:
    """Each is open until it is acknowledged or its task finishes."""
    waits = []
    for row in task.checkpoints:
        if row.kind != CheckpointKind.WAIT:
            continue
        is_open = row.closed_at is None and not task.finished
        deadline = row.target_close_by or clock.due(row.created_at)
        waits.append(
            GenericWait(
                id=row.id,
                task_id=task.id,
                actor=row.actor,
                created_at=row.created_at,
                on=row.summary,
                kind=row.label,
                owner=row.owner,
                target=row.target,
                action=row.next_action,
                deadline=deadline,
                open=is_open,
                acknowledged_at=row.closed_at,
                stale=is_open and clock.is_past(deadline),
                command=suggest("wait", "ack", row.id) if is_open else "",
            )
        )
    return waits


def _handback_command(row: WaitFact) -> str:
    next_action = excerpt(row.next_action) or "Decide what comes next"
    return suggest(
        "record",
        "completion-handback",
        row.task_id,
        to=row.owner,
        completion_state=CompletionState(f"live-window-{row.label}"),
        # A leading @ would be read as a file.
        next_action=f"@{next_action}" if next_action.startswith("@") else next_action,
    )
