"""Finding, searching and listing tasks."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any, Protocol

from django.db import connection
from django.db.models import BooleanField, Case, CharField, F, Func, Q, QuerySet, Value, When
from django.db.models.expressions import RawSQL
from django.db.models.functions import Coalesce, Lower
from django.db.models.lookups import In
from msgspec import Struct

from tasks.core.errors import Refusal, suggest
from tasks.core.names import COORDINATOR, OPERATOR, check_name, is_name, sort_key
from tasks.core.structs import DEFAULT_LIMIT, FactRow, Listing, listing, rows, structs_of
from tasks.models import Dependency, FieldChange, StatusChange, Tag, Task
from tasks.search.words import words
from tasks.store.connection import among, engine, snapshot
from tasks.store.prepared import instances, prepared, prepared_rows
from tasks.workspace.config import Config
from tasks.workspace.current import current_config

QUEUE_ORDER = ("priority", F("sequence").asc(nulls_last=True), "key")
# For unfinished tasks. To order by the bare column, SQLite would walk its index of every task.
ID_ORDER = Coalesce("key", "key")
FACETS = ("role", "owner", "kind", "track")
QUERY_LIMIT = 500
_LINKS = ("dependencies", "tags")
_AND_BELOW = """
    WITH RECURSIVE family(id) AS (
        SELECT id FROM tasks_task WHERE {tops}
        UNION ALL
        SELECT child.id FROM family JOIN tasks_task child ON child.parent_id = family.id {children}
    )
    SELECT id FROM family
