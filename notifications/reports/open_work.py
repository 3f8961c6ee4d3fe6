"""The unfinished tasks, and which of them wait behind which."""

from functools import cache

from django.db.models import BooleanField, ExpressionWrapper

from notifications.waits.facts import TaskFacts
from tasks.models import Dependency
from tasks.records.backlog import unfinished
from tasks.records.readiness import is_heading
from tasks.records.relations import LinkMap, Moment, waits_for


class OpenWork:
    """It is read in two queries. `tasks` add what their recorded verdicts say they build on."""

    def __init__(self, tasks: list[TaskFacts]) -> None:
        heading = ExpressionWrapper(is_heading(), BooleanField())
        found = list(unfinished().values_list("id", "parent", "status", heading))
        # Of the tasks that are work. A heading only groups others.
        self.statuses: dict[str, str] = {row[0]: row[2] for row in found if not row[3]}
        open_links = Dependency.objects.filter(task__closed_at=None)
        dependants = list(open_links.values_list("depends_on", "task"))
        for task in tasks:
            if task.verdict and not task.finished:
                dependants += [(base, task.id) for base in task.verdict.builds_on]
        # With time run backwards, starts and ends swap, and a task waits for what it holds up.
        backwards = LinkMap([row[:2] for row in found], dependants)
        self._held_up_by = cache(lambda moment: [*waits_for(moment, backwards.of)])

    def behind(self, task_id: str, *, stops_children: bool = False) -> set[str]:
        """Return the tasks that cannot be finished before this one is, however far down."""
        seen, unseen = set(), [Moment(task_id, end=stops_children)]
        while unseen:
            if (moment := unseen.pop()) not in seen:
                seen.add(moment)
                unseen += self._held_up_by(moment)
        later = {moment.task_id for moment in seen if not moment.end}
        return (self.statuses.keys() & later) - {task_id}
