"""An agent's client is asking a person for permission."""

from collections.abc import Iterator

from notifications.plan.structs import Concern, Kind, Stage
from notifications.waits.actions import Action
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds.base import WaitKind, has_begun
from tasks.config import IN_PROGRESS
from tasks.errors import ShellCommand, suggest
from tasks.facts.dating import Dates
from tasks.models import Session
from tasks.names import OPERATOR
from tasks.sessions.links import by_holder, session_of
from tasks.sessions.panes import Pane
from tasks.sessions.selectors import waiting_sessions
from tasks.suggestions import Suggestion


def _rows(tasks: list[TaskFacts], clock: Clock) -> Iterator[Concern]:
    for session in waiting_sessions():
        own = by_holder(clock.config, [session])
        held = [task for task in tasks if not task.finished and session_of(clock.config, own, task)]
        task = min(held, key=lambda one: one.status != IN_PROGRESS, default=None)
        since = Dates(clock.now).written(session.activity_since or session.last_seen_at)
        gone = Suggestion("If that agent has gone", suggest("session", "end", session.id))
        is_stale = clock.is_past(clock.due(since))
        place = session.seat.removeprefix("worktree ")
        text = f"{session.role} asks for permission, in {session.provider} at {place}."
        if session.provider == "claude":
            text += " This may be out of date: Claude Code does not say when a prompt is dismissed."
        yield Concern(
            kind=Kind.AGENT_WAITING,
            task_id=task.id if task else None,
            title=task.title if task else f"The session {session.id}",
            owner=OPERATOR,
            state=Stage.STALE if is_stale else Stage.WAITING,
            text=text,
            action=Action.ANSWER_PROMPT,
            command=gone.command,
            commands=[*_to_its_pane(session), gone],
            since=since,
            due_at=clock.due(since),
            stale=is_stale,
        )


def _to_its_pane(session: Session) -> list[Suggestion]:
    pane = Pane(session.pane, session.pane_server)
    if not (pane.id and pane.is_on_this_machine):
        return []
    # tmux refuses to attach from inside itself, unless that variable is empty.
    command = ShellCommand(["env", "TMUX=", "tmux", "-S", pane.socket, "attach", "-t", pane.id])
    return [Suggestion("Go to its pane", command, looks=True)]


WAIT = WaitKind(Kind.AGENT_WAITING, has_begun, survey=_rows)
