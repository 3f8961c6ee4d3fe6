"""Waits of an agent that does not move: it is at a prompt, idle, or has an error."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from notifications.waits.contact import Contact, address
from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.handbacks import has_open_wait
from notifications.waits.kinds.backlog import is_up_to_its_holder
from notifications.waits.kinds.base import wait_since
from notifications.waits.structs import (
    Action,
    Kind,
    MessageKind,
    NotificationRow,
    OutgoingMessage,
    Wait,
)
from tasks.core.errors import ShellCommand, suggest
from tasks.core.names import COORDINATOR, OPERATOR
from tasks.core.structs import rows
from tasks.core.suggestions import Suggestion, to_look
from tasks.core.text import counted
from tasks.models import Session
from tasks.models.agents import Activity
from tasks.models.crew import Ended
from tasks.models.deliveries import Notification
from tasks.records.crew_runs import (
    first_task_of_the_latest_run,
    latest_run,
    may_need_a_person,
    others_have_gone_on,
    steps_of,
    summary_of,
    work_left,
)
from tasks.records.dates import Dates
from tasks.records.holders import open_sessions, session_of, sessions_by_holder
from tasks.records.reviews import signature
from tasks.records.sessions import waiting_sessions
from tasks.workspace.actors import Pane
from tasks.workspace.config import IN_PROGRESS

# By Claude Code's code for an error.
_ERRORS = {
    "rate_limit": "has reached a usage limit",
    "billing_error": "was stopped by a problem with its billing",
    "authentication_failed": "could not sign in",
}


def agent_waiting(tasks: list[TaskFacts], context: RuleContext) -> Iterator[Wait]:
    """Yield a wait for each agent whose client is asking a person for permission."""
    for session in waiting_sessions():
        own = sessions_by_holder(context.config, [session])
        held = [
            task for task in tasks if not task.finished and session_of(context.config, own, task)
        ]
        task = min(held, key=lambda task: task.status != IN_PROGRESS, default=None)
        text = f"{session.role} asks for permission, {_where(session)}."
        if session.provider == "claude":
            text += " This may be out of date: Claude Code does not say when a prompt is dismissed."
        since = _in_that_state_since(session, context)
        yield _session_wait(Kind.AGENT_WAITING, session, task, context, since, text)


def agent_stalled(tasks: list[TaskFacts], context: RuleContext) -> Iterator[Wait]:
    yield from _stalled_sessions(tasks, context)
    yield from stalled_crew(context)


def stalled_crew(context: RuleContext) -> Iterator[Wait]:
    """Yield a wait for each client that a running crew has stopped using.

    A run that failed or was killed gets one while work is left, and nobody else has taken any up.
    """

    def wait(text: str, since: datetime, command: Suggestion, *about: object) -> Wait:
        kind = MessageKind.CREW_STALLED
        news = OutgoingMessage(kind, COORDINATOR, signature(kind, *about), text)
        return wait_since(
            context,
            since,
            kind=Kind.AGENT_STALLED,
            task_id=None,
            title="The crew",
            owner=OPERATOR,
            text=text,
            action=Action.RESTART_AGENT,
            commands=[command],
            messages=[news],
            **_how_it_went(news, context),
        )

    if not (run := latest_run()) or not may_need_a_person(run):
        return
    summary = summary_of(run, steps := steps_of(run))
    if not (since := summary.ended_at):
        last_tasks = {step.client: step.task_id for step in steps}
        for pause in (pause for pause in summary.pauses if not pause.until):
            text = f"{pause.words} Once that is mended, the next run uses it again."
            log = to_look(suggest("crew", "log", last_tasks[pause.client]))
            yield wait(text, pause.created_at, log, run.id, pause.client)
    elif not others_have_gone_on(since) and (left := work_left()):
        cause = summary.reason if summary.ended == Ended.FAILED else ""
        what = "failed" if cause else "was killed"
        text = f"It {what}, with {counted(len(left), 'task')} left. {cause}".strip()
        label = "Once that is mended" if cause else "Start it again"
        yield wait(text, since, Suggestion(label, suggest("crew")), run.id)


def _how_it_went(news: OutgoingMessage, context: RuleContext) -> dict[str, Any]:
    """Return the fields of a wait that say what became of the crew's news, if it is to be sent."""
    recorded = Notification.objects.filter(
        task=first_task_of_the_latest_run(), signature=news.signature
    )
    contact = Contact(rows(NotificationRow, recorded.order_by("id")))
    if not (contact.latest or context.config.target(news.to)):
        return {}
    provider, target = address(context.config, news.to, contact.standing(contact.proof))
    has_failed = contact.failed and not contact.proof
    return {
        "provider": provider,
        "target": target,
        "notification_id": contact.latest.id if contact.latest else None,
        "has_proof": contact.proof is not None,
        "untold": contact.proof is None,
        "failed": has_failed,
        "failure": contact.failure if has_failed else "",
    }


