"""`/tasks/<id>/`: all that a reviewer needs to decide, and the panels that ask git."""

from typing import get_args

from django.http import HttpRequest

from fairway_site.dashboard.page import Context, asks_git, page, paged
from fairway_site.dashboard.picture import picture
from notifications.plan.glance import other_waits
from notifications.timeline import timeline
from notifications.waits.selectors import task_detail
from tasks.backlog.browsing import Card
from tasks.backlog.neighbours import children, neighbourhood
from tasks.backlog.readiness import with_obstacles
from tasks.backlog.selectors import get_task, is_finished
from tasks.config import TODO
from tasks.errors import Refusal, suggest
from tasks.gates import Step, run_gates
from tasks.lanes.scope import Verdict, scope_check
from tasks.models import Task
from tasks.models.facts import SUPERSEDE_MARKER
from tasks.names import is_name
from tasks.structs import listing, row_of
from tasks.workspace import current_config

# Older ones are in the timeline, which has pages.
LATEST = 20
FILES = 100


@page("task.html")
def task(request: HttpRequest, task_id: str) -> Context:
    task = _named(task_id)
    detail = task_detail(task.id)
    reviews = {review.id: review for review in detail.reviews}
    # A handback shows its own supersede marker.
    evidence = [row for row in detail.evidence if row.artifact_type != SUPERSEDE_MARKER]
    return _verdict(task) | {
        "task": detail.task,
        "detail": detail,
        "last_move": next((row for row in detail.history[::-1] if row.field == "status"), None),
        "reviews": [(wait, reviews.get(wait.review_id or 0)) for wait in detail.review_waits],
        "default_domain": current_config().fairway.default_review_domain,
        "evidence": listing(evidence[::-1], LATEST),
        "handbacks": listing(detail.completion_handbacks[::-1], LATEST),
        "waits": [wait for wait in detail.waits if wait.open][:LATEST],
        "other_waits": listing(other_waits(detail), LATEST),
        "boundary": {
            "Owns": task.target_paths,
            "Must not touch": task.must_not_touch,
            "Reads": task.source_paths,
        },
        "children": children(task.id),
        "picture": picture(row_of(Card, task), neighbourhood(task.id)),
        "page": paged(request, timeline(detail)),
    }


@asks_git
@page("task_gates.html")
def gates(request: HttpRequest, task_id: str) -> Context:
    return _verdict(_named(task_id), Step.MERGE_IN_GIT) | {"asked_git": True}


@asks_git
@page("task_changes.html")
def changes(request: HttpRequest, task_id: str) -> Context:
    task = _named(task_id)
    if not task.branch:
        # A check would be of this process's own folder, which says nothing about the task.
        return {"task": task}
    try:
        scope = scope_check(task)
    except Refusal as refusal:
        return {"task": task, "refusal": refusal}
    worst_first = sorted(scope.files, key=lambda file: get_args(Verdict).index(file.verdict))
    return {"task": task, "scope": scope, "files": listing(worst_first, FILES)}


def _verdict(task: Task, *more: Step) -> Context:
    finished = is_finished(task)
    found = [] if finished else run_gates(task, Step.MERGE, Step.FINISH, *more)
    # The gates before a merge and before finishing share some checks.
    checks = list({(check.name, check.detail): check for check in found}.values())
    return {
        "task": task,
        "finished": finished,
        "obstacle": _obstacle(task) if task.status == TODO else None,
        "unmet": [check for check in checks if not check.ok],
        "met": [check for check in checks if check.ok],
    }


def _obstacle(task: Task) -> str | None:
    """A task that must finish before this one can be claimed."""
    columns = ("open_dependency", "open_child")
    found = with_obstacles(Task.objects.filter(id=task.id)).values_list(*columns)
    return next(filter(None, found.get()), None)


def _named(task_id: str) -> Task:
    if not is_name(task_id):
        raise Refusal("task_not_found", "That is not a task's id.", suggest("list", status="all"))
    return get_task(task_id)
