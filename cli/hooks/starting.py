"""What an agent is given when its session starts."""

from cli.hooks.agent import Agent
from cli.hooks.events import CONTEXT_LIMIT
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.merging import is_sent_back
from recipes.briefs import building
from recipes.briefs.own import is_free, own_tasks
from recipes.briefs.rendering import next_command
from recipes.models.packs import SessionStack
from recipes.packs.selectors import session_stack
from recipes.packs.stack import start_session
from tasks import git
from tasks.actors import as_reader
from tasks.backlog.claims import take_up
from tasks.config import BLOCKED, IN_PROGRESS
from tasks.errors import suggest
from tasks.lanes.checkouts import checkouts

BRIEF_LIMIT = 6_000


def opening(agent: Agent) -> tuple[str, TaskFacts | None]:
    """The text, and the task whose whole brief it holds. It claims nothing."""
    actor, task = agent.actor, _task_at_hand(agent)
    if not SessionStack.objects.filter(session=agent.session_id).exists():
        start_session(
            actor,
            role=actor.role,
            session_id=agent.session_id,
            provider=agent.client,
            task_id=task.id if task else "",
        )
    start = brief = f"Fairway hands out the tasks here. To get yours, run: {next_command(actor)}"
    if task:
        take_up(actor, task.id)
        brief = building.brief(actor, task, checkouts().get(task.branch), set())
        if not is_free(task, Clock.read()):
            brief = f"{task.id} has to wait, so first run: {next_command(actor)}\n\n{brief}"
        elif is_sent_back(task, Clock.read()):
            brief = f"{task.id} was sent back, so first run: {next_command(actor)}\n\n{brief}"
        start = _cut(brief, BRIEF_LIMIT, as_reader(actor, "packet", "context", task.id))
    rest = suggest("session", "context", agent.session_id)
    stack = _cut(session_stack(agent.session_id).text, CONTEXT_LIMIT - len(start), rest)
    return f"{start}\n\n{stack}", task if start == brief else None


def _task_at_hand(agent: Agent) -> TaskFacts | None:
    branch, clock = git.current_branch(), Clock.read()
    at_work = [
        task
        for task in own_tasks(agent.actor)
        if task.status in (IN_PROGRESS, BLOCKED) or is_sent_back(task, clock)
    ]
    return min(at_work, key=lambda task: task.branch != branch, default=None)


def _cut(text: str, room: int, command: str) -> str:
    if len(text) <= room:
        return text
    ending = f"\n\n[This is cut short. For all of it, run: {command}]"
    return text[: room - len(ending)] + ending
