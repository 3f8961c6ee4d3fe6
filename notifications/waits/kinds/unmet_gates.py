"""A task needs no further review, and its verdict still refuses the merge."""

from collections.abc import Iterator

from notifications.plan.structs import Concern, Kind
from notifications.waits.actions import Action
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds.base import WaitKind, has_begun, open_row, telling
from notifications.waits.kinds.merge_commands import to_meet
from notifications.waits.merging import failed_checks, is_approved, unfetched_merge
from notifications.waits.structs import MessageKind
from tasks.errors import suggest
from tasks.suggestions import to_look

# Each of these has a kind of wait of its own.
_TOLD_ELSEWHERE = ("clean_merge", "queue", "status")


def _rows(task: TaskFacts, clock: Clock) -> Iterator[Concern]:
    if not (task.verdict and is_approved(task, clock)):
        return
    unmet = [gate for gate in task.unmet_gates if gate.name not in _TOLD_ELSEWHERE]
    if not unmet or failed_checks(task) or unfetched_merge(task, clock):
        return
    text = f"It cannot be merged yet: {'; '.join(map(str, unmet))}."
    commands = [*to_meet(unmet), to_look(suggest("merge-ready", task.id))]
    said, action = None, Action.MEET_GATES
    if task.owner and any(gate.sends_back for gate in unmet):
        about, then = (task.verdict.id, task.seat), suggest("next", as_=task.owner)
        said = telling(MessageKind.UNMET_GATES, task, task.owner, about, text, command=then)
        action = Action.MEND
    yield open_row(
        Kind.UNMET_GATES,
        task,
        clock,
        task.verdict,
        text,
        action,
        commands,
        says=said,
        commit=task.verdict.commit,
    )


WAIT = WaitKind(Kind.UNMET_GATES, has_begun, _rows)
