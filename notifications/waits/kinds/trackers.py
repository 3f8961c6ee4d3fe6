"""Waits that come from GitHub and Linear."""

from collections.abc import Iterator
from itertools import takewhile

from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.kinds.base import (
    move_to,
    new_wait,
    sent_back,
    submit_again,
    wait_since,
)
from notifications.waits.kinds.merges import fetch_suggestion
from notifications.waits.merging import current_landing, failed_checks, unfetched_merge
from notifications.waits.structs import Action, Kind, MessageKind, Wait
from tasks.core.errors import ShellCommand, suggest
from tasks.core.names import COORDINATOR
from tasks.core.suggestions import Suggestion, to_look
from tasks.core.text import a_few
from tasks.models.trackers import PullState, Service
from tasks.records.facts import is_required_of_github, retraction_command
from tasks.records.trackers import configured_services, standing_failure
from tasks.workspace.config import CANCELLED, TODO


def pull_request_failed(task: TaskFacts, context: RuleContext) -> Iterator[Wait]:
    """Yield a wait if a check failed on the task's pull request."""
    if not (task.pull_request and (failed := failed_checks(task))):
        return
    names = a_few([row.command_text for row in failed])
    text = f"Not passed ({names}). Mend that, or run it again: {task.pull_request.url}"
    commands = [submit_again(task), Suggestion("Once it has passed on GitHub", suggest("sync"))]
    if optional := next((row for row in failed if not is_required_of_github(row)), None):
        label = f"For the coordinator, if evidence {optional.id} does not matter"
        commands.append(Suggestion(label, retraction_command(optional)))
    message = sent_back(MessageKind.PULL_REQUEST_FAILED, task, text, [row.id for row in failed])
    first = min(failed, key=lambda row: row.id)
    yield new_wait(
        Kind.PULL_REQUEST_FAILED, task, context, first, text, Action.MEND, commands, says=message
    )


def pull_request_closed(task: TaskFacts, context: RuleContext) -> Iterator[Wait]:
    """Yield a wait if the task's pull request was closed, and not merged."""
    pull, kind = task.pull_request, Kind.PULL_REQUEST_CLOSED
    if not pull or pull.state != PullState.CLOSED or task.finished:
        return
    if not (task.is_acknowledged(kind, pull) or current_landing(task, context)):
        commands = [
            Suggestion("Go on without it", suggest("wait", "ack", pull.id, task=task.id)),
            move_to(task, context, "Cancel the task", CANCELLED),
        ]
        text = f"Its pull request was closed, and not merged: {pull.url}"
        yield new_wait(kind, task, context, pull, text, Action.RELINK, commands)


def pull_request_merged(task: TaskFacts, context: RuleContext) -> Iterator[Wait]:
    """Yield a wait if the pull request was merged into main, and this clone lacks the merge."""
    if pull := unfetched_merge(task, context):
        commands = [
            fetch_suggestion(),
            Suggestion("If that merge was undone", suggest("wait", "ack", pull.id, task=task.id)),
        ]
        text = (
            f"It was merged as {pull.merge_commit[:12]}, which {pull.base} lacks here: {pull.url}"
        )
        yield new_wait(Kind.PULL_REQUEST_MERGED, task, context, pull, text, Action.FETCH, commands)


def issue_cancelled(task: TaskFacts, context: RuleContext) -> Iterator[Wait]:
    """Yield a wait if an unfinished task's issue was cancelled, deleted or archived in Linear."""
    since = list(takewhile(lambda link: link.is_cancelled, reversed(task.issue_links)))
    if not since or task.finished or task.is_acknowledged(Kind.ISSUE_CANCELLED, since[-1]):
        return
    first, go_on = since[-1], suggest("wait", "ack", since[-1].id, task=task.id)
    if task.role == Service.LINEAR:  # That role keeps agents from it.
        go_on = ShellCommand(go_on, suggest("update", task.id, "--role", ""))
    commands = [
        move_to(task, context, "Cancel it too", CANCELLED),
        Suggestion("Go on with it", go_on),
    ]
    text = f"Its issue {first.identifier} is {since[0].state} in Linear."
    yield new_wait(Kind.ISSUE_CANCELLED, task, context, first, text, Action.RELINK, commands)


def issue_not_ready(task: TaskFacts, context: RuleContext) -> Iterator[Wait]:
    """Yield a wait if the task is kept from agents: its issue is in triage, backlog or started."""
    since = list(takewhile(lambda link: link.is_held_back, reversed(task.issue_links)))
    if not since or task.status != TODO or task.role != Service.LINEAR:
        return
    text = (
        f"Its issue {since[0].identifier} is {since[0].state} in Linear. "
        "No agent gets it until that is in a state such as Todo."
    )
    anyway = Suggestion("Hand it out anyway", suggest("update", task.id, "--role", ""))
    yield new_wait(
        Kind.ISSUE_NOT_READY, task, context, since[-1], text, Action.NONE, [anyway], due_at=None
    )


def tracker_failed(_tasks: list[TaskFacts], context: RuleContext) -> Iterator[Wait]:
    """Yield a wait for each tracker that could not be read for some time."""
    for service in configured_services():
        if state := standing_failure(service):
            again = Suggestion("Once that is mended", suggest("sync"))
            yield wait_since(
                context,
                state.created_at,
                kind=Kind.TRACKER_FAILED,
                task_id=None,
                title=service.label,
                source_id=state.id,
                owner=COORDINATOR,
                text=state.failure,
                action=Action.MEND_TRACKER,
                commands=[again, to_look(suggest("doctor"))],
            )