def _stalled_sessions(tasks: list[TaskFacts], context: RuleContext) -> Iterator[Wait]:
    """Yield a wait for each agent that an error has stopped, or that stays idle on a task."""
    config, sessions = context.config, open_sessions()
    by_holder = sessions_by_holder(config, sessions)
    task_of = {
        session.id: task
        for task in (tasks if sessions else ())
        if (session := session_of(config, by_holder, task)) and _is_its_move(task, context)
    }
    for session in sessions:
        task = task_of.get(session.id)
        since = _in_that_state_since(session, context)
        if session.error and (task or session.role != OPERATOR):
            cause = f"{_ERRORS.get(session.error, 'was stopped by an error')} ({session.error})"
        elif task and session.activity == Activity.IDLE:
            since, cause = max(since, _its_move_since(task)), "is idle, and has not finished"
            if not context.is_past(since + config.sessions.take_over_after):
                continue
        else:
            continue
        text = f"{session.role} {cause}, {_where(session)}."
        yield _session_wait(Kind.AGENT_STALLED, session, task, context, since, text)


def _session_wait(
    kind: Kind,
    session: Session,
    task: TaskFacts | None,
    context: RuleContext,
    since: datetime,
    text: str,
) -> Wait:
    is_stalled = kind == Kind.AGENT_STALLED
    label = "Let another agent take over" if task and is_stalled else "If that agent has gone"
    end = Suggestion(label, suggest("session", "end", session.id))
    return wait_since(
        context,
        since,
        kind=kind,
        task_id=task.id if task else None,
        title=task.title if task else f"The session {session.id}",
        owner=OPERATOR,
        text=text,
        action=Action.RESTART_AGENT if is_stalled else Action.ANSWER_PROMPT,
        command=end.command,
        commands=[*_to_its_pane(session), end],
    )


def _in_that_state_since(session: Session, context: RuleContext) -> datetime:
    return Dates(context.now).written(session.activity_since or session.last_seen_at)


def _is_its_move(task: TaskFacts, context: RuleContext) -> bool:
    """Return whether the task waits for its holder, and for nobody else."""
    return (
        is_up_to_its_holder(task, context)
        and not task.open_questions
        and not has_open_wait(task, context)
    )


def _its_move_since(task: TaskFacts) -> datetime:
    """Return when the task was last started, sent back, or given an answer."""
    facts = (*task.moves, *task.reviews, *task.queue_results)
    answers = (question.answered_at for question in task.questions)
    return max([*(fact.created_at for fact in facts), *filter(None, answers)])


def _where(session: Session) -> str:
    return f"in {session.provider} at {session.seat.removeprefix('worktree ')}"


def _to_its_pane(session: Session) -> list[Suggestion]:
    pane = Pane(session.pane, session.pane_server)
    if not (pane.id and pane.is_on_this_machine):
        return []
    # tmux refuses to attach from inside itself, unless that variable is empty.
    command = ShellCommand(["env", "TMUX=", "tmux", "-S", pane.socket, "attach", "-t", pane.id])
    return [Suggestion("Go to its pane", command, looks=True)]
