"""A task's verdict refuses the merge, for a reason that no review will end."""

from collections.abc import Iterator

from notifications.plan.structs import Concern, Kind
from notifications.waits.actions import Action
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds.base import WaitKind, has_begun, open_row, telling
from notifications.waits.kinds.merge_commands import to_meet
from notifications.waits.kinds.review_complete import review_complete
from notifications.waits.merging import (
    failed_checks,
    is_approved,
    merge_obstacle,
    unfetched_merge,
    unmet_without_a_wait,
)
from notifications.waits.structs import MessageKind
from tasks.errors import suggest
from tasks.git import same_commit
from tasks.outcomes import Outcome
from tasks.suggestions import to_look
from tasks.verdict.results import GateResult


def _rows(task: TaskFacts, clock: Clock) -> Iterator[Concern]:
    if not task.verdict:
        return
    unmet = unmet_without_a_wait(task)
    if not is_approved(task, clock):
        unmet = [gate for gate in unmet if _is_unreported_check(gate, task)]
    if not unmet or failed_checks(task) or unfetched_merge(task, clock):
        return
    text = merge_obstacle(unmet)
    commands = [*to_meet(unmet), to_look(suggest("merge-ready", task.id))]
    said, action = None, Action.MEET_GATES
    if task.owner and any(gate.sends_back for gate in unmet):
        about, then = (task.verdict.id, task.seat), suggest("next", as_=task.owner)
        said = telling(MessageKind.UNMET_GATES, task, task.owner, about, text, command=then)
        action = Action.MEND
    elif any(signal.open for signal in review_complete(task, clock)):
        return  # That row tells the coordinator the same, and this one then takes its place.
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


def _is_unreported_check(gate: GateResult, task: TaskFacts) -> bool:
    """Return whether the result is of a required check that GitHub never started."""
    pull, verdict = task.pull_request, task.verdict
    if not (task.unreported_checks and pull and verdict and same_commit(pull.head, verdict.commit)):
        return False
    # Of a pushed commit, the only other unknown is a check whose result a later `sync` will bring.
    is_unknown = gate.name == "checks" and gate.outcome == Outcome.UNKNOWN
    return is_unknown and gate.command != suggest("sync")


WAIT = WaitKind(Kind.UNMET_GATES, has_begun, _rows)
