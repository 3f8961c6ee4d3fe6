"""The merge queue left a task out, because it fails or conflicts once it is merged."""

from collections.abc import Iterator

from notifications.plan.structs import Concern, Kind
from notifications.waits.actions import Action
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds.base import WaitKind, has_begun, open_row, telling
from notifications.waits.merging import merge_state, queue_failure
from notifications.waits.structs import MessageKind
from tasks.errors import suggest
from tasks.models.proof import Merging
from tasks.names import COORDINATOR
from tasks.placeholders import Placeholder
from tasks.suggestions import Suggestion


def _rows(task: TaskFacts, clock: Clock) -> Iterator[Concern]:
    # A conflict with main has a wait of its own.
    if not (found := queue_failure(task)) or merge_state(task, Merging.CONFLICT):
        return
    owner, text = task.owner or COORDINATOR, f"The queue left it out: {found.reason}."
    again = suggest("submit", task.id, summary=Placeholder.SUMMARY, as_=task.owner)
    # It is said once for a commit, however often the queue runs.
    about = (found.commit, found.state, task.seat)
    said = telling(
        MessageKind.QUEUE_FAILED, task, owner, about, text, command=suggest("next", as_=owner)
    )
    yield open_row(
        Kind.QUEUE_FAILED,
        task,
        clock,
        found,
        text,
        Action.MEND,
        [
            Suggestion("Once that is mended and committed", again),
            Suggestion("If the change is not at fault", suggest("queue", "test")),
        ],
        says=said,
    )


WAIT = WaitKind(Kind.QUEUE_FAILED, has_begun, _rows)
