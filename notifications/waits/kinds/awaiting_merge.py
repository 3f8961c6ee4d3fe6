"""The coordinator knows that every domain has approved, and the change has not landed."""

from collections.abc import Iterator

from notifications.plan.structs import Concern, Kind
from notifications.waits.actions import Action
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds.base import WaitKind, has_begun, open_row
from notifications.waits.kinds.merge_commands import merge_of_approved
from notifications.waits.kinds.review_complete import review_complete
from notifications.waits.merging import (
    current_landing,
    is_approved,
    merge_warnings,
    unfetched_merge,
)
from tasks.structs import FactRow


def _rows(task: TaskFacts, clock: Clock) -> Iterator[Concern]:
    if not is_approved(task, clock) or current_landing(task, clock):
        return
    if task.unmet_gates or unfetched_merge(task, clock):
        return  # Another wait says why it is not to be merged.
    source: FactRow | None = task.verdict
    text = f"It needs no review. {merge_warnings(task)}".rstrip()
    for signal in review_complete(task, clock):
        source = None if signal.open else next(r for r in task.reviews if r.id == signal.source_id)
        text = signal.text
    if source:
        yield open_row(
            Kind.AWAITING_MERGE,
            task,
            clock,
            source,
            text,
            Action.MERGE,
            [merge_of_approved(task, clock)],
            commit=task.commit,
            has_proof=True if task.review_domains else None,
        )


WAIT = WaitKind(Kind.AWAITING_MERGE, has_begun, _rows)
