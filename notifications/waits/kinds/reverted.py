"""A task's change has left the main branch again. Those who build on it are told."""

from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet

from notifications.plan.structs import Concern, Kind
from notifications.waits.actions import Action
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds.base import WaitKind, has_begun, open_row, telling
from notifications.waits.structs import MessageKind
from tasks.config import CANCELLED
from tasks.errors import suggest
from tasks.landing.selectors import open_reverts
from tasks.landing.structs import RevertRow
from tasks.models.proof import Reverted
from tasks.placeholders import Placeholder
from tasks.suggestions import Suggestion, reopen_reverted


def _rows(task: TaskFacts, clock: Clock) -> Iterator[Concern]:
    revert = task.revert
    if revert and revert.state == Reverted.REVERTED and task.status != CANCELLED:
        accept = suggest("wait", "ack", revert.id, reason=Placeholder.WHY)
        commands = [
            Suggestion("Reopen it", reopen_reverted(clock.config, task.id, task.status)),
            Suggestion("Accept that it is gone", accept),
        ]
        text = f"Its change was {revert.words}."
        yield open_row(
            Kind.REVERTED, task, clock, revert, text, Action.RELINK, commands, commit=revert.commit
        )
    if task.reverted_dependency and task.owner and not task.finished:
        yield _news_for_the_holder(task, clock, task.reverted_dependency)


def _news_for_the_holder(task: TaskFacts, clock: Clock, revert: RevertRow) -> Concern:
    """The holder has nothing to decide, so this is a message and no row of the plan."""
    text = (
        f"It builds on {revert.task_id}, whose change was {revert.words}. "
        "It cannot be merged until that change is back, or the coordinator accepts that it is gone."
    )
    about, look = (revert.id, task.seat), suggest("task-detail", revert.task_id)
    said = telling(MessageKind.REVERTED, task, task.owner, about, text, command=look)
    return open_row(
        Kind.REVERTED,
        task,
        clock,
        revert,
        text,
        Action.NONE,
        [],
        says=said,
        open=False,
        due_at=None,
    )


def _undecided() -> QuerySet[Any, Any]:
    return open_reverts().values_list("task", flat=True)


WAIT = WaitKind(Kind.REVERTED, has_begun, _rows, outlasts=_undecided, ends_with_ack=True)
