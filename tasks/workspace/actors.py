"""Who is acting, and how the roles and domains that they name are checked."""

from pathlib import Path
from typing import NamedTuple

from tasks.errors import ShellCommand, suggest, warn
from tasks.names import COORDINATOR, OPERATOR, check_name
from tasks.privacy import mask
from tasks.store.location import is_postgres
from tasks.workspace import current_config, current_workspace
from tasks.worktrees.record import record_of

SESSION_SEAT = "session "


class Actor(NamedTuple):
    named_role: str = ""  # empty for a person at the keyboard
    session: str = ""
    conversation: str = ""  # a digest, if an agent's client ran the command

    @property
    def role(self) -> str:
        return self.named_role or OPERATOR

    @property
    def seat(self) -> str:
        """What tells apart agents that share a role: the session, or else the worktree."""
        return session_seat(self.session) if self.session else worktree_seat()

    @property
    def seats(self) -> set[str]:
        """With the seat for which `next` made this worktree, since that is the same agent."""
        record = None if self.session else record_of(current_workspace().worktree)
        return {self.seat, record.caller if record else ""} - {""}

    @property
    def worktree(self) -> str:
        """Which linked worktree it acts from. Empty in the main checkout."""
        workspace = current_workspace()
        return workspace.worktree_name and worktree_id(workspace.clone, workspace.worktree_name)


class Outsider(Actor):
    """Whoever acted in a tracker. Where `sync` happened to run says nothing about them."""

    seat = worktree = ""


def as_reader(actor: Actor, *words: object, **options: object) -> ShellCommand:
    """A suggested command that acts as `actor` from any folder, and with no variable set."""
    return suggest(*words, **options, as_=actor.named_role, session=actor.session)


def session_seat(session_id: str) -> str:
    return SESSION_SEAT + session_id


def is_session_seat(seat: str) -> bool:
    return seat.startswith(SESSION_SEAT)


def worktree_id(clone: str, name: str) -> str:
    return name and f"{clone}/{name}"


def worktree_seat(path: Path | None = None) -> str:
    workspace = current_workspace()
    folder = mask(str(path or workspace.worktree))
    # Machines that share a PostgreSQL store may well use the same paths.
    if is_postgres(workspace.db):
        from socket import gethostname

        return f"worktree {gethostname()}:{folder}"
    return f"worktree {folder}"


def role_name(value: str, what: str = "role") -> str:
    """A role or domain in the config's spelling. An unknown one is accepted, with a warning."""
    check_name(value, what)
    known = {OPERATOR: OPERATOR, COORDINATOR: COORDINATOR} | current_config().known_names()
    if value.lower() in known:
        return known[value.lower()]

    from difflib import get_close_matches

    nearest = known[get_close_matches(value.lower(), known, n=1, cutoff=0)[0]]
    warn(f"The config names no {what} {value!r}. The nearest is {nearest!r}.")
    return value
