"""Which agents are around."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from tasks import times
from tasks.errors import Refusal, suggest
from tasks.facts.dating import Dates
from tasks.models import Session
from tasks.names import check_name
from tasks.structs import DEFAULT_LIMIT, Listing, listing
from tasks.workspace import current_config

SessionStatus = Literal["active", "stale", "ended"]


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


def get_session(session_id: str) -> Session:
    if session := Session.objects.filter(id=check_name(session_id, "session id")).first():
        return session
    hint = suggest("session", "status", all=True)
    raise Refusal("session_not_found", f"There is no session {session_id}.", hint)


def session_row(session: Session) -> SessionRow:
    now = times.now()
    last_seen_at = Dates(now).written(session.last_seen_at)
    quiet = now - last_seen_at > current_config().sessions.stale_after
    return SessionRow(
        id=session.id,
        role=session.role,
        lane=session.lane,
        provider=session.provider,
        task_id=session.task_id,
        status="ended" if session.ended_at else "stale" if quiet else "active",
        started_at=session.started_at,
        last_seen_at=last_seen_at,
        ended_at=session.ended_at,
    )


def sessions(*, ended: bool = False, limit: int = DEFAULT_LIMIT) -> Listing[SessionRow]:
    found = Session.objects.all() if ended else Session.objects.filter(ended_at=None)
    shown = found.order_by("-last_seen_at", "id")[: limit or None]
    return listing([session_row(session) for session in shown], total=found.count())
