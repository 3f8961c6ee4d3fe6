"""`sync` found that a task in review no longer merges into the main branch."""

from collections.abc import Iterator

from notifications.plan.structs import Concern, Kind
from notifications.waits.actions import Action
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds.base import WaitKind, has_begun, open_row, telling
from notifications.waits.merging import merge_state
from notifications.waits.structs import MessageKind
from tasks.lanes.checkouts import git_on
from tasks.lanes.structs import some_files
from tasks.models.proof import Merging
from tasks.names import COORDINATOR
from tasks.suggestions import Suggestion, ask_for_review


def _rows(task: TaskFacts, clock: Clock) -> Iterator[Concern]:
    if task.finished or not (found := merge_state(task, Merging.CONFLICT)):
        return
    owner = task.owner or COORDINATOR
    text = f"It conflicts with {found.base} in {some_files(found.files)}."
    merge = git_on(task.branch, task.checkouts(), "merge", found.base)
    again = ask_for_review(clock.config, task.id, owner=task.owner, branch=task.branch)
    commands = [
        Suggestion("Merge, and resolve the files", merge),
        Suggestion("Once that is committed", again),
    ]
    advice = f"{text} Merge that, resolve the files, commit, and ask for review again."
    said = telling(MessageKind.CONFLICT, task, owner, (found.id, task.seat), advice, command=merge)
    yield open_row(
        Kind.CONFLICT, task, clock, found, text, Action.RESOLVE_CONFLICT, commands, says=said
    )


WAIT = WaitKind(Kind.CONFLICT, has_begun, _rows)
