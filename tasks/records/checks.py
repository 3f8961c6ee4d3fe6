"""Which checks a task needs, and what their runs on a tree showed."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from tasks.core.privacy import mask
from tasks.git.changes import Changes
from tasks.models import Comparison, Task
from tasks.models.facts import Result
from tasks.records.facts import EvidenceRow, standing_run
from tasks.workspace.config import RequiredCheck
from tasks.workspace.current import current_config

# The gates that a comparison with the base has findings for.
KEPT, FAILS_BEFORE = "tests_kept", "fails_before"
OWN_CHECK = "task-"  # begins the name of a check that only one task has


class CheckRun(Struct):
    name: str
    command: str
    result: Result
    ran: bool  # false if it had passed on this tree before
    flaky: bool
    evidence_id: int
    duration_seconds: float | None
    notes: str
    log: str
    tail: str  # the last lines of its output, unless it passed


class Runs(NamedTuple):
    latest: EvidenceRow | None
    flakiness: str  # why its pass is in doubt, in words that follow the check's name

    @property
    def flaky(self) -> bool:
        return bool(self.flakiness)

    @property
    def passed(self) -> bool:
        return self.latest is not None and self.latest.result == Result.PASS


def all_checks(task: Task) -> list[RequiredCheck]:
    """Return the project's checks, and then the task's own."""
    configured = current_config().checks
    always_run = {check.run for check in configured if not (check.paths or check.github)}
    own = [command for command in task.checks if command not in always_run]
    return [*configured, *(RequiredCheck(f"{OWN_CHECK}{n}", run) for n, run in enumerate(own, 1))]


def required_checks(task: Task, changes: Changes | None) -> list[RequiredCheck]:
    """Return the checks that cover the change, or every check if the change is not known."""
    return [
        check
        for check in all_checks(task)
        if not check.paths or not changes or changes.touching(check.paths)
    ]


def comparison_of(task: Task, check: RequiredCheck, tree: str) -> Comparison | None:
    found = Comparison.objects.filter(task=task, command_text=mask(check.run), tree=tree)
    return found.order_by("id").last()


def runs_of(check: RequiredCheck, tree: str, evidence: Iterable[EvidenceRow]) -> Runs:
    command = mask(check.run)
    runs = [
        row
        for row in evidence
        if row.tree == tree
        if (row.check and row.command_text == command)
        or (row.source and row.command_text == check.on_github)
    ]
    latest = standing_run(runs) if runs else None
    same = runs if tree else runs[-1:]  # With no tree, the files may have changed between runs.
    return Runs(latest, _flakiness(same) if latest and latest.result == Result.PASS else "")


def _flakiness(runs: list[EvidenceRow]) -> str:
    if any(row.result == Result.FAIL for row in runs):
        same = "change" if any(row.ran_on for row in runs) else "tree"
        return f"failed and then passed on the same {same}"
    retried = next((row.retried_tests for row in reversed(runs) if row.retried_tests), "")
    return retried and f"passed {retried} only on a retry"
