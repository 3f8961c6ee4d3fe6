"""The unfinished tasks, and which of them wait behind which."""

from collections import defaultdict

from django.db.models import BooleanField, ExpressionWrapper

from notifications.waits.facts import TaskFacts
from tasks.core.graphs import reachable
from tasks.models import Dependency
from tasks.records.backlog import ID_ORDER, unfinished
from tasks.records.readiness import is_heading
from tasks.records.relations import LinkMap, Moment, waits_for


class OpenWork:
    """It is read in two queries. `tasks` add what their recorded verdicts say they build on."""

    def __init__(self, tasks: list[TaskFacts]) -> None:
        heading = ExpressionWrapper(is_heading(), BooleanField())
        found = list(unfinished().order_by(ID_ORDER).values_list("id", "parent", "status", heading))
        # Of the tasks that are work. A heading only groups others.
        self.statuses: dict[str, str] = {row[0]: row[2] for row in found if not row[3]}
        open_links = Dependency.objects.filter(task__closed_at=None)
        dependencies = list(open_links.values_list("task", "depends_on"))
        for task in tasks:
            if task.verdict and not task.finished:
                dependencies += [(task.id, base) for base in task.verdict.builds_on]
        parents = [row[:2] for row in found if row[1]]
        links = LinkMap(parents, dependencies)
        self._next = defaultdict[str, list[str]](list)
        for task_id in {task_id for pair in (*parents, *dependencies) for task_id in pair}:
            for moment in (Moment(task_id, end=False), Moment(task_id, end=True)):
                for earlier in waits_for(moment, links.of):
                    self._next[_name(earlier)].append(_name(moment))

    def behind(self, task_id: str, *, stops_children: bool = False) -> set[str]:
        """Return the tasks that cannot be finished before this one is, however far down."""
        later = reachable([_name(Moment(task_id, end=not stops_children))], self._next)
        return (self.statuses.keys() & later) - {task_id}


def _name(moment: Moment) -> str:
    return moment.task_id if moment.end else f"start of {moment.task_id}"  # No id has a space.
