"""A task's pull request was merged into the main branch, and this clone does not show it yet."""

from collections.abc import Iterator

from notifications.plan.structs import Concern, Kind
from notifications.waits.actions import Action
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds.base import WaitKind, has_begun, open_row
from notifications.waits.kinds.merge_commands import fetch_suggestion
from notifications.waits.merging import unfetched_merge
from tasks.errors import suggest
from tasks.suggestions import Suggestion


def _rows(task: TaskFacts, clock: Clock) -> Iterator[Concern]:
    if pull := unfetched_merge(task, clock):
        commands = [
            fetch_suggestion(),
            Suggestion("If that merge was undone", suggest("wait", "ack", pull.id, task=task.id)),
        ]
        text = (
            f"It was merged as {pull.merge_commit[:12]}, which {pull.base} lacks here: {pull.url}"
        )
        yield open_row(Kind.PULL_REQUEST_MERGED, task, clock, pull, text, Action.FETCH, commands)


WAIT = WaitKind(Kind.PULL_REQUEST_MERGED, has_begun, _rows, ends_with_ack=True)
