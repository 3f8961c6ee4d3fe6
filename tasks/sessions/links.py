"""Which claims belong to a session: those made in it, and its role's in its worktree."""

from collections.abc import Iterable
from typing import Protocol

from tasks.actors import session_seat
from tasks.config import Config
from tasks.models import Session

Holder = tuple[str, str]  # a role, as roles are compared, and a seat


class Claimed(Protocol):
    """A task, or a row about one, that names its holder."""

    @property
    def owner(self) -> str: ...
    @property
    def seat(self) -> str: ...
    @property
    def caller(self) -> str: ...  # the seat for which `next` made its worktree


def seats_of(session: Session) -> tuple[str, str]:
    return session_seat(session.id), session.seat


def by_holder(config: Config, sessions: Iterable[Session]) -> dict[Holder, Session]:
    """Index sessions for `session_of`. Of several in one worktree, the last one given counts."""
    return {
        (config.canonical(session.role), seat): session
        for session in sessions
        for seat in seats_of(session)
    }


def session_of(config: Config, sessions: dict[Holder, Session], task: Claimed) -> Session | None:
    """Return the session of the task's holder, if it is among these."""
    role = config.canonical(task.owner)
    found = (sessions.get((role, seat)) for seat in (task.seat, task.caller) if seat)
    return next(filter(None, found), None)
