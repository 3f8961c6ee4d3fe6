"""The coordinator knows that every domain has approved, and the change has not landed."""

from collections.abc import Iterator

from notifications.plan.structs import Concern, Kind
from notifications.waits.actions import Action
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds.base import WaitKind, has_begun, open_row
from notifications.waits.kinds.merge_commands import merge_of_approved
from notifications.waits.kinds.review_complete import review_complete
from notifications.waits.merging import (
    merge_obstacle,
    unfetched_merge,
)
from tasks.config import BLOCKED, TODO


def _rows(task: TaskFacts, clock: Clock) -> Iterator[Concern]:
    if not task.reviews or task.status in (TODO, BLOCKED):
        return
    if merge_obstacle(task) or unfetched_merge(task, clock):
        return  # Another wait says why it is not to be merged.
    for signal in review_complete(task, clock):
        if not signal.open:
            last = next(review for review in task.reviews if review.id == signal.source_id)
            commands = [merge_of_approved(task, clock)]
            yield open_row(
                Kind.AWAITING_MERGE,
                task,
                clock,
                last,
                signal.text,
                Action.MERGE,
                commands,
                commit=task.commit,
                has_proof=True,
            )


WAIT = WaitKind(Kind.AWAITING_MERGE, has_begun, _rows)
