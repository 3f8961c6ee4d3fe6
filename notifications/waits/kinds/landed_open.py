"""A task's change is on the main branch, or is said to be, and the task is not closed."""

from collections.abc import Iterator

from notifications.plan.structs import Concern, Kind
from notifications.waits.actions import Action
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds.base import WaitKind, has_begun, move_to, open_row
from notifications.waits.kinds.merge_commands import to_meet
from notifications.waits.merging import current_landing, merge_state
from tasks.config import DONE
from tasks.errors import ShellCommand, suggest
from tasks.models.proof import How, Merging
from tasks.outcomes import Outcome
from tasks.placeholders import Placeholder
from tasks.suggestions import Suggestion, to_look
from tasks.verdict.results import GateResult


def _rows(task: TaskFacts, clock: Clock) -> Iterator[Concern]:
    if task.finished or not (landing := current_landing(task, clock)):
        return
    seen = merge_state(task, Merging.LANDED)
    doubts = [gate for gate in seen.doubts if gate.outcome != Outcome.OFF] if seen else []
    verb = "is said to be in" if landing.how == How.REPORTED else "landed in"
    text = f"It {verb} {landing.commit[:12]}."
    if doubts:
        worst_first = sorted(doubts, key=lambda check: -check.outcome.rank)
        lead = "In doubt" if all(gate.ok for gate in doubts) else "Unmet"
        text += f" {lead}: {'; '.join(f'{one.name} ({one.detail})' for one in worst_first)}."
    commands = [move_to(task, clock, "Close it", DONE)]
    if unmet := [check for check in doubts if not check.ok]:
        commands = _to_meet(task, unmet, overridable=bool(seen and seen.overridable))
    yield open_row(
        Kind.LANDED_OPEN,
        task,
        clock,
        landing,
        text,
        Action.CLOSE_TASK,
        commands,
        commit=landing.commit,
    )


def _to_meet(task: TaskFacts, unmet: list[GateResult], *, overridable: bool) -> list[Suggestion]:
    """Only `sync` closes the task, so each fix ends with that."""
    commands = [
        Suggestion(fix.label, ShellCommand(fix.to_paste, suggest("sync"))) for fix in to_meet(unmet)
    ]
    if overridable:
        override = suggest("set-status", task.id, DONE, override=True, reason=Placeholder.WHY)
        commands.append(Suggestion("Close it without that proof", override))
    return commands or [
        Suggestion("Once that is met", suggest("sync")),
        to_look(suggest("merge-ready", task.id)),
    ]


WAIT = WaitKind(Kind.LANDED_OPEN, has_begun, _rows)
