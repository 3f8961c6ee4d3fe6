"""Facts as commands, pages and MCP show them."""

from datetime import datetime

from msgspec import Struct

from tasks.models.facts import (
    SUPERSEDE_MARKER,
    CheckpointKind,
    CheckpointState,
    Purpose,
    RanOn,
    Result,
    Verdict,
)
from tasks.structs import FactRow


class EvidenceRow(FactRow):
    command_text: str
    result: Result
    observed: bool
    commit: str
    dirty: bool | None
    duration_seconds: float | None
    artifact: str
    artifact_type: str
    regression_pack: str
    notes: str
    retracted: bool
    retraction_reason: str
    check: str  # the name of the required check that it is a run of
    tree: str
    elsewhere: bool  # It was not run on the task's branch.
    source: str  # `github` for a check that ran there
    ran_on: str  # `merge` or `base`, if GitHub ran it on other files than the commit's
    retried_tests: str  # a few of those that passed only on a retry

    @property
    def failed(self) -> bool:
        return self.result in (Result.FAIL, Result.PARTIAL)

    @property
    def proof(self) -> str:
        """How Fairway knows of it."""
        if self.source:
            return f"from GitHub, {self.place}" if self.ran_on else "from GitHub"
        return "observed" if self.observed else "reported"

    @property
    def place(self) -> str:
        """Where it ran, in words. Empty if that was on its commit."""
        return self.ran_on and RanOn(self.ran_on).label

    @property
    def is_marker(self) -> bool:
        """It proves nothing, and only says that a handback was superseded."""
        return self.artifact_type == SUPERSEDE_MARKER


class RetractionRow(FactRow):
    evidence_id: int
    reason: str


class HandoffRow(FactRow):
    to: str
    purpose: Purpose
    lifts_boundary: bool
    payload: str


class ReviewRow(FactRow):
    reviewer: str
    domain: str
    verdict: Verdict
    commit: str
    reason: str
    other_commit: bool  # given on another commit than the task's
    carried: bool  # Git has shown that to be the same change.
    dismissed: bool  # on GitHub, so it counts for nothing
    lapsed: str  # why an approval no longer counts, whatever its commit


class OverrideRow(FactRow):
    reason: str
    checks: list[str]


class CheckpointRow(FactRow):
    kind: CheckpointKind
    state: CheckpointState
    owner: str
    target_close_by: datetime | None
    label: str
    target: str
    next_action: str
    artifact: str
    summary: str


class CheckpointStatus(CheckpointRow):
    due_at: datetime | None  # None once it is done, parked or abandoned
    stale: bool


class RoutedReview(Struct):
    id: str
    task_id: str
    status: str
    commit: str
    review_domains: list[str]
    requests: list[HandoffRow]
