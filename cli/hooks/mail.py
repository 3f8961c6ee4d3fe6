"""The inbox items that a hook puts into an agent's context."""

from typing import NamedTuple

from cli.hooks.agent import Agent
from notifications.delivery.inbox import inbox_item, unread
from notifications.delivery.messages import Message
from notifications.waits.ledger import load, waiting_tasks
from recipes.briefs.own import SENT_BACK
from recipes.briefs.rendering import next_command, render
from tasks.models import (
    Answer,
    Event,
    Handoff,
    MergeState,
    PullRequest,
    Question,
    QueueResult,
    Review,
    Task,
)

# Facts that have something to say at once. What only time brings is found at the next heartbeat.
_TELLING = [
    fact.event_kind
    for fact in (Handoff, Review, Question, Answer, MergeState, QueueResult, PullRequest)
]


class Mail(NamedTuple):
    text: str
    messages: list[Message]


def mail_for(agent: Agent, room: int, *, since: int | None = None) -> Mail:
    """As many as fit. With `since`, it looks only at tasks that have had news after that event."""
    if since is None:
        tasks = waiting_tasks()
    else:
        news = Event.objects.filter(id__gt=since, kind__in=_TELLING)
        if not (ids := set(news.values_list("task", flat=True))):
            return Mail("", [])
        tasks = Task.objects.filter(id__in=ids)
    mail = Mail("", [])
    for message in unread(agent.actor, agent.actor.role, load(tasks)):
        text = f"{mail.text or 'New in your Fairway inbox:'}\n\n"
        text += render("messages", items=[inbox_item(message)])
        if message.kind in SENT_BACK:
            text += f"\nFor all that must change, run: {next_command(agent.actor)}"
        if len(text) > room:
            break
        mail = Mail(text, [*mail.messages, message])
    return mail
