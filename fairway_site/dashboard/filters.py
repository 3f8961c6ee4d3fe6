"""Filters, which live in the URL."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.http import HttpRequest

from tasks.models import Dependency, Task
from tasks.records.backlog import FACETS, facets, filter_tasks

MOST_OPTIONS = 100
NO_ROLE = "-"  # It is no name, so no role can have it.
# Each of these filters takes tasks' ids.
RELATIONS = {"parent": "Children of", "needs": "Waiting for", "needed_by": "Needed by"}


class Select(NamedTuple):
    name: str
    chosen: str
    options: list[str]


def select(request: HttpRequest, name: str, values: Iterable[str]) -> Select:
    """The chosen value is always on offer, so that the form says what the page shows."""
    chosen = request.GET.get(name, "")
    offered = sorted(set(values), key=str.casefold)[:MOST_OPTIONS]
    return Select(name, chosen, sorted({*offered, chosen} - {""}, key=str.casefold))


def task_selects(request: HttpRequest, among: QuerySet[Task]) -> list[Select]:
    selects = [select(request, name, values) for name, values in facets(among).items()]
    return [select for select in selects if select.options]


def filtered_tasks(request: HttpRequest, status: list[str]) -> QuerySet[Task]:
    chosen = {name: request.GET.get(name, "") for name in FACETS}
    has_no_role = chosen["role"] == NO_ROLE
    if has_no_role:
        del chosen["role"]
    tasks = filter_tasks(status=status, tags=list(filter(None, [request.GET.get("tag")])), **chosen)
    for name, ids in related_to(request).items():
        tasks = tasks.filter(id__in=_related(name, ids))
    return tasks.filter(role="") if has_no_role else tasks


def related_to(request: HttpRequest) -> dict[str, list[str]]:
    given = {name: request.GET.get(name, "") for name in RELATIONS}
    return {name: ids.split(",")[:MOST_OPTIONS] for name, ids in given.items() if ids}


def _related(name: str, ids: list[str]) -> QuerySet[Any, Any]:
    if name == "parent":
        return Task.objects.filter(parent__in=ids).values("id")
    if name == "needs":
        return Dependency.objects.filter(depends_on__in=ids).values("task")
    return Dependency.objects.filter(task__in=ids).values("depends_on")
