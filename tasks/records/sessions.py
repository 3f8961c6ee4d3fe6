"""Which agents are around, and the tasks that each holds."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Literal, NamedTuple, cast, get_args

from django.db.models import Q
from msgspec import Struct

from tasks.core import times
from tasks.core.errors import Refusal, suggest
from tasks.core.names import check_name
from tasks.core.structs import DEFAULT_LIMIT, Listing, listing, row_of
from tasks.models import Session, StepStart
from tasks.models.agents import Activity
from tasks.records.backlog import QUEUE_ORDER, Card, ids_of, open_at_or_after, unfinished
from tasks.records.dates import Dates
from tasks.records.holders import (
    claims_on,
    is_over,
    open_sessions,
    seats_of,
    session_of,
    sessions_by_holder,
)
from tasks.store.connection import among
from tasks.workspace.current import current_config

SessionStatus = Literal["active", "stale", "ended"]
# Those that need a person come first. `unknown` is an agent with no hooks.
AgentState = Literal["waiting", "working", "silent", "idle", "unknown", "gone"]
ENDED_SHOWN_FOR = timedelta(days=1)


class SessionRow(Struct):
    id: str
    role: str
    lane: str
    provider: str
    task_id: str | None
    status: SessionStatus
    started_at: datetime
    last_seen_at: datetime
    ended_at: datetime | None
    pane: str  # the tmux pane that it was started in
    activity: str  # working, waiting or idle, as its client's hooks last said
    activity_since: datetime | None
    state: AgentState


class Agent(NamedTuple):
    session: SessionRow
    tasks: list[Card]
    lane: str


def get_session(session_id: str) -> Session:
    if session := Session.objects.filter(id=check_name(session_id, "session id")).first():
        return session
    hint = suggest("session", "status", all=True)
    raise Refusal("session_not_found", f"There is no session {session_id}.", hint)


def session_row(session: Session) -> SessionRow:
    return session_rows([session])[0]


def session_rows(found: Sequence[Session]) -> list[SessionRow]:
    """Return the sessions' rows. A fact on a task that an open session holds is a heartbeat."""
    config, now = current_config(), times.now()
    seats = {seat for session in found if not session.ended_at for seat in seats_of(session)}
    claims = []
    if seats:
        lately = open_at_or_after(now - config.sessions.stale_after)
        claims = claims_on(ids_of(lately.filter(Q(seat__in=seats) | Q(caller__in=seats))), now)

    def facts(session: Session) -> list[datetime | None]:
        own = {} if session.ended_at else sessions_by_holder(config, [session])
        return [claim.last_fact_at for claim in claims if session_of(config, own, claim)]

    return [_session_row(session, now, facts(session)) for session in found]


def _session_row(session: Session, now: datetime, facts: list[datetime | None]) -> SessionRow:
    last_seen_at = max([Dates(now).written(session.last_seen_at), *filter(None, facts)])
    quiet = now - last_seen_at > current_config().sessions.stale_after
    status: SessionStatus = "ended" if is_over(session) else "stale" if quiet else "active"
    return SessionRow(
        id=session.id,
        role=session.role,
        lane=session.lane,
        provider=session.provider,
        task_id=session.task_id,
        status=status,
        started_at=session.started_at,
        last_seen_at=last_seen_at,
        ended_at=session.ended_at,
        pane=session.pane,
        activity=session.activity,
        activity_since=session.activity_since,
        state=_state(session, status),
    )


def _state(session: Session, status: SessionStatus) -> AgentState:
    """Return what the agent is doing. One that is idle or at a prompt sends no heartbeat."""
    if status == "ended":
        return "gone"
    if status == "active" or session.activity in (Activity.WAITING, Activity.IDLE):
        return cast("AgentState", str(session.activity) or "unknown")
    return "silent" if session.process else "gone"


def waiting_sessions() -> list[Session]:
    """Return the sessions whose agent has stopped to ask a person for permission."""
    waiting = (session for session in open_sessions() if session.activity == Activity.WAITING)
    return sorted(waiting, key=lambda session: session.id)


def sessions(*, ended: bool = False, limit: int = DEFAULT_LIMIT) -> Listing[SessionRow]:
    """List the open sessions or, with `ended`, all but those of the crew's past steps."""
    is_open = Q(id__in=among([session.id for session in open_sessions()]))
    found = Session.objects.filter(is_open | ~_is_a_step() if ended else is_open)
    shown = found.order_by("-last_seen_at", "id")[: limit or None]
    described = sorted(session_rows([*shown]), key=lambda row: row.last_seen_at, reverse=True)
    return listing(described, total=found.count())


def roster() -> list[Agent]:
    """Return each agent with its tasks. The agents that need a person come first."""
    lately = Q(ended_at=None) | Q(ended_at__gte=times.now() - ENDED_SHOWN_FOR)
    if not (found := list(Session.objects.filter(lately, ~_is_a_step()).order_by("last_seen_at"))):
        return []
    config, held, lanes = current_config(), defaultdict(list), dict[str, str]()
    found = _without_earlier_roles(found)
    holders = sessions_by_holder(config, sorted(found, key=lambda session: not is_over(session)))
    claimed = unfinished().exclude(seat="").order_by(*QUEUE_ORDER).defer("notes")
    for task in claimed:
        if session := session_of(config, holders, task):
            held[session.id].append(row_of(Card, task))
            lanes.setdefault(session.id, task.lane)
    agents = [
        Agent(row, held[row.id], lanes.get(row.id) or row.lane)
        for row in reversed(session_rows(found))
    ]
    return sorted(agents, key=lambda agent: get_args(AgentState).index(agent.session.state))


def _without_earlier_roles(found: list[Session]) -> list[Session]:
    """Leave out each ended session whose conversation went on under another role."""

    def conversation(session: Session) -> str:
        # The hooks name a session by its client, its conversation and its role.
        is_from_hooks = session.id.startswith(f"{session.provider}-")
        return session.id.removesuffix(f"-{session.role}") if is_from_hooks else session.id

    in_order = sorted(found, key=lambda session: (not session.ended_at, session.last_seen_at))
    latest = {conversation(session): session for session in in_order}
    return [s for s in found if not s.ended_at or latest[conversation(s)] is s]


def _is_a_step() -> Q:
    """Select the sessions of the crew's steps, which have lists of their own."""
    return Q(id__in=StepStart.objects.values("session"))
