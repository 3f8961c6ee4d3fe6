"""`/notifications/`: the audit of deliveries."""

from django.http import HttpRequest

from fairway_site.dashboard.filters import select
from fairway_site.dashboard.page import Context, page, paged
from notifications.waits.plan import audit_notifications
from tasks.core.names import is_name, sort_key
from tasks.models import Task

# Settled rows grow with history, and a page must not. `?task=` reaches the older ones.
FINISHED_TASKS = 50


@page("notifications.html")
def notifications(request: HttpRequest) -> Context:
    everything, typed = request.GET.get("all", "0") != "0", request.GET.get("task", "").strip()
    # The field is read as it is typed, so what names no task is looked for in ids and titles.
    named = Task.objects.filter(key=sort_key(typed)).first() if is_name(typed) else None
    task_id = named.id if named else ""
    audit = audit_notifications(
        task_id, everything=everything, last_finished=FINISHED_TASKS, limit=0
    )
    rows = [
        row
        for row in audit.items
        if task_id or typed.casefold() in f"{row.task_id or ''} {row.title}".casefold()
    ]
    kind = select(request, "kind", (row.source for row in rows))
    return {
        "page": paged(request, [row for row in rows if kind.chosen in ("", row.source)]),
        "selects": [kind],
        "query": typed,
        "everything": everything,
        "task_id": task_id,
        "finished_tasks": FINISHED_TASKS,
    }
