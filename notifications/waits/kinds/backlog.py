"""The holder of a started task is silent, or its session or worktree is gone."""

from collections.abc import Iterator

from notifications.plan.structs import Concern, Kind, Stage
from notifications.waits.actions import Action
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds.base import WaitKind, has_begun, move_to
from notifications.waits.merging import is_sent_back
from tasks.backlog.holders import claims_on
from tasks.backlog.structs import Absence
from tasks.config import BLOCKED, REVIEW, TODO

_TEXTS = {
    Absence.SILENT: "No fact or heartbeat from {}.",
    Absence.SESSION_ENDED: "The session of {} has ended.",
    Absence.WORKTREE_GONE: "The worktree of {} is gone.",
}


def _rows(tasks: list[TaskFacts], clock: Clock) -> Iterator[Concern]:
    at_work = {task.id: task for task in tasks if _is_up_to_its_holder(task, clock)}
    for claim in claims_on(at_work, clock.now):
        # One who has waited for a review was silent for good reason, and that wait turns stale.
        is_excused = claim.absence == Absence.SILENT and at_work[claim.task_id].status == REVIEW
        if not claim.absence or is_excused:
            continue
        release = move_to(at_work[claim.task_id], clock, "Put it back in the queue", TODO)
        yield Concern(
            kind=Kind.STALE_CLAIM,
            task_id=claim.task_id,
            title=claim.title,
            owner=claim.owner,
            state=Stage.STALE,
            text=_TEXTS[claim.absence].format(claim.owner),
            action=Action.TAKE_OVER_CLAIM,
            command=release.command,
            commands=[release],
            since=claim.last_seen_at,
            due_at=min(claim.last_seen_at + clock.config.sessions.stale_after, clock.now),
            stale=True,
        )


def _is_up_to_its_holder(task: TaskFacts, clock: Clock) -> bool:
    if not task.owner or task.finished or task.status in (TODO, BLOCKED):
        return False
    return task.status != REVIEW or is_sent_back(task, clock)


WAIT = WaitKind(Kind.STALE_CLAIM, has_begun, survey=_rows, folds=True)
