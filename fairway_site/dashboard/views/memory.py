"""`/memory/`: each track's memory, findings and history."""

from django.http import HttpRequest

from fairway_site.dashboard.page import Context, page, paged
from tasks import times
from tasks.memory.findings import overviews
from tasks.memory.selectors import start_command
from tasks.placeholders import Placeholder

TRACKS_PER_PAGE = 10


@page("memory.html")
def memory(request: HttpRequest) -> Context:
    return {
        "page": paged(request, overviews(times.now()), TRACKS_PER_PAGE),
        "start_command": start_command(Placeholder.NAME),
    }
