"""What `submit` tells the builder."""

from textwrap import indent

from tasks.actions.submit import Submitted
from tasks.core.structs import Check
from tasks.core.text import one_line
from tasks.models.facts import Result
from tasks.workspace.actors import Actor, what_next


def submitted_text(actor: Actor, result: Submitted) -> str:
    # One cause, such as a branch that has moved, may keep several checks from being made.
    said = {_cause(check) for check in result.problems}
    warnings = [
        _gate_line("Warning, ", gate) for gate in result.warnings if _cause(gate) not in said
    ]
    if not result.ok:
        problems = [_gate_line("", check) for check in result.problems]
        lines = [f"{result.task_id} was not submitted.", *problems]
        for run in result.checks:
            if run.result != Result.PASS:
                lines += [f"{run.name}: {run.notes} Its log is {run.log}", indent(run.tail, "  | ")]
        return "\n".join(
            filter(None, [*lines, *warnings, "Mend that, commit, and run the same command again."])
        )
    at = f" at {result.commit[:12]}" if result.commit else ""
    passed = f" Passed: {', '.join(run.name for run in result.checks)}." if result.checks else ""
    asked = "Every approval still stands." if result.review_domains else "It needs no review."
    if result.requested:
        asked = f"It waits for {', '.join(result.requested)}."
    done = f"{result.task_id} is submitted{at}.{passed} {asked}"
    return "\n".join([done, *warnings, what_next(actor)])


def _gate_line(prefix: str, check: Check) -> str:
    fix = f"\n  {check.suggestion}" if check.command else ""
    return f"- {prefix}{check.name}: {_cause(check)}.{fix}"


def _cause(check: Check) -> str:
    return one_line(check.detail).rstrip(".")
