"""All that the rule of a wait may read: a task's facts, the config and the time."""

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from django.db.models import (
    BooleanField,
    Case,
    CharField,
    ExpressionWrapper,
    Q,
    QuerySet,
    Value,
    When,
)
from django.db.models.expressions import RawSQL
from django.db.models.functions import Coalesce
from msgspec import Struct, field

from notifications.waits.structs import NotificationRow, Phase
from tasks.core import times
from tasks.core.structs import FactRow
from tasks.models import (
    IssueLink,
    Landing,
    MergeState,
    PullRequest,
    Question,
    QueueResult,
    Revert,
    Task,
)
from tasks.models.deliveries import CompletionState
from tasks.models.facts import CheckpointKind
from tasks.models.landing import Queued
from tasks.models.proof import Merging
from tasks.records.backlog import ID_ORDER, HistoryRow, has_event
from tasks.records.escalations import Escalation
from tasks.records.facts import SENTENCE_FACTS, CheckpointRow, EvidenceRow, HandoffRow, ReviewRow
from tasks.records.landings import LandingRow, RevertRow
from tasks.records.questions import QuestionRow
from tasks.records.readiness import (
    cancelled_ancestor,
    cancelled_dependency,
    deferred_by,
    open_child,
    open_dependency,
    reverted_dependency,
)
from tasks.records.trackers import IssueLinkRow, PullRequestRow
from tasks.store.connection import among
from tasks.store.prepared import prepared_rows
from tasks.verdict.results import GateResult, as_land_sees, stored_results
from tasks.workspace.actors import Pane
from tasks.workspace.config import BLOCKED, TODO, Config
from tasks.workspace.current import current_config

# Few tasks have a fact of these kinds, so their tables are read only if one does.
_RARE = [fact.event_kind for fact in (Question, Landing, MergeState, QueueResult, Revert)]
_TRACKED = [IssueLink.event_kind, PullRequest.event_kind]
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


class MergeFact(FactRow, dict=True):
    state: Merging
    commit: str
    base: str
    files: list[str]
    checks: list[dict[str, Any]]
    overridable: bool
    passed: bool
    builds_on: list[str]

    @cached_property
    def doubts(self) -> list[GateResult]:
        return stored_results(self.checks)


class QueueFact(FactRow):
    state: Queued
    commit: str
    tested: str
    others: dict[str, str]
    culprits: list[str]
    reason: str
    log: str


class TaskSummary(Struct):
    """What the ledger reads first: a task's own columns, and which further queries it needs."""

    id: str
    title: str
    status: str
    owner: str
    seat: str
    commit: str
    review_domains: list[str]
    closed_at: datetime | None
    role: str
    caller: str
    branch: str
    no_change: bool
    checks: list[str]
    due: datetime | None
    stands_still: bool  # It is blocked, or started and without a holder.
    waits_for: str | None  # if it stands still: what it depends on, or is deferred by
    cancelled_id: str | None  # a task that this unstarted one cannot do without
    reverted_id: str | None  # a task that this held one builds on
    has_rare: bool
    is_tracked: bool
    has_other_facts: bool  # those that are told in a sentence


class TaskFacts(TaskSummary):
    """One task, and each kind of its facts, oldest first."""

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
    cancellation: HistoryRow | None = None  # of the task `cancelled_id`
    reverted_dependency: RevertRow | None = None  # of the task `reverted_id`
    escalation: Escalation | None = None
    can_use_land: bool = False  # `land` can test it and put it on main.
    holdups: list[str] = field(default_factory=list)  # tasks that it needs, and that cannot land
    pane: Pane | None = None  # its holder's
    checkouts: Callable[[], dict[str, Path]] = dict  # by branch; read when it is first needed

    @property
    def has_facts(self) -> bool:
        """Return whether the task has any fact that a review wait can rest on. Many have none."""
        kinds = (
            self.review_entries,
            self.handoffs,
            self.notifications,
            self.reviews,
            self.checkpoints,
        )
        return any(kinds)

    @property
    def open_questions(self) -> list[QuestionRow]:
        return [question for question in self.questions if not question.answer_id]

    @property
    def revert(self) -> RevertRow | None:
        """Return the latest fact about a revert of the task's change."""
        return self.reverts[-1] if self.reverts else None

    @property
    def is_reverted(self) -> bool:
        return self.revert is not None and self.revert.is_gone

    @property
    def verdict(self) -> MergeFact | None:
        """Return the last recorded verdict, unless the task has landed since."""
        last = self.merge_states[-1] if self.merge_states else None
        return None if last and self.landings and self.landings[-1].id > last.id else last

    @property
    def has_passed(self) -> bool:
        """Return whether the task has passed the queue, as last recorded."""
        return bool(self.verdict and self.verdict.passed)

    @property
    def unmet_gates(self) -> list[GateResult]:
        """Return the gates that refuse the merge, as last recorded, unless `land` meets them."""
        last = self.verdict
        if not last or last.state not in (Merging.CLEAN, Merging.CONFLICT) or self.finished:
            return []
        doubts = as_land_sees(last.doubts, self.holdups) if self.can_use_land else last.doubts
        return [gate for gate in doubts if not gate.ok]

    def is_acknowledged(self, kind: str, source: FactRow) -> bool:
        """Return whether `wait ack` has ended the wait of this kind that began with `source`."""
        return any(
            row.kind == CheckpointKind.WAIT_ACK and row.label == kind and row.id > source.id
            for row in self.checkpoints
        )


class RuleContext(NamedTuple):
    """With a task's facts, all that the rules of waits depend on."""

    config: Config
    now: datetime

    @classmethod
    def read(cls) -> "RuleContext":
        return cls(current_config(), times.now())

    def due(self, since: datetime) -> datetime:
        return since + self.config.coordinator.notification_ack_timeout

    def is_past(self, due: datetime | None) -> bool:
        return due is not None and self.now > due

    def seconds_past(self, due: datetime | None) -> int:
        return max(0, int((self.now - due).total_seconds())) if due else 0


def summaries_of(task_ids: Iterable[str]) -> list[TaskSummary]:
    """Return the tasks' summaries, in the order of their ids.

    Obstacles depend on the config and the time, so the prepared query cannot find them.
    """
    summaries = _summaries(task_ids)
    if still := {summary.id: summary for summary in summaries if summary.stands_still}:
        # A child cannot start under a blocked task, so it does not explain the block.
        child = Case(When(~Q(status=BLOCKED), then=open_child()))
        obstacle = Coalesce(open_dependency(), child, deferred_by())
        for task_id, other in Task.objects.filter(id__in=among(still)).values_list("id", obstacle):
            still[task_id].waits_for = other
    return summaries


def _annotated(task_ids: RawSQL) -> QuerySet[Task]:
    still = Q(closed_at=None) & (Q(status=BLOCKED) | (Q(owner="") & ~Q(status=TODO)))
    cancelled = Coalesce(cancelled_ancestor(), cancelled_dependency(inherited=False))
    tasks = Task.objects.filter(id__in=task_ids).order_by(ID_ORDER)
    return tasks.annotate(
        stands_still=ExpressionWrapper(still, BooleanField()),
        waits_for=Value(None, CharField()),
        cancelled_id=Case(When(status=TODO, then=cancelled)),
        reverted_id=Case(When(Q(closed_at=None) & ~Q(owner=""), then=reverted_dependency())),
        has_rare=has_event(_RARE),
        is_tracked=has_event(_TRACKED),
        has_other_facts=has_event(SENTENCE_FACTS),
    )


_summaries = prepared_rows(TaskSummary, _annotated)
