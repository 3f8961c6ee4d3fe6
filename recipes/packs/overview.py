"""What the packs of several lanes all need. It is read once, and only if a pack asks for it."""

from collections import defaultdict
from functools import cached_property

from notifications.plan.order import urgency
from notifications.plan.selectors import open_waits
from notifications.plan.structs import Concern
from notifications.waits.facts import Clock
from notifications.waits.ledger import load
from tasks.lanes.conflicts import Prediction, predict
from tasks.lanes.selectors import active_lanes
from tasks.lanes.structs import LaneRow
from tasks.models import Task
from tasks.store.connection import among, last_event_id, snapshot


class Overview:
    """Of every active lane or, given a lane, of what concerns that one."""

    def __init__(self, lane: LaneRow | None = None) -> None:
        self._lane = lane
        self.seen_event = last_event_id()  # Nothing in it is older than this event.

    @cached_property
    def lanes(self) -> dict[str, LaneRow]:
        return {one.id: one for one in active_lanes()}

    @cached_property
    def prediction(self) -> Prediction:
        """Raises GitError without a repository."""
        return predict(self._lane)

    @cached_property
    def waits(self) -> defaultdict[str | None, list[Concern]]:
        """By task, its rows of the plan, most urgent first."""
        lanes = [self._lane] if self._lane else self.lanes.values()
        ids = [task.id for lane in lanes for task in lane.tasks if not task.finished]
        with snapshot():
            found = open_waits(load(Task.objects.filter(id__in=among(ids))), Clock.read())
        by_task = defaultdict[str | None, list[Concern]](list)
        for row in sorted(found, key=urgency):
            by_task[row.task_id].append(row)
        return by_task
