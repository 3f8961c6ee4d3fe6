"""The shape of an imported plan: what a person checks before leaving it to agents.

It is worked out before anything is written, so that a dry run gives the same answer.
"""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from tasks.core import times
from tasks.importers.draft import Draft
from tasks.models import Dependency, Task
from tasks.records.backlog import unfinished
from tasks.records.readiness import ready_tasks
from tasks.records.relations import LinkMap, longest_chain
from tasks.records.stacks import met_dependencies
from tasks.store.connection import among
from tasks.workspace.config import BLOCKED, CANCELLED, TODO
from tasks.workspace.current import current_config


class Shape(Struct):
    """Each list holds ids of the source's unfinished tasks, apart from parents."""

    to_do: int
    can_start: list[str]
    longest_chain: list[str]  # the most tasks that must be done one after another
    without_paths: list[str]
    without_acceptance: list[str]
    unheld: list[str]  # in progress or in review with no holder, so that no agent is given them


class _Task(NamedTuple):
    status: str = TODO
    owner: str = ""
    parent: str | None = None
    defer_until: datetime | None = None
    target_paths: Collection[str] = ()
    acceptance: Collection[str] = ()


def shape_of(drafts: list[Draft], new: list[Draft], changed: Collection[str]) -> Shape:
    """Return the shape that the source's tasks have once the `new` and `changed` are stored."""
    written = [*new, *(draft for draft in drafts if draft.id in changed)]
    tasks, needs = _open_tasks(new, written), _dependencies(written)
    links = LinkMap(
        ((task_id, task.parent) for task_id, task in tasks.items()),
        ((task_id, other) for task_id in tasks for other in needs[task_id] if other in tasks),
    )
    parents = {draft.definition.get("parent") for draft in written}
    parents |= {*Task.objects.exclude(parent=None).values_list("parent", flat=True).distinct()}
    work = [draft.id for draft in drafts if draft.id in tasks and draft.id not in parents]

    cancelled = {*Task.objects.filter(status=CANCELLED).values_list("id", flat=True)}
    cancelled |= {draft.id for draft in new if draft.status == CANCELLED}
    in_the_way = (tasks.keys() - set(met_dependencies())) | cancelled

    def is_free(task_id: str | None) -> bool:
        if task_id is None or task_id not in tasks:
            return task_id not in cancelled
        task = tasks[task_id]
        is_deferred = task.defer_until is not None and task.defer_until > times.now()
        is_held_up = task.status == BLOCKED or is_deferred or in_the_way & {*needs[task_id]}
        return not is_held_up and is_free(task.parent)

    # The store knows of more obstacles, such as a revert, for the tasks that it already has.
    unchanged = {*work} - {draft.id for draft in written}
    ready = ready_tasks().filter(id__in=among(unchanged)).values_list("id", flat=True)
    held_up = unchanged - {*ready} if unchanged else set()
    todo = [task_id for task_id in work if tasks[task_id].status == TODO]
    started = [task_id for task_id in work if tasks[task_id].status not in (TODO, BLOCKED)]
    return Shape(
        to_do=len(work),
        can_start=[task_id for task_id in todo if task_id not in held_up and is_free(task_id)],
        longest_chain=longest_chain(work, links.of),
        without_paths=[task_id for task_id in work if not tasks[task_id].target_paths],
        without_acceptance=[task_id for task_id in work if not tasks[task_id].acceptance],
        unheld=[task_id for task_id in started if not tasks[task_id].owner],
    )


def _open_tasks(new: list[Draft], written: list[Draft]) -> dict[str, _Task]:
    """Return every task that is unfinished after the import."""
    tasks = {row[0]: _Task(*row[1:]) for row in unfinished().values_list("id", *_Task._fields)}
    terminal = current_config().states.terminal
    tasks |= {
        draft.id: _Task(draft.status, draft.owner) for draft in new if draft.status not in terminal
    }
    for draft in written:
        if draft.id in tasks:
            given = {
                name: draft.definition[name] for name in draft.definition.keys() & _Task._fields
            }
            tasks[draft.id] = tasks[draft.id]._replace(**given)
    return tasks


def _dependencies(written: list[Draft]) -> dict[str, list[str]]:
    needs = defaultdict[str, list[str]](list)
    stored = Dependency.objects.filter(task__closed_at=None).order_by("id")
    for task_id, other in stored.values_list("task", "depends_on"):
        needs[task_id].append(other)
    for draft in written:
        needs[draft.id] = draft.definition.get("dependencies", needs[draft.id])
    return needs
