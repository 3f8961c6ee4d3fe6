"""A task is blocked, and no question, wait, dependency or date says until when."""

from collections.abc import Iterator

from notifications.plan.structs import Concern, Kind
from notifications.waits.actions import Action
from notifications.waits.checkpoints import generic_waits
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds.base import WaitKind, has_begun, move_to, open_row
from tasks.config import BLOCKED, IN_PROGRESS, REVIEW, TODO
from tasks.errors import suggest
from tasks.placeholders import Placeholder
from tasks.suggestions import Suggestion


def _rows(task: TaskFacts, clock: Clock) -> Iterator[Concern]:
    if task.status != BLOCKED or task.finished or _is_explained(task, clock):
        return
    move = task.moves[-1]
    came_from = next((one.old for one in reversed(task.moves) if one.old != BLOCKED), "")
    back = REVIEW if came_from == REVIEW and task.review_domains and task.owner else IN_PROGRESS
    unblock = move_to(task, clock, "Unblock it", back if task.owner else TODO)
    defer = Suggestion("Put it off", suggest("update", task.id, defer_until=Placeholder.WHEN))
    text = move.reason or "No reason was given."
    if answered := [
        one.id for one in task.questions if (one.answer_id or 0) > move.id and one.is_answered
    ]:
        text += f" (Question {answered[-1]} has been answered since.)"
    yield open_row(Kind.BLOCKED, task, clock, move, text, Action.UNBLOCK, [unblock, defer])


def _is_explained(task: TaskFacts, clock: Clock) -> bool:
    return (
        task.waits_for is not None
        or any(not question.answer_id for question in task.questions)
        or any(wait.open for wait in generic_waits(task, clock))
    )


WAIT = WaitKind(Kind.BLOCKED, has_begun, _rows, folds=True)
