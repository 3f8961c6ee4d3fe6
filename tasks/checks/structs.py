"""What `fairway check` reports."""

from msgspec import Struct

from tasks.models.facts import Result
from tasks.verdict.results import GateResult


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


class CheckReport(Struct):
    task_id: str
    commit: str
    tree: str
    ok: bool
    checks: list[CheckRun]
    tests: list[GateResult] = []  # `tests_kept` and `fails_before`, as in the verdict
