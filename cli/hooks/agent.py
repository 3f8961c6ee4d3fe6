"""The agent that an event comes from: its session, its heartbeat and its unread messages."""

from datetime import timedelta

from cli.hooks.events import Event
from notifications.transports.tmux import shows_folder
from tasks import times
from tasks.actors import Actor
from tasks.facts.standing import signature
from tasks.models import Session
from tasks.models.agents import Activity
from tasks.sessions.panes import Pane, current_pane
from tasks.sessions.services import report_activity
from tasks.workspace import current_workspace

HEARTBEAT = timedelta(minutes=1)


class Agent:
    def __init__(self, client: str, event: Event, actor: Actor) -> None:
        self.client, self.event, self.actor = client, event, actor
        # A conversation that is resumed under another role is another agent.
        own_id = f"{client}-{signature(event.session_id, actor.role)[:8]}"
        self.session_id = actor.session or own_id
        self.session = Session.objects.filter(id=self.session_id).first()  # as it was found

    def report(self, activity: Activity) -> bool:
        """It writes only if the activity is new, or a heartbeat is due. Returns whether it did."""
        known = self.session
        is_recent = known and abs(times.now() - known.last_seen_at) < HEARTBEAT
        if known and is_recent and known.activity == activity:
            return False
        pane = None if known and known.pane and not known.ended_at else own_pane()
        report_activity(self.actor, self.session_id, activity, provider=self.client, pane=pane)
        return True


def own_pane() -> Pane | None:
    """A client's shared daemon has the variables of whichever pane started it first."""
    pane = current_pane()
    return pane if pane and shows_folder(pane, current_workspace().worktree) else None
