"""A track's memory is past its review date."""

from collections.abc import Iterator

from notifications.plan.structs import Concern, Kind, Stage
from notifications.waits.actions import Action
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds.base import WaitKind
from tasks.errors import suggest
from tasks.memory.selectors import review_command, stale_memories
from tasks.suggestions import Suggestion, to_look


def _rows(_tasks: list[TaskFacts], clock: Clock) -> Iterator[Concern]:
    for memory in stale_memories(clock.now):
        reviewed = Suggestion("Once it is reviewed", review_command(memory.track))
        yield Concern(
            kind=Kind.MEMORY_REVIEW,
            task_id=None,
            title=memory.title or memory.track,
            owner=memory.owner,
            track=memory.track,
            state=Stage.STALE,
            text=f"The memory of the track {memory.track} is past its review date.",
            action=Action.REVIEW_MEMORY,
            command=reviewed.command,
            commands=[reviewed, to_look(suggest("memory", "packet", track=memory.track))],
            since=memory.review_by,
            due_at=memory.review_by,
            stale=True,
        )


WAIT = WaitKind(Kind.MEMORY_REVIEW, None, survey=_rows)
