"""Linear or GitHub could not be read for some time."""

from collections.abc import Iterator

from notifications.plan.structs import Concern, Kind, Stage
from notifications.waits.actions import Action
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds.base import WaitKind
from tasks.errors import suggest
from tasks.names import COORDINATOR
from tasks.suggestions import Suggestion, to_look
from tasks.trackers.selectors import configured_services, standing_failure


def _rows(_tasks: list[TaskFacts], clock: Clock) -> Iterator[Concern]:
    for service in configured_services():
        if state := standing_failure(service):
            again = Suggestion("Once that is mended", suggest("sync"))
            is_stale = clock.is_past(clock.due(state.created_at))
            yield Concern(
                kind=Kind.TRACKER_FAILED,
                task_id=None,
                title=service.label,
                source_id=state.id,
                owner=COORDINATOR,
                state=Stage.STALE if is_stale else Stage.WAITING,
                text=state.failure,
                action=Action.MEND_TRACKER,
                command=again.command,
                commands=[again, to_look(suggest("doctor"))],
                since=state.created_at,
                due_at=clock.due(state.created_at),
                stale=is_stale,
            )


WAIT = WaitKind(Kind.TRACKER_FAILED, None, survey=_rows)
