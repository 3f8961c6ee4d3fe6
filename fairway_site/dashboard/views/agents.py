"""`/agents/`: the crew's latest run, and who else is working, waits for a person, or has gone."""

from django.http import HttpRequest

from fairway_site.dashboard.page import PAGE_SIZE, Context, page, paged
from fairway_site.dashboard.run_chart import run_chart
from recipes.context.stack.held import with_stacks
from recipes.models.packs import SessionStack
from tasks.models import CrewRun, Task
from tasks.records.crew_runs import latest_run, members_of, steps_of, summary_of
from tasks.records.crew_timeline import results_of, timeline_of
from tasks.records.sessions import roster

LATEST_STEPS = 20


@page("agents.html")
def agents(request: HttpRequest) -> Context:
    everyone, run = roster(), latest_run()
    shown = paged(request, everyone)
    return {
        "page": shown,
        "stacks": {row.id: row for row in with_stacks([agent.session for agent in shown])},
        "waiting": sum(agent.session.state == "waiting" for agent in everyone),
        **(_crew(request, run) if run else {}),
    }


def _crew(request: HttpRequest, run: CrewRun) -> Context:
    steps = steps_of(run)
    summary, latest = summary_of(run, steps), steps[::-1][:LATEST_STEPS]
    tasks = Task.objects.filter(id__in={step.task_id for step in latest})
    prompts = SessionStack.objects.filter(session__in=[step.session for step in latest])
    zoom = request.GET.get("zoom") == "1"
    chart = run_chart(timeline_of(run, summary, steps), summary, steps, zoom=zoom)
    return {
        "prompted": set(prompts.values_list("session", flat=True)),
        "run": summary,
        "members": members_of(run, summary, steps),
        "chart": chart,
        "table": chart.latest(None if request.GET.get("all") else PAGE_SIZE),
        "zoom": zoom,
        "steps": latest,
        "results": results_of(latest),
        "titles": dict(tasks.values_list("id", "title")),
    }
