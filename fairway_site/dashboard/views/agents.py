"""`/agents/`: who is working, who waits for a person, and who has gone."""

from django.http import HttpRequest

from fairway_site.dashboard.page import Context, page, paged
from tasks.models.agents import Activity
from tasks.records.sessions import roster


@page("agents.html")
def agents(request: HttpRequest) -> Context:
    everyone = roster()
    return {
        "page": paged(request, everyone),
        "waiting": sum(agent.state == Activity.WAITING for agent in everyone),
    }
