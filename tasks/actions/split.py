"""Splitting a part off a task, as a new task that stands where the old one does."""

from tasks.actions.edit import Definition, checked_definition, create_task, edit, new_task_id
from tasks.core.errors import Refusal, suggest
from tasks.core.text import require
from tasks.models import Dependency, FieldChange, Task
from tasks.models.task import SPLIT_FROM, SPLIT_OFF
from tasks.records.backlog import TaskRow, get_task, is_finished, task_row, unfinished, value_of
from tasks.store.transaction import write
from tasks.work.scope import combined_boundary
from tasks.workspace.actors import Actor


def split_task(
    actor: Actor, source_id: str, definition: Definition, *, task_id: str | None = None
) -> TaskRow:
    """Add a task for a part of another's work. Whatever waits for that one waits for both."""
    require(definition.get("title", ""), "The title")
    definition = checked_definition(definition)
    with write(actor) as writer:
        source = get_task(source_id)
        _check_split(source, definition)
        half = create_task(writer, new_task_id(task_id), _with_inherited(source, definition))
        writer.append(FieldChange(task=half, field=SPLIT_FROM, new=source.id))
        writer.append(FieldChange(task=source, field=SPLIT_OFF, new=half.id))
        links = Dependency.objects.filter(depends_on=source).exclude(task=half)
        for dependant in unfinished().filter(id__in=links.values("task")).order_by("key"):
            needs = {"dependencies": [*value_of(dependant, "dependencies"), half.id]}
            edit(writer, dependant, needs, reason=f"{half.id} was split from {source.id}.")
        return task_row(half)


def _check_split(source: Task, definition: Definition) -> None:
    if is_finished(source):
        raise Refusal(
            "task_finished",
            f"{source.id} is {source.status}, so it has nothing left to split. Add a task instead.",
            suggest("add", title=definition["title"], parent=source.parent_id or ""),
        )
    if definition.get("parent"):
        message = f"A task that is split from {source.id} has the same parent, so name none."
        raise Refusal("usage", message)


def _with_inherited(source: Task, given: Definition) -> Definition:
    """Return the new task's definition. What is given adds to its demands, and drops none."""

    def joined(inherited: list[str], more: list[str] | None) -> list[str]:
        return list(dict.fromkeys([*inherited, *(more or [])]))

    boundary = combined_boundary(source)
    return {
        **given,
        "parent": source.parent_id,
        "track": given.get("track") or source.track,
        "role": given.get("role") or source.role,
        "target_paths": given.get("target_paths") or source.target_paths or boundary.owned,
        "must_not_touch": joined(boundary.must_not_touch, given.get("must_not_touch")),
        "dependencies": joined(value_of(source, "dependencies"), given.get("dependencies")),
        "checks": joined(source.checks, given.get("checks")),
        "review_domains": joined(source.review_domains, given.get("review_domains")),
    }
