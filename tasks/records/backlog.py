"""Finding and listing tasks."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any, Protocol

from django.db import DEFAULT_DB_ALIAS
from django.db.models import BooleanField, F, Q, QuerySet, Value
from django.db.models.expressions import RawSQL
from django.db.models.functions import Coalesce, Lower
from django.db.models.lookups import In

from tasks.backlog.structs import HistoryRow, TaskRow, TreeRow
from tasks.config import Config
from tasks.errors import Refusal, suggest
from tasks.models import Dependency, FieldChange, StatusChange, Tag, Task
from tasks.names import check_name, sort_key
from tasks.store.connection import among, snapshot
from tasks.store.prepared import prepared, prepared_rows
from tasks.structs import DEFAULT_LIMIT, Listing, listing, rows, structs_of
from tasks.workspace import current_config

QUEUE_ORDER = ("priority", F("sequence").asc(nulls_last=True), "key")
# For unfinished tasks. To order by the bare column, SQLite would walk its index of every task.
ID_ORDER = Coalesce("key", "key")
_LINKS = ("dependencies", "tags")
_COLUMNS = [name for name in TaskRow.__struct_fields__ if name not in _LINKS]
_FIELDS = [field.attname for field in Task._meta.concrete_fields]

_by_id = prepared(lambda ids: Task.objects.filter(id__in=ids).values_list(*_FIELDS))
_dependencies = prepared(
    lambda ids: (
        Dependency.objects.filter(task__in=ids).order_by("id").values_list("task", "depends_on")
    )
)
_tags = prepared(
    lambda ids: Tag.objects.filter(task__in=ids).order_by("id").values_list("task", "name")
)
_edits = prepared_rows(HistoryRow, lambda ids: FieldChange.objects.filter(task__in=ids))
status_changes = prepared_rows(
    HistoryRow,
    lambda ids: StatusChange.objects.filter(task__in=ids).annotate(field=Value("status")),
)


class Closable(Protocol):
    status: str
    closed_at: datetime | None


def get_task(task_id: str) -> Task:
    """The task with this id, in any letter case."""
    name = check_name(task_id, "task id")
    if as_spelled := _by_id([name]):  # That is the usual case, and the quicker query.
        return Task.from_db(DEFAULT_DB_ALIAS, _FIELDS, as_spelled[0])
    try:
        return Task.objects.get(key=sort_key(name))
    except Task.DoesNotExist:
        raise Refusal(
            "task_not_found", f"There is no task {task_id}.", suggest("list", status="all")
        ) from None


def is_open() -> Q:
    # `closed_at` is what the index holds. The status counts too, for a state newly made terminal.
    return Q(closed_at=None) & ~Q(status__in=current_config().states.terminal)


def has_event(kinds: Collection[str]) -> RawSQL:
    """Whether the outer task has an event of one of these kinds.

    Django's `Exists` is slow to build, and PostgreSQL may answer any `EXISTS` by reading every
    event of every task.
    """
    marks = ", ".join(["%s"] * len(kinds))
    found = f"SELECT 1 FROM tasks_event WHERE task_id = tasks_task.id AND kind IN ({marks})"
    return RawSQL(f"({found} LIMIT 1) IS NOT NULL", list(kinds), BooleanField())


def unfinished() -> QuerySet[Task]:
    return Task.objects.filter(is_open())


def is_finished(task: Task | Closable, config: Config | None = None) -> bool:
    """Give the config when asking of many tasks, to save looking at its file for each."""
    return task.closed_at is not None or task.status in (config or current_config()).states.terminal


def only(task_id: str) -> QuerySet[Task]:
    """One task as a queryset, for the selectors that work on any set of tasks."""
    return Task.objects.filter(id=get_task(task_id).id)


def in_scope(task_id: str = "") -> QuerySet[Task]:
    """What `--task` means: that task whatever its status, or else all unfinished ones."""
    return only(task_id) if task_id else unfinished()


def check_status(status: str) -> str:
    allowed = current_config().states.allowed
    for spelled in (status.lower(), status.lower().replace("-", "_").replace(" ", "_")):
        if spelled in allowed:
            return spelled
    raise Refusal("unknown_status", f"{status!r} is not a state. Use {', '.join(allowed)}.")


def task_rows(tasks: QuerySet[Task]) -> list[TaskRow]:
    """The structs of `tasks`, in its order and in three queries."""
    return _with_links(tasks.values_list(*_COLUMNS))


def task_row(task: Task) -> TaskRow:
    return _with_links([[task.serializable_value(name) for name in _COLUMNS]])[0]


def value_of(task: Task, name: str) -> Any:
    """One field of its row. Only its dependencies and its tags take queries."""
    return getattr(task_row(task), name) if name in _LINKS else task.serializable_value(name)


def _with_links(records: Iterable[Sequence[Any]]) -> list[TaskRow]:
    at = TaskRow.__struct_fields__.index("dependencies")
    unlinked: Iterable[Sequence[Any]] = ((*row[:at], [], [], *row[at:]) for row in records)
    found = {task.id: task for task in structs_of(TaskRow, unlinked)}
    for task_id, depends_on in _dependencies(found):
        found[task_id].dependencies.append(depends_on)
    for task_id, tag in _tags(found):
        found[task_id].tags.append(tag)
    return list(found.values())


@snapshot()
def task_listing(tasks: QuerySet[Task], limit: int) -> Listing[TaskRow]:
    found = task_rows(tasks.order_by(*QUEUE_ORDER)[: limit or None])
    return listing(found, total=tasks.count() if len(found) == limit else None)


def is_role(field: str, role: str) -> Q:
    """That a column holds this role, in any letter case or by an alias."""
    config = current_config()
    names = {config.canonical(check_name(role, field)), *config.review_domain_aliases}
    return Q(In(Lower(field), sorted(name for name in names if config.same(name, role))))


def filter_tasks(
    *,
    status: Sequence[str] = (),
    role: str = "",
    owner: str = "",
    tags: Sequence[str] = (),
    kind: str = "",
    track: str = "",
) -> QuerySet[Task]:
    """Unfinished tasks, unless `status` names some states or `all`. Every tag must be there."""
    if not status:
        tasks = unfinished()
    elif "all" in map(str.lower, status):
        tasks = Task.objects.all()
    else:
        tasks = Task.objects.filter(status__in=[check_status(one) for one in status])
    for field, value in {"role": role, "owner": owner}.items():
        if value:
            tasks = tasks.filter(is_role(field, value))
    for field, value in {"kind": kind, "track": track}.items():
        if value:
            tasks = tasks.filter(Q((f"{field}__iexact", check_name(value, field))))
    for tag in tags:
        tasks = tasks.filter(id__in=Tag.objects.filter(name__iexact=tag).values("task"))
    return tasks


@snapshot()
def tree(task_id: str = "", *, limit: int = DEFAULT_LIMIT) -> Listing[TreeRow]:
    """A task and all below it, or the whole hierarchy, with each parent before its children."""
    roots = only(task_id) if task_id else Task.objects.filter(parent=None)
    children = defaultdict(list)
    level, depth = roots, 0
    top = found = rows(TreeRow, level.annotate(depth=Value(0)).order_by(*QUEUE_ORDER))
    while found:
        depth += 1
        level = Task.objects.filter(parent__in=among(row.id for row in found))
        found = rows(TreeRow, level.annotate(depth=Value(depth)).order_by(*QUEUE_ORDER))
        for row in found:
            children[row.parent].append(row)
    ordered, stack = [], top[::-1]
    while stack:
        ordered.append(stack.pop())
        stack += reversed(children[ordered[-1].id])
    return listing(ordered, limit)


def history(task: Task, moves: list[HistoryRow]) -> list[HistoryRow]:
    """Return the task's edits and its changes of status (`moves`), oldest first."""
    return sorted(moves + _edits([task.id]), key=lambda row: row.id)
