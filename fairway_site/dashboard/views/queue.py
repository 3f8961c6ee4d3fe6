"""`/queue/`: the approved tasks, and the panel that asks git how each stands."""

from django.http import HttpRequest

from fairway_site.dashboard.graph.pictures import stack_drawing
from fairway_site.dashboard.page import Context, asks_git, page, paged
from tasks.core.git_process import GitError
from tasks.models.landing import Queued
from tasks.verdict.queue import QueueItem, approved_tasks, queue
from tasks.workspace.current import current_config


@page("queue.html")
def queue_page(request: HttpRequest) -> Context:
    items = [
        QueueItem(task.id, task.title, task.commit, Queued.UNTESTED) for task in approved_tasks()
    ]
    return {"page": paged(request, items)}


@asks_git
@page("queue_states.html")
def states(request: HttpRequest) -> Context:
    try:
        found = queue()
    except GitError as error:
        return {"page": [], "git_error": error}
    return {
        "page": paged(request, found.items),
        "queue": found,
        "stack": stack_drawing(found),
        "has_diff": current_config().dashboard.show_diffs,
    }
