"""Which claims belong to a session: those made in it, and its role's in its worktree."""

from collections.abc import Iterable

from tasks.actors import session_seat
from tasks.config import Config
from tasks.models import Session

Holder = tuple[str, str]  # a role, as roles are compared, and a seat


def holder(config: Config, owner: str, seat: str) -> Holder:
    return config.canonical(owner), seat


def holders_in(config: Config, session: Session) -> set[Holder]:
    return {holder(config, session.role, seat) for seat in (session_seat(session.id), session.seat)}


def by_holder(config: Config, sessions: Iterable[Session]) -> dict[Holder, Session]:
    """Of several sessions in one worktree, the last one given counts."""
    return {one: session for session in sessions for one in holders_in(config, session)}


def session_of(
    config: Config, sessions: dict[Holder, Session], owner: str, *seats: str
) -> Session | None:
    """`seats` are a task's own, and its caller's."""
    found = (sessions.get(holder(config, owner, seat)) for seat in seats if seat)
    return next(filter(None, found), None)
