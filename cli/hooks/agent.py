"""The agent that an event comes from: its session, its heartbeat and its unread messages."""

from datetime import timedelta

from cli.hooks.events import Event
from notifications.transports.tmux import shows_folder
from tasks import times
from tasks.actors import Actor, role_name
from tasks.conversations import current_conversation
from tasks.facts.standing import signature
from tasks.models import Session
from tasks.models.agents import Activity
from tasks.names import NAME_LENGTH, OPERATOR
from tasks.sessions.panes import Pane, current_pane
from tasks.sessions.services import end_session, report_activity
from tasks.workspace import current_workspace

HEARTBEAT = timedelta(minutes=1)


class Agent:
    def __init__(self, client: str, event: Event, actor: Actor) -> None:
        """An agent that was given no role takes the one in its last `fairway next --as ROLE`."""
        actor = actor._replace(conversation=current_conversation(**{client: event.session_id}))
        prefix = f"{client}-{signature(event.session_id)[:8]}"
        known = Session.objects.filter(id__startswith=actor.session or prefix)
        sessions = {one.id: one for one in known.order_by("last_seen_at")}
        if not (actor.named_role or actor.session):
            roles = [one.role for one in sessions.values() if one.role != OPERATOR]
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

    def report(self, activity: Activity) -> bool:
        """It writes only if the activity is new, or a heartbeat is due. Returns whether it did."""
        known, subagent = self.session, self.event.agent_id or ""
        another_is_waiting = (
            known and known.activity == Activity.WAITING and known.asker != subagent
        )
        if another_is_waiting and self.event.tool_name and activity == Activity.WORKING:
            return False  # A subagent goes on while its parent is at a prompt, or the reverse.
        is_recent = known and abs(times.now() - known.last_seen_at) < HEARTBEAT
        if known and is_recent and known.activity == activity:
            return False
        pane = None if known and known.pane and not known.ended_at else own_pane()
        report_activity(
            self.actor, self.session_id, activity, provider=self.client, pane=pane, asker=subagent
        )
        return True


def own_pane() -> Pane | None:
    """A client's shared daemon has the variables of whichever pane started it first."""
    pane = current_pane()
    return pane if pane and shows_folder(pane, current_workspace().worktree) else None