"""
# `line` is a task and its ancestors, as far as the first that names a track.
_NEAREST_TRACK = """(
    WITH RECURSIVE line(id) AS (
        SELECT %(expressions)s
        UNION ALL
        SELECT (SELECT up.parent_id FROM tasks_task up WHERE up.id = line.id AND up.track = '')
        FROM line WHERE line.id IS NOT NULL
    )
    SELECT MAX((SELECT up.track FROM tasks_task up WHERE up.id = line.id)) FROM line
)"""
_by_id = prepared(lambda ids: Task.objects.filter(id__in=ids).values_list())
_dependencies = prepared(
    lambda ids: (
        Dependency.objects.filter(task__in=ids).order_by("id").values_list("task", "depends_on")
    )
)
_tags = prepared(
    lambda ids: Tag.objects.filter(task__in=ids).order_by("id").values_list("task", "name")
)


class TaskRow(Struct):
    id: str
    title: str
    status: str
    kind: str
    priority: int
    sequence: int | None
    role: str
    owner: str
    seat: str
    parent: str | None
    notes: str
    acceptance: list[str]
    source_paths: list[str]
    target_paths: list[str]
    must_not_touch: list[str]
    review_domains: list[str]
    risk_level: str
    track: str
    lane: str
    branch: str
    commit: str
    closed_commit: str
    external_ref: str
    created_at: datetime
    updated_at: datetime
    claimed_at: datetime | None
    closed_at: datetime | None
    dependencies: list[str]
    tags: list[str]
    checks: list[str]  # its own, besides the project's
    defer_until: datetime | None
    due: datetime | None


class Card(Struct):
    id: str
    title: str
    status: str
    priority: int
    role: str
    owner: str


class TreeRow(Struct):
    id: str
    title: str
    status: str
    owner: str
    parent: str | None
    depth: int


_COLUMNS = [name for name in TaskRow.__struct_fields__ if name not in _LINKS]


class HistoryRow(FactRow):
    field: str
    old: str | int | list[str] | None
    new: str | int | list[str] | None
    reason: str


_edits = prepared_rows(HistoryRow, lambda ids: FieldChange.objects.filter(task__in=ids))
status_changes = prepared_rows(
    HistoryRow,
    lambda ids: StatusChange.objects.filter(task__in=ids).annotate(field=Value("status")),
)


class Closable(Protocol):
    status: str
    closed_at: datetime | None


def get_task(task_id: str) -> Task:
    """Return the task with this id, in any letter case."""
    name = check_name(task_id, "task id")
    if as_spelled := _by_id([name]):  # That is the usual case, and the quicker query.
        return instances(Task, as_spelled)[0]
    try:
        return Task.objects.get(key=sort_key(name))
    except Task.DoesNotExist:
        raise Refusal(
            "task_not_found", f"There is no task {task_id}.", suggest("list", status="all")
        ) from None


def lacks_a_commit() -> Q:
    # For `commit=""`, SQLite would go through all such tasks in the index of commits.
    return ~Q(commit__gt="")


def is_open() -> Q:
    # `closed_at` is what the index holds. The status counts too, for a state newly made terminal.
    return Q(closed_at=None) & ~Q(status__in=current_config().states.terminal)


def has_event(kinds: Collection[str]) -> RawSQL:
    """Select whether the outer task has an event of one of these kinds.

    Django's `Exists` is slow to build, and PostgreSQL may answer any `EXISTS` by reading every
    event of every task.
    """
    marks = ", ".join(["%s"] * len(kinds))
    found = f"SELECT 1 FROM tasks_event WHERE task_id = tasks_task.id AND kind IN ({marks})"
    return RawSQL(f"({found} LIMIT 1) IS NOT NULL", list(kinds), BooleanField())


def unfinished() -> QuerySet[Task]:
    return Task.objects.filter(is_open())


def open_at_or_after(moment: datetime | RawSQL) -> QuerySet[Task]:
    """Select the tasks that are open, or were closed since. With an OR, SQLite reads every task."""
    ids = Task.objects.values("id")
    either = ids.filter(closed_at=None).union(ids.filter(closed_at__gte=moment), all=True)
    return Task.objects.filter(id__in=either)


def is_finished(task: Task | Closable, config: Config | None = None) -> bool:
    """Return whether the task is closed. Pass `config` when asking of many tasks, to save time."""
    return task.closed_at is not None or task.status in (config or current_config()).states.terminal


def ids_of(tasks: QuerySet[Task]) -> list[str]:
    return list(tasks.values_list("id", flat=True))


def just_this_task(task_id: str) -> QuerySet[Task]:
    """Return one task as a queryset, for the selectors that work on any set of tasks."""
    return Task.objects.filter(id=get_task(task_id).id)


def in_scope(task_id: str = "") -> QuerySet[Task]:
    """Return what `--task` selects: that task whatever its status, or else all unfinished tasks."""
    return just_this_task(task_id) if task_id else unfinished()


def and_below(task_ids: RawSQL) -> RawSQL:
    """Select the ids of these tasks, and of all that are below them."""
    return RawSQL(_AND_BELOW.format(tops=f"id IN ({task_ids.sql})", children=""), task_ids.params)


def tasks_below(task_id: str) -> QuerySet[Task]:
    return Task.objects.filter(id__in=and_below(among([task_id]))).exclude(id=task_id)


def track_of(path: str = "") -> Case:
    """Select a task's track: the one that it names, or else the nearest that an ancestor names.

    `path` leads from the outer model to the task, as "task__" does.
    """
    inherits = Q((f"{path}track", ""), (f"{path}parent__isnull", False))
    nearest = Func(f"{path}parent", template=_NEAREST_TRACK, output_field=CharField())
    return Case(When(inherits, then=nearest), default=f"{path}track")


def tasks_in(*tracks: str) -> QuerySet[Task]:
    """Return the tasks whose `track_of` is one of these, in any case. It uses the tracks' index."""
    names = among(track.lower() for track in tracks)
    sql = _AND_BELOW.format(tops=f"LOWER(track) IN ({names.sql})", children="AND child.track = ''")
    return Task.objects.filter(id__in=RawSQL(sql, names.params))


def check_status(status: str) -> str:
    allowed = current_config().states.allowed
    for spelled in (status.lower(), status.lower().replace("-", "_").replace(" ", "_")):
        if spelled in allowed:
            return spelled
    raise Refusal("unknown_status", f"{status!r} is not a state. Use {', '.join(allowed)}.")


def task_rows(tasks: QuerySet[Task]) -> list[TaskRow]:
    """Return the rows of `tasks`, in the same order, in three queries."""
    return _with_links(tasks.values_list(*_COLUMNS))


def task_row(task: Task) -> TaskRow:
    return _with_links([[task.serializable_value(name) for name in _COLUMNS]])[0]


def value_of(task: Task, name: str) -> Any:
    """Return one field of the task's row. Only dependencies and tags take queries."""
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


_listed = prepared(lambda ids: Task.objects.filter(id__in=ids).values_list(*_COLUMNS))


def listing_of(task_ids: Sequence[str], limit: int, offset: int = 0) -> Listing[TaskRow]:
    """List these tasks, in the order given. Only those that are shown are loaded."""
    shown = task_ids[offset:][: limit or None]
    found = {task.id: task for task in _with_links(_listed(shown))}
    return listing([found[task_id] for task_id in shown], total=len(task_ids))


