"""Waits that somebody set a time for: live windows, generic waits, checkpoints and memory."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from notifications.waits.facts import CLOSEOUT_PHASES, RuleContext, TaskFacts
from notifications.waits.handbacks import generic_waits, live_window
from notifications.waits.kinds.base import new_wait
from notifications.waits.structs import Action, Kind, Stage, Wait
from tasks.core.errors import suggest
from tasks.core.names import COORDINATOR
from tasks.core.suggestions import Placeholder, Suggestion, to_look
from tasks.models import Checkpoint, Handoff
from tasks.models.deliveries import State
from tasks.models.facts import CheckpointKind
from tasks.records.checkpoints import checkpoint_status
from tasks.records.memory import review_command, stale_memories


def closeout(task: TaskFacts, context: RuleContext) -> Iterator[Wait]:
    """Yield a wait if a live window is in its last phases, and has not been handed back."""
    window = live_window(task, context)
    if window and window.waiting:
        yield new_wait(
            Kind.CLOSEOUT,
            task,
            context,
            window,
            window.next_action or f"The live window is at {window.phase}.",
            Action.RECORD_COMPLETION_HANDBACK,
            [Suggestion("Hand it back", window.command)],
            owner=window.next_owner,
            untold=True,
            provider=window.provider,
            target=window.target,
        )


def not_handed_back() -> QuerySet[Any, Any]:
    since = {"task": OuterRef("task"), "id__gt": OuterRef("id")}
    return Checkpoint.objects.filter(
        ~Exists(Checkpoint.objects.filter(kind=CheckpointKind.LIVE_WINDOW, **since)),
        ~Exists(Handoff.objects.filter(handback__isnull=False, **since)),
        kind=CheckpointKind.LIVE_WINDOW,
        label__in=CLOSEOUT_PHASES,
    ).values_list("task", flat=True)


def generic_wait(task: TaskFacts, context: RuleContext) -> Iterator[Wait]:
    """Yield each wait that `wait add` recorded, open or settled."""
    for wait in generic_waits(task, context):
        settled = State.ACKNOWLEDGED if wait.acknowledged_at else Stage.TERMINAL
        yield new_wait(
            Kind.WAIT,
            task,
            context,
            wait,
            f"{wait.on} (then: {wait.action})" if wait.action else wait.on,
            Action.ACKNOWLEDGE_WAIT if wait.open else Action.NONE,
            [Suggestion("Once it is over", wait.command)] if wait.open else [],
            owner=wait.owner,
            open=wait.open,
            state=Stage.STALE if wait.stale else Stage.WAITING if wait.open else settled,
            due_at=wait.deadline if wait.open else None,
            target=wait.target,
        )


def stale_checkpoint(tasks: list[TaskFacts], context: RuleContext) -> Iterator[Wait]:
    """Yield a wait for each task whose latest checkpoint is open and past its time."""
    by_id = {task.id: task for task in tasks if not task.finished}
    for row in checkpoint_status(by_id, context.now, only_stale=True):
        record = suggest("checkpoint", "record", row.task_id, summary=Placeholder.PROGRESS)
        yield new_wait(
            Kind.STALE_CHECKPOINT,
            by_id[row.task_id],
            context,
            row,
            row.summary,
            Action.RECORD_CHECKPOINT,
            [Suggestion("Say where it stands", record)],
            owner=row.owner or COORDINATOR,
            due_at=row.due_at,
        )


def memory_review(_tasks: list[TaskFacts], context: RuleContext) -> Iterator[Wait]:
    """Yield a wait for each track whose memory is past its review date."""
    for memory in stale_memories(context.now):
        reviewed = Suggestion("Once it is reviewed", review_command(memory.track))
        yield Wait(
            kind=Kind.MEMORY_REVIEW,
            task_id=None,
            title=memory.title or memory.track,
            owner=memory.owner,
            track=memory.track,
            state=Stage.STALE,
            text=f"The memory of the track {memory.track} is past its review date.",
            action=Action.REVIEW_MEMORY,
            commands=[reviewed, to_look(suggest("memory", "packet", track=memory.track))],
            since=memory.review_by,
            due_at=memory.review_by,
            stale=True,
        )
