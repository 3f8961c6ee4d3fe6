"""A task is in review with nobody to review it, or is started with nobody holding it."""

from collections.abc import Iterator

from notifications.plan.structs import Concern, Kind
from notifications.waits.actions import Action
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds.base import WaitKind, has_begun, move_to, open_row
from notifications.waits.merging import is_approved
from tasks.config import BLOCKED, REVIEW, TODO
from tasks.errors import suggest
from tasks.suggestions import Suggestion
from tasks.text import status_words


def _rows(task: TaskFacts, clock: Clock) -> Iterator[Concern]:
    if task.finished or task.status in (TODO, BLOCKED):
        return
    if task.status == REVIEW and not (task.review_domains or is_approved(task, clock)):
        text = "It is in review, and nobody has been asked."
        # Routing a task with no branch would send its reader's own commit for review.
        domain = clock.config.fairway.default_review_domain
        route = (
            suggest("route", "review", task.id)
            if task.branch
            else suggest("update", task.id, review_domains=domain)
        )
        command = Suggestion("Ask for a review", route)
    elif task.status != REVIEW and not task.owner and not task.waits_for:
        text = f"It is {status_words(task.status)}, and nobody holds it."
        command = move_to(task, clock, "Put it back in the queue", TODO)
    else:
        return
    yield open_row(Kind.UNATTENDED, task, clock, task.moves[-1], text, Action.ASSIGN, [command])


WAIT = WaitKind(Kind.UNATTENDED, has_begun, _rows, folds=True)
