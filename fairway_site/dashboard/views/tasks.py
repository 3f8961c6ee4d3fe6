"""`/tasks/`: a table to search, filter and sort."""

from typing import Any

from django.db.models import F
from django.db.models.functions import Lower
from django.http import HttpRequest

from fairway_site.dashboard.filters import RELATIONS, filtered_tasks, related_to, task_selects
from fairway_site.dashboard.page import PAGE_SIZE, Context, page, paged
from tasks.models import Task
from tasks.records.backlog import FACETS, QUEUE_ORDER, search, task_rows, tasks_matching
from tasks.workspace.current import current_config

# Each column, and what it sorts by.
COLUMNS = {
    "id": "key",
    "title": "title",
    "status": "status",
    "priority": "priority",
    "role": "role",
    "owner": "owner",
    "updated": "updated_at",
}


@page("tasks.html")
def tasks(request: HttpRequest) -> Context:
    query, sort = request.GET.get("q", "").strip(), request.GET.get("sort", "")
    # Whoever searches does not know where the task is, so finished ones count too.
    status = request.GET.get("status", "").lower() or ("all" if query else "open")
    chosen = filtered_tasks(request, [] if status == "open" else status.split(","))
    if query and not sort:
        best = search(query, within=chosen, limit=PAGE_SIZE)
        shown = paged(request, range(best.total))
        if shown.has_previous():
            best = search(query, within=chosen, limit=PAGE_SIZE, offset=shown[0])
        rows = best.items
    else:
        found = tasks_matching(chosen, query) if query else chosen
        shown = paged(request, found.order_by(*_order(sort)))
        rows = task_rows(shown.object_list)  # type: ignore[arg-type]
    everywhere = filtered_tasks(request, ["all"])
    is_narrowed = status != "all" and (query or any(map(request.GET.get, [*FACETS, "tag"])))
    under_all = (
        (tasks_matching(everywhere, query) if query else everywhere).count() if is_narrowed else 0
    )
    return {
        "others": max(under_all - shown.paginator.count, 0),
        "related": [(RELATIONS[name], ids) for name, ids in related_to(request).items()],
        "rows": rows,
        "page": shown,
        "query": query,
        "selects": task_selects(request, Task.objects.all()),
        "statuses": ["open", *current_config().states.allowed, "all"],
        "chosen_status": status,
        "columns": [_heading(column, sort) for column in COLUMNS],
        "store_is_empty": not rows and not Task.objects.exists(),
    }


def _order(sort: str) -> tuple[Any, ...]:
    if field := COLUMNS.get(sort.removeprefix("-")):
        value = Lower(field) if field in ("title", "role", "owner") else F(field)
        return (value.desc() if sort.startswith("-") else value.asc(), "key")
    return QUEUE_ORDER


def _heading(column: str, sort: str) -> Context:
    """The first click sorts the way that people want most: times from the newest."""
    first, second = (f"-{column}", column) if column == "updated" else (column, f"-{column}")
    direction = {column: "ascending", f"-{column}": "descending"}.get(sort)
    return {"name": column, "direction": direction, "next": second if sort == first else first}
