"""Parts of the plan, for pages that are about a few tasks and should not pay for the whole."""

from collections.abc import Collection

from notifications.plan.order import urgency
from notifications.plan.selectors import open_waits
from notifications.plan.structs import Concern, Kind
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.ledger import load
from notifications.waits.selectors import TaskDetail
from tasks.models import Task

# A task's detail has a list for each of these.
_IN_THE_DETAIL = (Kind.REVIEW_WAIT, Kind.COMPLETION_HANDBACK, Kind.CLOSEOUT, Kind.WAIT)


def other_waits(detail: TaskDetail, facts: TaskFacts) -> list[Concern]:
    """The task's open waits that `detail` has no list for."""
    found = open_waits([facts], Clock.read(), detail.task.id)
    return sorted((one for one in found if one.kind not in _IN_THE_DETAIL), key=urgency)


def stuck_among(task_ids: Collection[str]) -> set[str]:
    """Those of the tasks that have a failed or stale wait."""
    found = open_waits(load(Task.objects.filter(id__in=task_ids)), Clock.read())
    return {one.task_id for one in found if one.task_id and (one.failed or one.stale)}
