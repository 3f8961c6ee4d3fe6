"""The rule that lets "Nothing is waiting" be believed, worked out again from the bare rows."""

from notifications.waits.plan import coordinator_plan
from tasks.core import times
from tasks.models import Dependency, Task
from tasks.records.holders import claims_on
from tasks.records.readiness import ready_tasks


def unaccounted_for(task_ids):
    """Those that are not finished, ready, waiting for a task, deferred, at work or in the plan."""
    now = times.now()
    planned = {item.task_id for item in coordinator_plan(limit=0).items}
    ready = set(ready_tasks().values_list("id", flat=True))
    # A holder whose task is blocked or in review is not at work on it, however alive it is.
    at_work = Task.objects.exclude(status__in=["todo", "blocked", "review"])
    live = {
        claim.task_id
        for claim in claims_on(at_work.values_list("id", flat=True), now)
        if not claim.stale
    }

    def is_accounted_for(task):
        line = [task]
        while line[-1].parent:
            line.append(line[-1].parent)
        needed = Dependency.objects.filter(task__in=line, depends_on__closed_at=None)
        return (
            task.id in planned | ready | live
            or needed.exists()
            or (task.status != "blocked" and task.children.filter(closed_at=None).exists())
            or any(one.defer_until and one.defer_until > now for one in line)
            or (task.status == "todo" and any(is_stopped(one) for one in line[1:]))
        )

    def is_stopped(ancestor):
        return ancestor.status == "blocked" or (
            ancestor.status == "todo" and ancestor.id in planned
        )

    unfinished = Task.objects.filter(id__in=task_ids, closed_at=None)
    return [task.id for task in unfinished if not is_accounted_for(task)]
