"""Adding tasks and changing their definitions."""

import re
from collections.abc import Collection
from datetime import datetime
from typing import Any, TypedDict, cast

from msgspec import to_builtins

from tasks.actions.guards import guard_dependencies, guard_edit, hiding_fields
from tasks.actions.lanes import join_lane, rebind_lane
from tasks.core.errors import Refusal, suggest, warn
from tasks.core.names import check_name, natural_prefix, sort_key
from tasks.core.privacy import mask
from tasks.core.suggestions import Placeholder
from tasks.core.text import cleaned, require
from tasks.git import check_ref, commit_name
from tasks.models import Dependency, FieldChange, StatusChange, Tag, Task
from tasks.models.task import APPEND_NOTES, LOWEST_PRIORITY
from tasks.records.backlog import TaskRow, get_task, is_finished, task_row, value_of
from tasks.records.relations import check_shape
from tasks.records.reviews import awaited_domains, was_review_asked
from tasks.store.transaction import Writer, write
from tasks.workspace.actors import Actor, role_name
from tasks.workspace.current import current_config

TITLE_LIMIT = 500
TAG_LIMIT = 100
SEQUENCE_LIMIT = 2**31 - 1


class Definition(TypedDict, total=False):
    """The fields that define a task."""

    title: str
    kind: str
    priority: int
    sequence: int | None
    role: str
    parent: str | None
    dependencies: list[str]
    notes: str
    acceptance: list[str]
    source_paths: list[str]
    target_paths: list[str]
    must_not_touch: list[str]
    review_domains: list[str]
    risk_level: str
    tags: list[str]
    track: str
    lane: str
    branch: str
    commit: str
    external_ref: str
    checks: list[str]
    defer_until: datetime | None
    due: datetime | None


def add_task(actor: Actor, definition: Definition, *, task_id: str | None = None) -> TaskRow:
    require(definition.get("title", ""), "The title")
    definition = checked_definition(definition)
    with write(actor) as writer:
        return task_row(create_task(writer, new_task_id(task_id), definition))


def create_task(writer: Writer, task_id: str, definition: Definition) -> Task:
    if taken := Task.objects.filter(key=sort_key(task_id)).first():
        message = f"There is already a task {taken.id}."
        raise Refusal("task_exists", message, suggest("show", taken.id))
    task = Task(id=task_id, key=sort_key(task_id), created_at=writer.now)
    _save(writer, task, _resolved(writer, task, definition))
    writer.append(StatusChange(task=task, new=task.status))
    return task


def update_task(
    actor: Actor,
    task_id: str,
    definition: Definition,
    *,
    append_notes: str = "",
    reason: str = "",
    added: Definition | None = None,
    removed: Definition | None = None,
) -> TaskRow:
    """Change a task's definition.

    `added` and `removed` change a list as it is at the write, which keeps others' changes.
    """
    definition, added = checked_definition(definition), checked_definition(added or {})
    hiding = hiding_fields(actor, get_task(task_id), definition)
    with write(actor) as writer:
        task = get_task(task_id)
        definition = _with_list_changes(task, definition, added, removed or {})
        guard_edit(actor, task, definition, hiding)
        if "review_domains" in definition and not reason.strip():
            _refuse_dropped_waits(task, definition["review_domains"])
        values = _resolved(writer, task, definition)
        if "dependencies" in values:
            guard_dependencies(actor, task, values["dependencies"])
        edit(writer, task, values, reason=reason, hiding=hiding)
        if append_notes:
            # History keeps only the addition, so that a long log is not stored again and again.
            note = writer.append(
                FieldChange(task=task, field=APPEND_NOTES, new=append_notes, reason=reason)
            )
            _save(writer, task, {"notes": "\n\n".join(filter(None, [task.notes, note.new]))})
        return task_row(task)


def edit(
    writer: Writer,
    task: Task,
    values: dict[str, Any],
    *,
    reason: str = "",
    hiding: Collection[str] = (),
) -> None:
    """Set the fields that differ, and keep each old value in the history.

    `hiding` names those whose new value leaves some of a holder's commits out of the verdict.
    """
    before = {name: value_of(task, name) for name in values}
    changed = {name: value for name, value in values.items() if value != before[name]}
    for name, value in changed.items():
        old, new = to_builtins(before[name]), to_builtins(value)
        change = FieldChange(task=task, field=name, old=old, new=new, reason=reason)
        change.hides_commits = name in hiding
        writer.append(change)
    if "commit" in changed:
        task.fork = ""
    if changed:
        _save(writer, task, changed)


def new_task_id(given: str | None) -> str:
    """Return the id that was given, if it is valid, or with none the next one."""
    return check_name(next_task_id() if given is None else given, "task id")


def next_task_id() -> str:
    prefix = current_config().fairway.task_id_prefix + "-"
    start = natural_prefix(prefix)
    numbered = Task.objects.filter(key__gt=start + b"0", key__lt=start + b"1").order_by("-key")
    highest = numbered.values_list("id", flat=True).first() or f"{prefix}0"
    return f"{prefix}{int(re.findall('[0-9]+', highest[len(prefix) :])[0]) + 1}"


