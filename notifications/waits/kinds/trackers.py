"""A check failed on a task's pull request."""

from collections.abc import Iterator

from notifications.plan.structs import Concern, Kind
from notifications.waits.actions import Action
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds.base import WaitKind, has_begun, open_row, telling
from notifications.waits.merging import failed_checks
from notifications.waits.structs import MessageKind
from tasks.errors import suggest
from tasks.facts.selectors import is_required_of_github, retraction_command
from tasks.lanes.structs import some_files
from tasks.names import COORDINATOR
from tasks.placeholders import Placeholder
from tasks.suggestions import Suggestion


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
        says=said,
    )


WAIT = WaitKind(Kind.PULL_REQUEST_FAILED, has_begun, _rows)
