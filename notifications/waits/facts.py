"""All that the rule of a wait may read: a task's facts, the config and the time."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct, field

from notifications.waits.structs import NotificationRow, Phase
from tasks import times
from tasks.backlog.structs import HistoryRow
from tasks.config import Config
from tasks.facts.structs import CheckpointRow, EvidenceRow, HandoffRow, ReviewRow
from tasks.landing.structs import LandingRow, RevertRow
from tasks.models.deliveries import CompletionState
from tasks.models.facts import CheckpointKind
from tasks.models.landing import Queued
from tasks.models.proof import Merging
from tasks.questions.structs import QuestionRow
from tasks.sessions.panes import Pane
from tasks.structs import FactRow
from tasks.trackers.structs import IssueLinkRow, PullRequestRow
from tasks.verdict.results import GateResult, stored_results
from tasks.workspace import current_config

CLOSEOUT_PHASES = (Phase.CLOSEOUT, Phase.NEXT_DECISION)


class HandbackFact(FactRow):
    to: str
    next_action: str
    completion_state: CompletionState
    cross_role: bool
    evidence: list[str]
    approval_boundary: str
    superseded_at: datetime | None
    supersede_reason: str | None
    supersede_evidence: str | None
    replacement_id: int | None


class WaitFact(CheckpointRow):
    closed_at: datetime | None


class MergeFact(FactRow):
    state: Merging
    commit: str
    base: str
    files: list[str]
    checks: list[dict[str, Any]]
    overridable: bool

    @property
    def doubts(self) -> list[GateResult]:
        return stored_results(self.checks)


class QueueFact(FactRow):
    state: Queued
    commit: str
    tested: str
    others: dict[str, str]
    reason: str
    log: str


class TaskFacts(Struct):
    """One task, and each kind of its facts, oldest first."""

    id: str
    title: str
    status: str
    owner: str
    seat: str
    commit: str
    review_domains: list[str]
    finished: bool
    review_entries: list[FactRow] = field(default_factory=list)
    handoffs: list[HandoffRow] = field(default_factory=list)
    handbacks: list[HandbackFact] = field(default_factory=list)
    notifications: list[NotificationRow] = field(default_factory=list)
    reviews: list[ReviewRow] = field(default_factory=list)
    # Live windows, generic waits, and the acknowledgements of other kinds of wait.
    checkpoints: list[WaitFact] = field(default_factory=list)
    moves: list[HistoryRow] = field(default_factory=list)
    questions: list[QuestionRow] = field(default_factory=list)
    landings: list[LandingRow] = field(default_factory=list)
    reverts: list[RevertRow] = field(default_factory=list)
    merge_states: list[MergeFact] = field(default_factory=list)
    queue_results: list[QueueFact] = field(default_factory=list)
    issue_links: list[IssueLinkRow] = field(default_factory=list)
    pull_request: PullRequestRow | None = None
    unreported_checks: list[str] = field(default_factory=list)  # GitHub never started these.
    github_checks: list[EvidenceRow] = field(default_factory=list)
    role: str = ""
    caller: str = ""
    branch: str = ""
    no_change: bool = False
    due: datetime | None = None
    # Only for a task that is blocked or has no holder: what it depends on, or is deferred by.
    waits_for: str | None = None
    cancellation: HistoryRow | None = None  # of a task that this unstarted one cannot do without
    reverted_dependency: RevertRow | None = None  # of a task that this held one builds on
    has_other_facts: bool = False  # those that are told in a sentence
    pane: Pane | None = None  # its holder's
    checkouts: Callable[[], dict[str, Path]] = dict  # by branch; read when it is first needed

    @property
    def has_facts(self) -> bool:
        """Many tasks have none of these, which lets the rule of reviews pass over them quickly."""
        kinds = (
            self.review_entries,
            self.handoffs,
            self.notifications,
            self.reviews,
            self.checkpoints,
        )
        return any(kinds)

    @property
    def revert(self) -> RevertRow | None:
        """The latest fact about a revert of its change."""
        return self.reverts[-1] if self.reverts else None

    @property
    def is_reverted(self) -> bool:
        return self.revert is not None and self.revert.is_gone

    @property
    def verdict(self) -> MergeFact | None:
        """The last that was recorded, unless the task has landed since."""
        last = self.merge_states[-1] if self.merge_states else None
        return None if last and self.landings and self.landings[-1].id > last.id else last

    @property
    def unmet_gates(self) -> list[GateResult]:
        """Those that refuse its merge, as last recorded."""
        last = self.verdict
        is_unmerged = last and last.state in (Merging.CLEAN, Merging.CONFLICT) and not self.finished
        return [gate for gate in last.doubts if not gate.ok] if last and is_unmerged else []

    def is_acknowledged(self, kind: str, source: FactRow) -> bool:
        """Whether `wait ack` has ended the wait of that kind which began with `source`."""
        return any(
            row.kind == CheckpointKind.WAIT_ACK and row.label == kind and row.id > source.id
            for row in self.checkpoints
        )


class Clock(NamedTuple):
    """With a task's facts, all that the rules of waits depend on."""

    config: Config
    now: datetime

    @classmethod
    def read(cls) -> "Clock":
        return cls(current_config(), times.now())

    def due(self, since: datetime) -> datetime:
        return since + self.config.coordinator.notification_ack_timeout

    def is_past(self, due: datetime | None) -> bool:
        return due is not None and self.now > due

    def seconds_past(self, due: datetime | None) -> int:
        return max(0, int((self.now - due).total_seconds())) if due else 0