def checked_definition(definition: Definition) -> Definition:
    """Return the definition as it is stored. It may ask git, so call it before the write."""
    return cast(
        Definition, {name: _checked_value(name, value) for name, value in definition.items()}
    )


def _checked_value(field: str, value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(dict.fromkeys(_checked_value(field, item) for item in value if item.strip()))
    match field:
        case "title" if len(value) > TITLE_LIMIT:
            raise Refusal(
                "limit_exceeded",
                f"The title is over the limit of {TITLE_LIMIT} characters. Use --notes for more.",
            )
        case "title":
            require(value, "The title")
        case "tags" if len(value) > TAG_LIMIT:
            raise Refusal("limit_exceeded", f"A tag is over the limit of {TAG_LIMIT} characters.")
        case "priority" if not 0 <= value <= LOWEST_PRIORITY:
            raise Refusal("invalid_priority", f"Priority is 0 (highest) to {LOWEST_PRIORITY}.")
        case "sequence" if abs(value or 0) > SEQUENCE_LIMIT:
            raise Refusal("limit_exceeded", f"A sequence is at most {SEQUENCE_LIMIT}.")
        case "kind":
            return check_name(value, field)
        case "risk_level" | "track" | "lane" if value:
            return check_name(value, field.replace("_", " "))
        case "role" if value:
            return role_name(value)
        case "review_domains":
            return role_name(value, "review domain")
        case "branch":
            check_ref(value, "branch")
        case "checks" if mask(value) != value:
            raise Refusal("private_content", "A check holds a credential. Have it read a variable.")
        case "commit":
            value = commit_name(value)
    return cleaned(value, field)


def _with_list_changes(task: Task, values: Any, added: Any, removed: Any) -> Definition:
    definition = dict(values)
    for name in {*added, *removed}:
        gone = {item.lower() for item in removed.get(name, [])}
        items = [*definition.get(name, value_of(task, name)), *added.get(name, [])]
        if missing := gone - {item.lower() for item in items}:
            warn(f"{min(missing)} was not among the {name} of {task.id}.")
        definition[name] = [item for item in dict.fromkeys(items) if item.lower() not in gone]
    return cast(Definition, definition)


def _resolved(writer: Writer, task: Task, definition: Definition) -> dict[str, Any]:
    """Return the definition with the tasks and the lane that it names, as the store spells them."""

    def other(task_id: str) -> str:
        if task_id.lower() == task.id.lower():
            raise Refusal("dependency_loop", f"{task.id} cannot wait on itself.")
        return get_task(task_id).id

    values: dict[str, Any] = dict(definition)
    if "parent" in values:
        values["parent"] = other(values["parent"]) if values["parent"] else None
    if "dependencies" in values:
        values["dependencies"] = list(dict.fromkeys(map(other, values["dependencies"])))
    if lane := values.get("lane"):
        values["lane"] = join_lane(writer, lane, values.get("branch", task.branch))
    elif "lane" not in values and task.lane and values.get("branch", "") not in ("", task.branch):
        values["lane"] = rebind_lane(writer, task, values["branch"])
    return values


def _save(writer: Writer, task: Task, values: dict[str, Any]) -> None:
    # Nothing can wait for a task that is new and has no parent.
    may_loop = values.get("parent") or (values.get("dependencies") and not task._state.adding)
    for name in values.keys() - {"dependencies", "tags"}:
        setattr(task, "parent_id" if name == "parent" else name, values[name])
    sets_a_date = "due" in values or "defer_until" in values
    if sets_a_date and task.due and task.defer_until and task.due < task.defer_until:
        warn(f"{task.id} is due before its deferral ends, so it will be overdue and not ready.")
    task.updated_at = writer.now
    writer.save(task)
    if "dependencies" in values:
        Dependency.objects.filter(task=task).delete()
        Dependency.objects.bulk_create(
            Dependency(task=task, depends_on_id=other) for other in values["dependencies"]
        )
    if "tags" in values:
        Tag.objects.filter(task=task).delete()
        Tag.objects.bulk_create(Tag(task=task, name=name) for name in values["tags"])
    if may_loop:
        check_shape(task.id)


def _refuse_dropped_waits(task: Task, domains: list[str]) -> None:
    config = current_config()
    kept = set(map(config.canonical, domains))
    awaited = awaited_domains(task) if was_review_asked(task) and not is_finished(task) else []
    dropped = [domain for domain in awaited if config.canonical(domain) not in kept]
    if dropped:
        raise Refusal(
            "reason_required",
            f"{task.id} still waits for a review by {', '.join(dropped)}. "
            "Dropping that domain needs --reason.",
            suggest(
                "update", task.id, "--review-domains", ",".join(domains), reason=Placeholder.WHY
            ),
        )
