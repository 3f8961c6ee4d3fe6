"""`/notifications/`: the audit of deliveries."""

import re

from django.http import HttpRequest

from fairway_site.dashboard.filters import select
from fairway_site.dashboard.page import Context, page, paged
from notifications.waits.audit import Trouble, audit_notifications
from notifications.waits.structs import Kind
from tasks.core.names import is_name, sort_key
from tasks.models import Task
from tasks.records.backlog import tree

# Settled rows grow with history, and a page must not. `?task=` reaches the older ones.
FINISHED_TASKS = 50


@page("notifications.html")
def notifications(request: HttpRequest) -> Context:
    only, typed = _trouble(request), request.GET.get("task", "").strip()
    everything = not only and request.GET.get("all", "0") != "0"
    family = _family(typed)
    audit = audit_notifications(
        everything=everything, only=only, last_finished=FINISHED_TASKS, also=family, limit=0
    )
    # The field is read as it is typed, so it matches any part. But the task T-1 is no part of T-12.
    part = re.compile(re.escape(typed) + (r"(?!\d)" if family else ""), re.IGNORECASE)
    rows = [
        row
        for row in audit.items
        if row.delivery and (row.task_id in family or part.search(f"{row.task_id} {row.title}"))
    ]
    kinds = {row.source for row in rows} - {Kind.FAILED_DELIVERY}
    kind = select(request, "kind", kinds)
    wanted = [row for row in rows if kind.chosen in ("", Kind.FAILED_DELIVERY, row.source)]
    return {
        "page": paged(request, wanted),
        "selects": [kind],
        "query": typed,
        "everything": everything,
        "only": only,
        "finished_tasks": FINISHED_TASKS,
    }


def _trouble(request: HttpRequest) -> Trouble | None:
    """Return what `?only=` names. A failure of any kind of wait is a failed delivery."""
    if request.GET.get("kind") == Kind.FAILED_DELIVERY:
        return Trouble.FAILED
    return next((trouble for trouble in Trouble if trouble == request.GET.get("only")), None)


def _family(typed: str) -> set[str]:
    """Return the task that has this id, and those below it."""
    named = Task.objects.filter(key=sort_key(typed)).first() if is_name(typed) else None
    return {row.id for row in tree(named.id, limit=0).items} if named else set()
