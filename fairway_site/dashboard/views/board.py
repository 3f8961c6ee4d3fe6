"""`/board/`: a column for each status, in one lane or in a lane for each role."""

from collections import Counter, defaultdict
from datetime import timedelta

from django.http import HttpRequest

from fairway_site.dashboard.filters import filtered_tasks, task_selects
from fairway_site.dashboard.page import Context, page, paged
from notifications.waits.plan import stuck_among
from tasks.core import times
from tasks.core.structs import listing
from tasks.models import Task
from tasks.records.backlog import Card, board_cards, tasks_matching
from tasks.workspace.current import current_config

FINISHED_DAYS = 7
CARDS_PER_COLUMN = 25
CARDS_PER_CELL = 5
LANES_PER_PAGE = 8


@page("board.html")
def board(request: HttpRequest) -> Context:
    query, by_role = request.GET.get("q", "").strip(), request.GET.get("lanes") == "role"
    tasks = filtered_tasks(request, ["all"])
    since = times.now() - timedelta(days=FINISHED_DAYS)
    cards = board_cards(tasks_matching(tasks, query) if query else tasks, finished_since=since)
    states = current_config().states
    counts = Counter(card.status for card in cards)
    # A terminal state has a column only while something is in it.
    statuses = [
        status for status in states.allowed if counts[status] or status not in states.terminal
    ]
    statuses += sorted(counts.keys() - statuses)
    lanes: defaultdict[str, defaultdict[str, list[Card]]] = defaultdict(lambda: defaultdict(list))
    for card in cards:
        lanes[card.role if by_role else ""][card.status].append(card)
    limit = CARDS_PER_CELL if by_role else CARDS_PER_COLUMN
    shown = paged(request, sorted(lanes, key=lambda role: (not role, role)), LANES_PER_PAGE)
    cells = {
        role: [(status, listing(lanes[role][status], limit)) for status in statuses]
        for role in shown
    }
    visible = [card.id for lane in cells.values() for _, cell in lane for card in cell.items]
    return {
        "columns": [(status, counts[status]) for status in statuses],
        "lanes": list(cells.items()),
        "filtered": any(
            value for name, value in request.GET.items() if name not in ("lanes", "page")
        ),
        "stuck": stuck_among(visible),
        "page": shown,
        "by_role": by_role,
        "finished_days": FINISHED_DAYS,
        "query": query,
        "selects": task_selects(request, Task.objects.exclude(closed_at__lt=since)),
    }
