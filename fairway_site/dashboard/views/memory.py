"""`/memory/`: each track's memory, findings and history."""

from django.http import HttpRequest

from fairway_site.dashboard.page import Context, page, paged
from tasks.core import times
from tasks.core.suggestions import Placeholder
from tasks.models import Event
from tasks.records.memory import MemoryRow, overviews, start_command

TRACKS_PER_PAGE = 10
SOURCES = 50


@page("memory.html")
def memory(request: HttpRequest) -> Context:
    chosen, tracks = request.GET.get("track", ""), overviews(times.now())
    wanted = [track for track in tracks if chosen.lower() in ("", track.memory.id.lower())]
    shown = paged(request, sorted(wanted, key=lambda track: not track.findings), TRACKS_PER_PAGE)
    cited = Event.objects.filter(
        id__in=[id_ for track in shown for _, id_ in _sources(track.memory)]
    )
    task_of = dict(cited.values_list("id", "task"))
    return {
        "page": shown,
        "tracks": [
            (track, [(kind, id_, task_of.get(id_)) for kind, id_ in _sources(track.memory)])
            for track in shown
        ],
        "chosen": chosen,
        "start_command": start_command(Placeholder.NAME),
    }


def _sources(memory: MemoryRow) -> list[tuple[str, int]]:
    named = (fact.partition(":") for fact in memory.source_facts[-SOURCES:])
    return [(kind, int(id_)) for kind, _, id_ in named]
