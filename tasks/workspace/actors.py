"""Who is acting: their role, their conversation and their tmux pane."""

import os
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from tasks.core.errors import Refusal, ShellCommand, suggest, warn
from tasks.core.names import COORDINATOR, OPERATOR, check_name
from tasks.core.privacy import mask
from tasks.workspace.current import Workspace, current_config, current_workspace, is_postgres
from tasks.workspace.worktree_record import record_of

_SESSION_SEAT = "session "
CREW_SEAT = "crew "
STEP_SECRET = "FAIRWAY_STEP_SECRET"
_DIGEST_LENGTH = 16
# A subagent of Codex has a thread of its own, and its parent's session.
_VARIABLES_BY_CLIENT = {
    "claude": ("CLAUDE_CODE_SESSION_ID",),
    "codex": ("CODEX_SESSION_ID", "CODEX_THREAD_ID"),
}
VARIABLES = (STEP_SECRET, *(name for names in _VARIABLES_BY_CLIENT.values() for name in names))


class Actor(NamedTuple):
    named_role: str = ""  # empty for a person at the keyboard
    session: str = ""
    conversation: str = ""  # a digest, if an agent's client ran the command
    builds: str = ""  # the task whose claim the crew holds for this step
    called_from: Workspace | None = None  # the linked worktree that `-C` led out of

    @property
    def role(self) -> str:
        return self.named_role or OPERATOR

    @property
    def seat(self) -> str:
        """Return what tells apart agents that share a role: the session, or else the worktree.

        The crew has a seat for each task, which all the steps that build it share.
        """
        if self.builds:
            return CREW_SEAT + self.builds
        return session_seat(self.session) if self.session else worktree_seat()

    @property
    def seats(self) -> set[str]:
        """Return the actor's seat, and the seat for which `next` made this worktree."""
        record = None if self.session else record_of(current_workspace().worktree)
        return {self.seat, record.caller if record else ""} - {""}

    @property
    def worktree(self) -> str:
        """Return the id of the linked worktree that the actor is in, or "" in the main checkout."""
        workspace = current_workspace()
        return workspace.worktree_name and worktree_id(workspace.clone, workspace.worktree_name)


class Outsider(Actor):
    """Somebody who has no place here, such as one who acted in a tracker."""

    seat = worktree = ""


class StepActor(Actor):
    """A step of the crew. Its secret names its role, its session and its claim.

    The store has only the secret's digest, so a step that edits any of those is no longer itself.
    """

    @classmethod
    def of(cls, secret: str) -> "StepActor":
        if len(parts := secret.split(":")) != 4:
            raise Refusal("invalid_secret", f"{STEP_SECRET} is not as the crew set it.")
        role, session, builds, _key = parts
        return cls(role, session, _digest(secret), builds)


CREW = Outsider("crew")  # the supervisor itself


class Pane(NamedTuple):
    id: str  # such as %3, which the next server will use again
    server: str  # the machine, the server's process and its socket

    @property
    def is_on_this_machine(self) -> bool:
        return self._parts[0] == os.uname().nodename

    @property
    def server_pid(self) -> str:
        return self._parts[1]

    @property
    def socket(self) -> str:
        return self._parts[2]

    @property
    def _parts(self) -> list[str]:
        return self.server.split(" ", 2)


def suggest_as(actor: Actor, *words: object, **options: object) -> ShellCommand:
    """Return a suggested command that acts as `actor` from any folder, with no variable set.

    A step of the crew is known by its environment, so its commands need no options.
    """
    if isinstance(actor, StepActor):
        return suggest(*words, **options)
    return suggest(*words, **options, as_=actor.named_role, session=actor.session)


def actor_at(role: str, seat: str) -> Actor:
    """Return who sits at a seat, for commands that are suggested to it."""
    if seat.startswith(CREW_SEAT):
        return StepActor(role)
    return Actor(role, seat.removeprefix(_SESSION_SEAT) if is_session_seat(seat) else "")


def next_command(actor: Actor, *, wait: bool = False) -> str:
    # Some clients move a command to the background after two minutes.
    return suggest_as(actor, "next", wait=wait, timeout="90s" if wait else "")


def what_next(actor: Actor) -> str:
    """Return the last line for an agent that has handed in its work or its verdict."""
    if isinstance(actor, StepActor):
        return "Your step is done, so stop."
    return f"Next: {next_command(actor, wait=True)}"


def new_step_secret(role: str, builds: str) -> str:
    return f"{role}:crew-{os.urandom(6).hex()}:{builds}:{os.urandom(16).hex()}"


def session_seat(session_id: str) -> str:
    return _SESSION_SEAT + session_id


def is_session_seat(seat: str) -> bool:
    return seat.startswith(_SESSION_SEAT)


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
    """Return a role or domain in the config's spelling. An unknown name only gets a warning."""
    check_name(value, what)
    known = {OPERATOR: OPERATOR, COORDINATOR: COORDINATOR} | current_config().known_names()
    if value.lower() in known:
        return known[value.lower()]

    from difflib import get_close_matches

    nearest = known[get_close_matches(value.lower(), known, n=1, cutoff=0)[0]]
    warn(f"The config names no {what} {value!r}. The nearest is {nearest!r}.")
    return value


def current_conversation(**known: str) -> str:
    """Return a digest that names the conversation, or nothing outside any.

    `known` has ids by client, which count before the environment's. A client that the other one
    started has the variables of both, and nothing says which is the inner one. So the digest is of
    both, which tells it from its starter, and from any other that was started there.
    """
    if secret := os.environ.get(STEP_SECRET):
        return _digest(secret)
    ids = [
        f"{client} {conversation_id}"
        for client, names in _VARIABLES_BY_CLIENT.items()
        if (conversation_id := known.get(client) or next(filter(None, map(os.getenv, names)), ""))
    ]
    return _digest(ids) if ids else ""


def _digest(value: object) -> str:
    return sha256(ascii(value).encode()).hexdigest()[:_DIGEST_LENGTH]


def without_conversation(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the environment for a program that is not the agent, such as a check."""
    return {name: value for name, value in environment.items() if name not in VARIABLES}


def current_pane() -> Pane | None:
    """Return the tmux pane that this process runs in. `$TMUX` is a socket, a pid and a number."""
    pane, server = os.environ.get("TMUX_PANE", ""), os.environ.get("TMUX", "").rsplit(",", 2)
    if not pane or len(server) != 3:
        return None
    return Pane(pane, f"{os.uname().nodename} {server[1]} {server[0]}")
