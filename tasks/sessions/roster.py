"""Each agent with the tasks that it holds, and what it is doing."""

from collections import defaultdict
from datetime import timedelta
from typing import NamedTuple

from django.db.models import Q

from tasks import times
from tasks.backlog.browsing import Card
from tasks.backlog.selectors import QUEUE_ORDER, unfinished
from tasks.models import Session
from tasks.models.agents import Activity
from tasks.sessions.links import by_holder, session_of
from tasks.sessions.selectors import SessionRow, session_rows
from tasks.structs import row_of
from tasks.workspace import current_config

GONE, UNKNOWN = "gone", "unknown"
ENDED_SHOWN_FOR = timedelta(days=1)
_ORDER = [Activity.WAITING, Activity.WORKING, Activity.IDLE, UNKNOWN, GONE]


class Agent(NamedTuple):
    session: SessionRow
    state: str  # an activity, or gone, or unknown for one that has no hooks
    tasks: list[Card]
    lane: str


def roster() -> list[Agent]:
    """Those that need a person come first."""
    lately = Q(ended_at=None) | Q(ended_at__gte=times.now() - ENDED_SHOWN_FOR)
    found = list(Session.objects.filter(lately).order_by("last_seen_at"))
    config, held, lanes = current_config(), defaultdict(list), dict[str, str]()
    holders = by_holder(config, sorted(found, key=lambda one: not one.ended_at))
    for task in (
        unfinished().exclude(seat="").order_by(*QUEUE_ORDER).defer("notes") if found else ()
    ):
        if session := session_of(config, holders, task):
            held[session.id].append(row_of(Card, task))
            lanes.setdefault(session.id, task.lane)
    agents = [
        Agent(row, _state(row), held[row.id], lanes.get(row.id) or row.lane)
        for row in reversed(session_rows(found))
    ]
    return sorted(agents, key=lambda agent: _ORDER.index(agent.state))


def _state(session: SessionRow) -> str:
    """One at a prompt is silent for good reason."""
    if session.status == "active" or session.activity == Activity.WAITING:
        return session.activity or UNKNOWN
    return GONE
