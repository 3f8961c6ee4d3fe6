"""The dashboard's pages. `/events` and `/static/` are served beside Django, not through it."""

from django.urls import path

from fairway_site.dashboard.page import not_found
from fairway_site.dashboard.views import (
    agents,
    board,
    catch_up,
    context,
    diff,
    diff_file,
    health,
    memory,
    notifications,
    overview,
    plans,
    queue,
    queue_diff,
    recipes,
    reports,
    review_waits,
    task,
    tasks,
)

urlpatterns = [
    path("", overview.overview, name="overview"),
    path("catch-up/", catch_up.catch_up_page, name="catch-up"),
    path("catch-up/upstream/", catch_up.upstream),
    path("agents/", agents.agents, name="agents"),
    path("review-waits/", review_waits.review_waits, name="review-waits"),
    path("notifications/", notifications.notifications, name="notifications"),
    path("tasks/", tasks.tasks, name="tasks"),
    path("tasks/<task_id>/", task.task),
    path("tasks/<task_id>/gates/", task.gates),
    path("tasks/<task_id>/changes/", task.changes),
    path("tasks/<task_id>/plan/", plans.parent),
    path("tasks/<task_id>/diff/", diff.diff),
    path("tasks/<task_id>/diff/news/", diff.news),
    path("tasks/<task_id>/diff/file/", diff_file.file),
    path("tracks/", plans.tracks_page, name="tracks"),
    path("tracks/<name>/", plans.track),
    path("board/", board.board, name="board"),
    path("queue/", queue.queue_page, name="queue"),
    path("queue/states/", queue.states),
    path("queue/diff/", queue_diff.diff),
    path("queue/diff/news/", queue_diff.news),
    path("queue/diff/file/", queue_diff.file),
    path("reports/", reports.reports, name="reports"),
    path("reports/<name>.csv", reports.download),
    path("context/", context.context, name="context"),
    path("context/freshness/", context.freshness),
    path("context/conflicts/", context.conflicts),
    path("context/now/", context.rendered_now),
    path("context/stack/", context.stack),
    path("context/pack.md", context.download),
    path("memory/", memory.memory, name="memory"),
    path("recipes/", recipes.recipes, name="recipes"),
    path("healthz", health.health),
]

handler404 = not_found