def is_role(field: str, role: str) -> Q:
    """Select the rows whose `field` holds this role, in any letter case or by an alias."""
    config = current_config()
    names = {config.canonical(check_name(role, field)), *config.review_domain_aliases}
    return Q(In(Lower(field), sorted(name for name in names if config.same(name, role))))


def is_a_person(field: str) -> Q:
    """Select the rows whose `field` holds the operator or the coordinator."""
    return is_role(field, OPERATOR) | is_role(field, COORDINATOR)


def filter_tasks(
    *,
    status: Sequence[str] = (),
    role: str = "",
    owner: str = "",
    tags: Sequence[str] = (),
    kind: str = "",
    track: str = "",
) -> QuerySet[Task]:
    """Return the tasks that pass every filter. With no `status`, only unfinished tasks do."""
    if not status:
        tasks = unfinished()
    elif "all" in map(str.lower, status):
        tasks = Task.objects.all()
    else:
        tasks = Task.objects.filter(status__in=[check_status(state) for state in status])
    for field, value in {"role": role, "owner": owner}.items():
        if value:
            tasks = tasks.filter(is_role(field, value))
    if kind:
        tasks = tasks.filter(kind__iexact=check_name(kind, "kind"))
    if track:
        tasks &= tasks_in(check_name(track, "track"))
    for tag in tags:
        tasks = tasks.filter(id__in=Tag.objects.filter(name__iexact=tag).values("task"))
    return tasks


@snapshot()
def tree(task_id: str = "", *, limit: int = DEFAULT_LIMIT) -> Listing[TreeRow]:
    """Return a task and all below it, or the whole hierarchy, each parent before its children."""
    roots = just_this_task(task_id) if task_id else Task.objects.filter(parent=None)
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


def cards(tasks: QuerySet[Task]) -> list[Card]:
    return rows(Card, tasks.order_by(*QUEUE_ORDER))


def board_cards(tasks: QuerySet[Task], *, finished_since: datetime) -> list[Card]:
    """Return the unfinished of `tasks` in the order of the queue, and then the lately finished."""
    finished = tasks.filter(closed_at__gte=finished_since).order_by("-closed_at")
    return cards(tasks & unfinished()) + rows(Card, finished)


def facets(tasks: QuerySet[Task]) -> dict[str, set[str]]:
    """Return the roles, owners, kinds, tracks and tags that these tasks have."""
    found = list(tasks.values_list(*FACETS).distinct())
    tags = Tag.objects.filter(task__in=tasks).values_list("name", flat=True).distinct()
    values = {name: {row[index] for row in found} - {""} for index, name in enumerate(FACETS)}
    return values | {"tag": set(tags)}


def tasks_matching(tasks: QuerySet[Task], query: str) -> QuerySet[Task]:
    """Return those of `tasks` that hold every word of the query, unranked."""
    if not (phrases := _phrases(query)):
        return tasks.none()
    sql, parameter = engine().search_query(phrases)
    return tasks.filter(id__in=RawSQL(f"SELECT task_id FROM ({sql}) found", [parameter]))


@snapshot()
def search(
    query: str, *, within: QuerySet[Task] | None = None, limit: int = DEFAULT_LIMIT, offset: int = 0
) -> Listing[TaskRow]:
    """Return the best matches first. A word matches its longer forms, and `a-b` is `a` then `b`."""
    ranked = _ranked_ids(query)
    if within is not None:
        allowed = set(tasks_matching(within, query).values_list("id", flat=True))
        ranked = [task_id for task_id in ranked if task_id in allowed]
    return listing_of(ranked, limit, offset)


def _ranked_ids(query: str) -> list[str]:
    if not (phrases := _phrases(query)):
        return []
    sql, parameter = engine().search_query(phrases)
    with connection.cursor() as cursor:
        cursor.execute(f"{sql} ORDER BY score DESC, id", [parameter])
        ranked = [row[0] for row in cursor.fetchall()]
    if is_name(query.strip()):
        named = Task.objects.filter(key=sort_key(query.strip())).values_list("id", flat=True)
        ranked = list(dict.fromkeys([*named, *ranked]))
    return ranked


def _phrases(query: str) -> list[list[str]]:
    if len(query) > QUERY_LIMIT:
        raise Refusal("limit_exceeded", f"A search is at most {QUERY_LIMIT} characters.")
    return [phrase for phrase in map(words, query.split()) if phrase]
