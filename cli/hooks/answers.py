"""What Fairway does at each event. An answer counts as delivered only once it has been written."""

from collections.abc import Callable, Iterator
from functools import partial

from cli.claude_process import forget_conversation, note_conversation
from cli.hooks.agent import Agent, mail_for
from cli.hooks.boundary import objection_to
from cli.hooks.events import CONTEXT_LIMIT, denial, send_back, shown_length, with_context
from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.merging import is_sent_back
from recipes.context.brief import builder_brief, note_briefed
from recipes.context.reading import submit_command
from recipes.loop.choosing import can_be_worked_on
from recipes.loop.next import own_tasks
from recipes.markdown import abridged, inline
from tasks import git
from tasks.actions.claim import take_up
from tasks.actions.sessions import end_session, note_sent_back
from tasks.actions.submit import unsubmitted_head
from tasks.core.text import a_few
from tasks.git.checkouts import checkouts
from tasks.git.unsaved import uncommitted_paths
from tasks.models.agents import Activity
from tasks.records.backlog import get_task
from tasks.records.reviews import signature
from tasks.workspace.actors import Actor, next_command, suggest_as
from tasks.workspace.config import BLOCKED, IN_PROGRESS
from tasks.workspace.current import current_workspace

UNSUBMITTED = 5  # tasks that one answer names


def _session_start(agent: Agent) -> Iterator[str]:
    if agent.client == "claude":
        note_conversation(agent.event.session_id)
    # No other event renders packs.
    from recipes.context.stack.fitting import Limit, Opening
    from recipes.context.stack.giving import open_conversation

    actor, task = agent.actor, _task_at_hand(agent)
    opening = Opening(f"Fairway hands out the tasks here. To get yours, run: {next_command(actor)}")
    if task:
        take_up(actor, task.id)
        more = suggest_as(actor, "packet", "context", task.id)
        opening = Opening(_opening_brief(actor, task), task.id, more)
    limit = Limit(CONTEXT_LIMIT, partial(shown_length, agent.client))
    stack = open_conversation(
        actor, agent.session_id, agent.client, opening, limit, goes_on=agent.event.goes_on
    )
    agent.report(Activity.IDLE if not agent.session or agent.session.ended_at else Activity.WORKING)
    yield with_context(agent.event, stack.text)
    if task and stack.text.startswith(opening.text):
        note_briefed(actor, task.id)


def _opening_brief(actor: Actor, task: TaskFacts) -> str:
    brief = builder_brief(actor, task, checkouts().get(task.branch), set())
    if not can_be_worked_on(task, context := RuleContext.read()):
        return f"{task.id} has to wait, so first run: {next_command(actor)}\n\n{brief}"
    if is_sent_back(task, context):
        return f"{task.id} was sent back, so first run: {next_command(actor)}\n\n{brief}"
    return brief


def _task_at_hand(agent: Agent) -> TaskFacts | None:
    branch, context = git.current_branch(), RuleContext.read()
    at_work = [
        task
        for task in own_tasks(agent.actor)
        if task.status in (IN_PROGRESS, BLOCKED) or is_sent_back(task, context)
    ]
    return min(at_work, key=lambda task: task.branch != branch, default=None)


def _before_an_edit(agent: Agent) -> Iterator[str]:
    """Deny a forbidden edit. Allowing any other is left to the client and its user."""
    if reason := objection_to(agent.actor, agent.event.edited):
        yield denial(agent.event, reason)


def _working(agent: Agent) -> Iterator[str]:
    sent_heartbeat = agent.report(Activity.WORKING)
    if agent.event.agent_id:
        return
    since = None if sent_heartbeat or not agent.session else agent.session.seen_event
    mail = mail_for(agent, CONTEXT_LIMIT, since=since)
    if mail.text:
        yield with_context(agent.event, mail.text)
        mail.record_shown(agent.actor)


def _asking_permission(agent: Agent) -> None:
    agent.report(Activity.WAITING)


def _interrupted(agent: Agent) -> None:
    """Record that Escape was pressed, which also takes away a prompt. Only Codex reports it."""
    agent.report(Activity.IDLE)


def _stop(agent: Agent) -> Iterator[str]:
    """Send the agent back for news or unsubmitted work: once a turn, and once for the same work."""
    if agent.event.stop_hook_active:
        agent.report(Activity.IDLE)
        return
    actor, context = agent.actor, RuleContext.read()
    free = [task for task in own_tasks(actor) if can_be_worked_on(task, context)]
    loose = dict(filter(None, (_loose_work(actor, task) for task in free)))
    told = agent.session.sent_back_for if agent.session else ""
    untold = [mark for mark in loose if mark not in told]
    reasons = [loose[mark] for mark in untold[:UNSUBMITTED]]
    mail = mail_for(agent, CONTEXT_LIMIT - shown_length(agent.client, "\n\n".join(["", *reasons])))
    agent.report(Activity.WORKING if reasons or mail.text else Activity.IDLE)
    if reasons or mail.text:
        yield send_back("\n\n".join([mail.text, *reasons]).strip())
        mail.record_shown(actor)
        named = (mark for mark in loose if mark not in untold[UNSUBMITTED:])
        note_sent_back(actor, agent.session_id, " ".join(named))


def _loose_work(actor: Actor, task: TaskFacts) -> tuple[str, str] | None:
    """Return a mark for the task's work that is not handed in, and what to say about it."""
    workspace, submit = current_workspace(), submit_command(actor, task.id)
    is_here = workspace.git_dir and not task.branch and task.status == IN_PROGRESS
    folder = workspace.worktree if is_here else checkouts().get(task.branch)
    if folder and (paths := uncommitted_paths(folder)):
        return signature(task.id, git.head_of(folder), paths), (
            f"{task.id} has changes that you have not committed: {inline(abridged(a_few(paths)))}. "
            f"Commit or remove them. If it is finished, run: {submit}"
        )
    if head := unsubmitted_head(get_task(task.id)):
        text = (
            f"{task.id} has commits that you have not submitted. If it is finished, run: {submit}"
        )
        return head, text
    return None


def _stopped_by_an_error(agent: Agent) -> None:
    """Record a usage limit, or another error of the model's API. Only Claude Code reports it."""
    if not agent.event.agent_id:
        agent.report(Activity.IDLE, agent.event.error_code)


def _session_end(agent: Agent) -> None:
    forget_conversation(agent.event.session_id)
    if agent.session:
        end_session(agent.actor, agent.session_id)


# Those that return None only record, and have nothing to say.
ANSWERS: dict[str, Callable[[Agent], Iterator[str] | None]] = {
    "SessionStart": _session_start,
    "UserPromptSubmit": _working,
    "PreToolUse": _before_an_edit,
    "PostToolUse": _working,
    "PostToolUseFailure": _working,
    "PermissionRequest": _asking_permission,
    "Interrupt": _interrupted,
    "Stop": _stop,
    "StopFailure": _stopped_by_an_error,
    "SessionEnd": _session_end,
}
