"""A check failed on a task's pull request."""

from collections.abc import Iterator

from notifications.plan.structs import Concern, Kind
from notifications.waits.actions import Action
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds.base import (
    WaitKind,
    has_begun,
    open_row,
    telling,
    was_told,
)
from notifications.waits.structs import MessageKind
from tasks.config import REVIEW, TODO, github_check
from tasks.errors import suggest
from tasks.facts.selectors import is_required_of_github, retraction_command
from tasks.facts.structs import EvidenceRow
from tasks.git import same_commit
from tasks.lanes.structs import some_files
from tasks.models.facts import Result
from tasks.models.trackers import PullState
from tasks.names import COORDINATOR
from tasks.placeholders import Placeholder
from tasks.suggestions import Suggestion
from tasks.workspace import current_config


def checks_on_head(task: TaskFacts) -> list[EvidenceRow]:
    """The latest result of each check that is not running again, by its name."""
    if not (pull := task.pull_request):
        return []
    latest = {row.command_text: row for row in task.github_checks if row.commit == pull.head}
    running = set(map(github_check, pull.running))
    return [latest[name] for name in sorted(latest.keys() - running)]


def failed_checks(task: TaskFacts) -> list[EvidenceRow]:
    """Until they pass or are retracted, or another commit is sent in."""
    pull = task.pull_request
    if not pull or pull.state != PullState.OPEN or task.finished or task.status == TODO:
        return []
    has_gone_on = task.status == REVIEW and not same_commit(task.commit, pull.head)
    # One that was skipped or cancelled has not failed, but the verdict would wait for it for ever.
    needed = {one.on_github for one in current_config().checks if not (one.run or one.paths)}
    return [
        row
        for row in ([] if has_gone_on else checks_on_head(task))
        if (row.failed and not row.retracted)
        or (row.result != Result.PASS and row.command_text in needed)
    ]


def _rows(task: TaskFacts, clock: Clock) -> Iterator[Concern]:
    if not (task.pull_request and (failed := failed_checks(task))):
        return
    owner, names = task.owner or COORDINATOR, some_files([row.command_text for row in failed])
    text = f"Not passed ({names}). Mend that, or run it again: {task.pull_request.url}"
    again = suggest("submit", task.id, summary=Placeholder.SUMMARY, as_=task.owner)
    commands = [Suggestion("Once that is mended and committed", again)]
    commands.append(Suggestion("Once it has passed on GitHub", suggest("sync")))
    if optional := next((row for row in failed if not is_required_of_github(row)), None):
        label = f"For the coordinator, if evidence {optional.id} does not matter"
        commands.append(Suggestion(label, retraction_command(optional)))
    about = ([row.id for row in failed], task.seat)
    said = telling(
        MessageKind.PULL_REQUEST_FAILED,
        task,
        owner,
        about,
        text,
        command=suggest("next", as_=owner),
    )
    yield open_row(
        Kind.PULL_REQUEST_FAILED,
        task,
        clock,
        min(failed, key=lambda row: row.id),
        text,
        Action.MEND,
        commands,
        owner=owner,
        has_proof=was_told(task, said),
        tellings=[said],
    )


WAIT = WaitKind(Kind.PULL_REQUEST_FAILED, has_begun, _rows)
