"""The verdict: every check, and the headline that sums them up."""

from msgspec import structs

from tasks.actors import Actor
from tasks.backlog.selectors import is_finished
from tasks.backlog.structs import MergeReadiness
from tasks.config import BLOCKED
from tasks.gates import Check, Outcome, Step, run_gates, worst
from tasks.models import Task
from tasks.text import counted
from tasks.verdict.case import Case
from tasks.verdict.sight import Sight
from tasks.workspace import current_config

_BEFORE_A_MERGE = (Step.MERGE, Step.MERGE_IN_GIT, Step.PROOF)


def verdict(
    task: Task, sight: Sight, *, closer: Actor | None = None, override: bool = False
) -> MergeReadiness:
    """Whether it can be merged or, with a `closer`, closed. It asks git nothing more.

    With `override` it is judged as it would be without `strict`.
    """
    case = Case(task, sight, current_config().gates.strict and not override, closer)
    to_merge = [check for step in _BEFORE_A_MERGE for check in run_gates(task, step, case=case)]
    to_finish = run_gates(task, Step.FINISH, case=case)
    checks = [*to_merge, *(_only_warning(one, closer) for one in to_finish if one not in to_merge)]
    if closer and not case.strict:
        checks = [one if one in to_finish else structs.replace(one, ok=True) for one in checks]
    outcome = worst(check.outcome for check in checks)
    ready = all(check.ok for check in checks)
    return MergeReadiness(task.id, ready, checks, outcome, _headline(case, checks, outcome))


def _only_warning(check: Check, closer: Actor | None) -> Check:
    """What keeps a task from finishing, such as an open child, does not stop its merge."""
    return check if closer or check.ok else structs.replace(check, ok=True, outcome=Outcome.WARN)


def _headline(case: Case, checks: list[Check], outcome: Outcome) -> str:
    """It continues "T-1 is"."""
    if case.task.status == BLOCKED:
        return next(one.detail for one in checks if one.name == "status").removeprefix("it is ")
    count = sum(check.outcome == outcome for check in checks)
    match outcome:
        case Outcome.FAIL:
            return f"not ready: {count} {'gate is' if count == 1 else 'gates are'} unmet"
        case Outcome.UNKNOWN:
            return f"not proven: {counted(count, 'gate')} could not be checked"
        case Outcome.WARN:
            return f"in doubt: {count} {'gate warns' if count == 1 else 'gates warn'}"
    if is_finished(case.task):
        return f"{case.task.status}: every gate is met"
    is_over = case.sight.landing or case.needs_no_change
    return f"ready to {'close' if is_over else 'merge'}: every gate is met"
