"""The list of tracks, and the plan of a track, of a parent or of all: a graph, and a table."""

from django.db.models import QuerySet
from django.http import HttpRequest

from fairway_site.dashboard.graph.pictures import plan_picture
from fairway_site.dashboard.page import Context, page, paged
from fairway_site.dashboard.views.task import named_task
from notifications.reports.progress import (
    PlannedTask,
    Progress,
    Standing,
    plans,
    progress_of,
    tracks,
)
from tasks.core.errors import Refusal, suggest
from tasks.core.names import is_name
from tasks.models import Task
from tasks.records.backlog import tasks_below, tasks_in
from tasks.records.memory import memory_of, spelling_of


@page("tracks.html")
def tracks_page(request: HttpRequest) -> Context:
    if found := tracks():
        return {"page": paged(request, found)}
    return {"page": paged(request, list(plans())), "are_plans": True}


@page("track.html")
def track(request: HttpRequest, name: str) -> Context:
    if is_name(name) and (spelled := spelling_of(name)):
        own = {"name": spelled, "memory": memory_of(name)}
        return own | _plan(request, tasks_in(name), f"/tracks/{spelled}/")
    raise Refusal("track_not_found", "No task is in that track.", suggest("list", status="all"))


@page("task_plan.html")
def parent(request: HttpRequest, task_id: str) -> Context:
    task = named_task(task_id)
    return {"task": task} | _plan(request, tasks_below(task.id), f"/tasks/{task.id}/plan/")


@page("whole_plan.html")
def whole_plan(request: HttpRequest) -> Context:
    return {"section": "tracks"} | _plan(request, Task.objects.all(), "/plan/")


def _plan(request: HttpRequest, tasks: QuerySet[Task], address: str) -> Context:
    progress = progress_of(tasks)
    picture = plan_picture(progress, address)
    heading, rows = _rows_asked_for(request, progress, picture.folds)
    return {
        "progress": progress,
        "plan": picture,
        "plan_address": address,
        "page": paged(request, rows),
        "narrowed_to": heading,
    }


def _rows_asked_for(
    request: HttpRequest, progress: Progress, folds: dict[str, list[str]]
) -> tuple[str, list[PlannedTask]]:
    """Return the tasks that `state`, `fold` or `chain` narrow the table to, under a heading."""
    if (state := request.GET.get("state")) in Standing.values:
        found = [task for task in progress.tasks if task.state == state and not task.is_aside]
        return Standing(state).label, found
    if fold := request.GET.get("fold"):
        hidden = {*folds.get(fold, ())}
        return "Folded in the graph", [task for task in progress.tasks if task.id in hidden]
    if request.GET.get("chain"):
        return "The longest chain left", progress.chain
    return "", progress.tasks
