"""The agent that an event comes from: its session, its heartbeat and its unread messages."""

from datetime import timedelta
from typing import NamedTuple

from cli.claude_process import claude_pid
from cli.hooks.events import HookEvent, shown_length
from notifications.delivery.inbox import inbox_item, record_shown, unread
from notifications.delivery.transports.tmux import shows_folder
from notifications.waits.ledger import load_facts, waiting_tasks
from notifications.waits.messages import Message
from recipes.context.brief import moved_text, render_brief
from recipes.loop.next import SENT_BACK
from tasks.actions.sessions import end_session, report_activity
from tasks.actions.take_over import note_told_of_move
from tasks.core import times
from tasks.core.names import NAME_LENGTH, OPERATOR
from tasks.core.processes import ancestor_called, process_name
from tasks.models import (
    Answer,
    Event,
    Handoff,
    MergeState,
    PullRequest,
    Question,
    QueueResult,
    Review,
    Session,
    Task,
)
from tasks.models.agents import Activity
from tasks.models.event import TAKEN_OVER
from tasks.records.holders import untold_losses
from tasks.records.reviews import signature
from tasks.workspace.actors import (
    Actor,
    Pane,
    current_conversation,
    current_pane,
    next_command,
    role_name,
)
from tasks.workspace.current import current_workspace

HEARTBEAT = timedelta(minutes=1)
# Facts that have something to say at once. What only time brings is found at the next heartbeat.
_NEWS_KINDS = [
    fact.event_kind
    for fact in (Handoff, Review, Question, Answer, MergeState, QueueResult, PullRequest)
]


class Agent:
    def __init__(self, client: str, event: HookEvent, actor: Actor) -> None:
        """Find the agent's session. With no role given, use that of its last `next --as ROLE`."""
        actor = actor._replace(conversation=current_conversation(**{client: event.session_id}))
        prefix = f"{client}-{signature(event.session_id)[:8]}"
        known = Session.objects.filter(id__startswith=actor.session or prefix)
        sessions = {session.id: session for session in known.order_by("last_seen_at")}
        if not (actor.named_role or actor.session):
            roles = [session.role for session in sessions.values() if session.role != OPERATOR]
            role = role_name(event.role_taken) if event.role_taken else "".join(roles[-1:])
            actor = actor._replace(named_role=role)
        self.client, self.event, self.actor = client, event, actor
        self.session_id = actor.session or f"{prefix}-{actor.role}"[:NAME_LENGTH]
        self.session = sessions.pop(self.session_id, None)  # as it was found
        if not actor.session:
            # The rest are this conversation's sessions under the roles that it had before.
            for earlier in sessions.values():
                if not earlier.ended_at:
                    end_session(actor, earlier.id)

    def report(self, activity: Activity, error: str = "") -> bool:
        """Record the activity if it is new or a heartbeat is due, and return whether it was."""
        known, subagent = self.session, self.event.agent_id or ""
        another_is_waiting = (
            known and known.activity == Activity.WAITING and known.asker != subagent
        )
        if another_is_waiting and self.event.tool_name and activity == Activity.WORKING:
            return False  # A subagent goes on while its parent is at a prompt, or the reverse.
        is_recent = known and abs(times.now() - known.last_seen_at) < HEARTBEAT
        # A conversation that is resumed has another process.
        is_the_same = known and (known.activity, known.error) == (activity, error)
        if is_recent and is_the_same and self.event.hook_event_name != "SessionStart":
            return False
        pane = None if known and known.pane and not known.ended_at else _own_pane()
        report_activity(
            self.actor,
            self.session_id,
            activity,
            provider=self.client,
            pane=pane,
            asker=subagent,
            process=self._process(),
            error=error,
        )
        return True

    def _process(self) -> str:
        """Return the name of the client's process. Only Claude Code gives its id."""
        if self.client == "codex":
            return ancestor_called("codex")
        return process_name(pid) if (pid := claude_pid()) else ""


def _own_pane() -> Pane | None:
    """Return the agent's tmux pane, if that pane shows this worktree.

    A client's shared daemon has the variables of whichever pane started it first.
    """
    pane = current_pane()
    return pane if pane and shows_folder(pane, current_workspace().worktree) else None


class Mail(NamedTuple):
    text: str
    messages: list[Message]
    lost: list[Task]  # the tasks that it says have moved to another agent

    def record_shown(self, actor: Actor) -> None:
        record_shown(actor, self.messages)
        note_told_of_move(actor, self.lost)


def mail_for(agent: Agent, room: int, *, since: int | None = None) -> Mail:
    """Return as many unread messages as fit in `room`, as the client counts.

    With `since`, only tasks that have had news after that event are read.
    """
    if since is None:
        tasks = waiting_tasks()
    else:
        news = Event.objects.filter(id__gt=since, kind__in=[*_NEWS_KINDS, TAKEN_OVER])
        if not (tasks := list(news.values_list("task", flat=True))):
            return Mail("", [], [])
    lost = untold_losses(agent.actor)
    mail = Mail(moved_text(agent.actor, lost) if lost else "", [], lost)
    for message in unread(agent.actor, agent.actor.role, load_facts(tasks)):
        text = f"{mail.text or 'New in your Fairway inbox:'}\n\n"
        text += render_brief("messages", items=[inbox_item(message)])
        if message.kind in SENT_BACK:
            text += f"\nFor all that must change, run: {next_command(agent.actor)}"
        if shown_length(agent.client, text) > room:
            break
        mail = Mail(text, [*mail.messages, message], lost)
    return mail
