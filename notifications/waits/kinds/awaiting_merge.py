"""The coordinator knows that every domain has approved, and the change has not landed."""

from collections.abc import Iterator

from notifications.plan.structs import Concern, Kind
from notifications.waits.actions import Action
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds.base import (
    WaitKind,
    has_begun,
    open_row,
)
from notifications.waits.kinds.merging import (
    merge_of_approved,
    merge_state,
    queue_failure,
    unfetched_merge,
)
from notifications.waits.kinds.pull_request_failed import failed_checks
from notifications.waits.kinds.review_complete import review_complete
from tasks.config import BLOCKED, TODO
from tasks.models.proof import Merging


def _rows(task: TaskFacts, clock: Clock) -> Iterator[Concern]:
    # A task that cannot be merged has a wait that says why.
    if not task.reviews or task.status in (TODO, BLOCKED) or merge_state(task, Merging.CONFLICT):
        return
    if queue_failure(task) or failed_checks(task) or unfetched_merge(task, clock):
        return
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
