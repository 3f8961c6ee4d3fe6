"""All that the gates read: a task, its facts, the config, and what git showed.

Loading a snapshot asks git nothing, so it can be done inside a write.
"""

from dataclasses import dataclass, field

from django.db.models import Max, Q

from tasks.core.errors import Refusal
from tasks.git import same_commit
from tasks.git.changes import Changes
from tasks.models import (
    Carry,
    Closure,
    Comparison,
    Dependency,
    Event,
    FieldChange,
    Handoff,
    Override,
    PullRequest,
    QueueResult,
    RecordedPacket,
    Revert,
    Review,
    StatusChange,
    Task,
)
from tasks.models.landing import Queued
from tasks.models.task import IMPORTED
from tasks.records.backlog import is_finished, is_open
from tasks.records.checks import all_checks, required_checks
from tasks.records.contract import Loosening, contract_warnings, loosenings
from tasks.records.deliveries import PendingHandback, pending_handbacks
from tasks.records.escalations import Judgement, undecided_rejection
from tasks.records.facts import EvidenceRow, ReviewRow, counted_evidence, recorded_packs, reviews_of
from tasks.records.holders import Contributors, contributors_of
from tasks.records.landings import latest_revert, open_reverts, standing_landings
from tasks.records.lanes import base_of
from tasks.records.readiness import reverted_dependency
from tasks.records.reviews import approves, needed_domains
from tasks.records.stacks import dependencies_along_the_line, prerequisites, refused_among
from tasks.records.trackers import pull_request_of
from tasks.verdict.git_snapshot import GitSnapshot
from tasks.verdict.recorded import closure_of
from tasks.verdict.results import Stage
from tasks.work.scope import scope_check
from tasks.workspace.actors import Actor
from tasks.workspace.config import BLOCKED, CANCELLED, Config, RequiredCheck
from tasks.workspace.current import current_config, current_workspace, holding_the_config
from tasks.workspace.reading import UncommittedRules


@dataclass
class Snapshot:
    """`load_snapshot` fills these fields from the store, and a test can write them by hand."""

    task: Task
    config: Config
    git: GitSnapshot

    # What is being asked.
    stage: Stage = Stage.MERGE
    summary: str = ""  # what a builder submits with
    unsaved: str = ""  # what is wrong with the worktree that it submits from
    closer_contributed: bool = False

    domains: list[str] = field(default_factory=list)  # those that must approve
    reviews: list[ReviewRow] = field(default_factory=list)
    rejection: Judgement | None = None  # that the coordinator has yet to decide on
    carried: set[int] = field(default_factory=set)  # approvals recorded to hold for this commit
    has_contributors: bool = False
    own_reviews: set[int] = field(default_factory=set)  # those that a contributor gave
    worktree_reviews: set[int] = field(default_factory=set)  # those from a linked worktree

    checks: list[RequiredCheck] = field(default_factory=list)  # the project's and the task's
    needed_checks: list[RequiredCheck] = field(default_factory=list)  # those for this change
    contributors_chose_checks: bool = False  # They added each one that the task has.
    evidence: list[EvidenceRow] = field(default_factory=list)
    # By a check's command, and then by a gate's name: an outcome and its detail.
    comparisons: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    regression_packs: list[str] = field(default_factory=list)

    violations: list[str] = field(default_factory=list)  # also in files that are not committed
    drift: list[str] = field(default_factory=list)
    scope_problem: Refusal | None = None
    lane_base: str = ""  # if the lane is stacked
    open_dependencies: list[str] = field(default_factory=list)  # those that have not landed
    reverted_dependency: str = ""
    bases: list[str] = field(default_factory=list)  # unfinished tasks that it was built on
    # Tasks whose commits it has, and that were refused or have landed as another change.
    dropped_bases: list[str] = field(default_factory=list)
    cancelled_dependency: Dependency | None = None  # on one of those
    base_refused_at: int = 0  # the id of the fact after which the queue left one of those out
    revert: Revert | None = None  # the latest, which may not be recorded yet
    queue_results: list[QueueResult] = field(default_factory=list)  # oldest first
    pull_request: PullRequest | None = None

    uncommitted_rules: UncommittedRules | None = None
    loosenings: list[Loosening] = field(default_factory=list)
    contract_warnings: list[str] = field(default_factory=list)
    has_handoff: bool = False
    pending_handbacks: list[PendingHandback] = field(default_factory=list)
    open_children: list[str] = field(default_factory=list)
    has_real_children: bool = False  # No agent added, adopted or imported them.
    children_prove_nothing: bool = False  # Each was closed by hand, or by an override.
    previous_status: str = ""
    status_reason: str = ""
    is_reopened: bool = False  # since it was last approved
    was_closed_by_hand: bool = False

    @property
    def changes(self) -> Changes | None:
        return self.git.changes

    @property
    def commit(self) -> str:
        """Return the commit that is judged."""
        return self.git.head or self.task.commit

    @property
    def is_empty(self) -> bool:
        """Return whether the task is known to have no commits that change anything."""
        if self.changes:
            return not self.changes.committed
        task, git = self.task, self.git
        if git.problem:
            return git.has_no_repository
        return not task.branch and (not task.commit or (bool(git.head) and git.fork == git.head))

    @property
    def rests_on_children(self) -> bool:
        """Return whether the task has children, and no commits of its own."""
        return self.has_real_children and self.is_empty

    @property
    def needs_no_change(self) -> bool:
        return self.rests_on_children or (self.task.no_change and self.is_empty)

    @property
    def needs(self) -> list[str]:
        """Return the tasks that must land before this one, or with it."""
        needed = [
            *self.open_dependencies,
            self.reverted_dependency,
            *self.bases,
            *self.git.brings_along,
        ]
        return list(dict.fromkeys(filter(None, needed)))

    @property
    def left_out(self) -> QueueResult | None:
        """Return the result that left this change out of the queue, until a later run passes it."""
        # A conflict with main itself is for `clean_merge`, which knows when it is over.
        results = [
            row
            for row in self.queue_results
            if row.state != Queued.CONFLICT or row.others or (row.base and not self.git.merges)
        ]
        if not results or self.git.landing or results[-1].state == Queued.PASSED:
            return None
        return results[-1] if results[-1].commit in self.git.same_change else None

    @property
    def has_passed(self) -> bool:
        """Return whether this very commit passed in the last run of the queue that tested it."""
        last = self.queue_results[-1] if self.queue_results else None
        if last is None or last.id < self.base_refused_at:  # That pass may have rested on the base.
            return False
        return last.state == Queued.PASSED and last.commit == self.git.head

    def is_here(self, row: EvidenceRow) -> bool:
        """Return whether the evidence is of the commit that is judged, or of its tree."""
        has_its_tree = bool(row.tree) and row.tree == self.git.tree
        return has_its_tree or same_commit(row.commit, self.commit)


@holding_the_config()
def load_snapshot(task: Task, git: GitSnapshot, *, closer: Actor | None = None) -> Snapshot:
    """Return what the gates need to judge a merge or, with a `closer`, the closing of the task."""
    snapshot, contributors = Snapshot(task, current_config(), git), contributors_of(task)
    if closer:
        snapshot.stage, snapshot.closer_contributed = Stage.DONE, contributors.include(closer)
    # Most tasks have few kinds of fact, and are spared the queries for the rest.
    kinds = set(Event.objects.filter(task=task).values_list("kind", flat=True))
    _load_children(snapshot, contributors)
    _load_reviews(snapshot, contributors, kinds)
    _load_checks(snapshot, contributors, kinds)
    _load_change(snapshot, kinds)
    _load_history(snapshot, contributors, kinds)
    return snapshot


def _load_children(snapshot: Snapshot, contributors: Contributors) -> None:
    task = snapshot.task
    children = Task.objects.filter(parent=task).exclude(status=CANCELLED)
    if not children.exists():
        return
    still_open = children.filter(is_open() | Q(id__in=open_reverts().values("task")))
    snapshot.open_children = list(still_open.order_by("key").values_list("id", flat=True))
    adoptions = FieldChange.objects.filter(task__in=children, field="parent", new=task.id)
    arrivals = StatusChange.objects.filter(Q(old="") | Q(reason=IMPORTED), task__in=children)
    ids = [*adoptions.values_list("id", flat=True), *arrivals.values_list("id", flat=True)]
    by_agents = Event.objects.filter(
        Q(id__in=contributors.editors_among(ids)) | (Q(id__in=ids) & ~Q(worktree=""))
    )
    real = children.exclude(id__in=by_agents.values("task"))
    snapshot.has_real_children = real.exists()
    excused = Closure.objects.filter(by_hand=True).values("task"), Override.objects.values("task")
    proven = real.exclude(id__in=excused[0]).exclude(id__in=excused[1])
    snapshot.children_prove_nothing = snapshot.has_real_children and not proven.exists()


def _load_reviews(snapshot: Snapshot, contributors: Contributors, kinds: set[str]) -> None:
    task = snapshot.task
    snapshot.reviews = reviews = reviews_of([task.id])
    snapshot.domains = needed_domains(
        task, snapshot.changes, reviews, only_named=snapshot.rests_on_children
    )
    snapshot.rejection = undecided_rejection(task, reviews)
    snapshot.has_contributors = bool(contributors.roles)
    if not (approvals := [review for review in reviews if approves(review)]):
        return
    ids = [review.id for review in approvals]
    snapshot.own_reviews = contributors.authors_among(ids)
    snapshot.own_reviews |= {
        review.id for review in approvals if contributors.has_role(review.reviewer)
    }
    if not contributors.roles:
        in_worktrees = Event.objects.filter(id__in=ids).exclude(worktree="")
        snapshot.worktree_reviews = set(in_worktrees.values_list("id", flat=True))
    if Carry.event_kind in kinds:
        carries = Carry.objects.filter(task=task, commit=snapshot.commit)
        snapshot.carried = set(carries.values_list("review", flat=True))


def _load_checks(snapshot: Snapshot, contributors: Contributors, kinds: set[str]) -> None:
    task = snapshot.task
    snapshot.checks = all_checks(task)
    snapshot.needed_checks = required_checks(task, snapshot.changes)
    snapshot.evidence = counted_evidence(task)
    if task.checks and not snapshot.config.checks:
        edits = list(FieldChange.objects.filter(task=task, field="checks"))
        own = contributors.authors_among(edit.id for edit in edits)
        added = {run for edit in edits if edit.id in own for run in {*edit.new} - {*edit.old}}
        snapshot.contributors_chose_checks = {*task.checks} <= added
    if Comparison.event_kind in kinds:
        compared = Comparison.objects.filter(task=task, tree=snapshot.git.tree).order_by("id")
        snapshot.comparisons = dict(compared.values_list("command_text", "findings"))
    if RecordedPacket.event_kind in kinds:
        snapshot.regression_packs = recorded_packs(task)


def _load_change(snapshot: Snapshot, kinds: set[str]) -> None:
    task, git = snapshot.task, snapshot.git
    if git.work and (git.work.branch or git.work.changed):
        try:
            scope = scope_check(task, git.work.changes, ask_git=False, tracked=git.tracked)
            snapshot.violations, snapshot.drift = scope.violations, scope.drift
        except Refusal as problem:
            snapshot.scope_problem = problem
    if git.is_stacked:
        snapshot.lane_base = base_of(task.lane)
    if git.head and not git.landing:
        _load_needs(snapshot)
        reverted = Task.objects.filter(id=task.id).values_list(reverted_dependency(), flat=True)
        snapshot.reverted_dependency = reverted.get() or ""
    recorded = latest_revert(task) if Revert.event_kind in kinds else None
    is_news = git.reverts.revert and git.reverts.after == (recorded and recorded.id)
    snapshot.revert = git.reverts.revert if is_news else recorded
    if QueueResult.event_kind in kinds:
        results = QueueResult.objects.filter(task=task).select_related("run").order_by("id")
        snapshot.queue_results = list(results)
    if PullRequest.event_kind in kinds:
        snapshot.pull_request = pull_request_of(task.id)


def _load_needs(snapshot: Snapshot) -> None:
    links, below = dependencies_along_the_line(snapshot.task), snapshot.git.stack.tasks
    needed = prerequisites(links)
    if not needed and not below:
        return
    landings = standing_landings().filter(task__in=[*needed, *below])
    landed = {*landings.values_list("task", flat=True)}
    snapshot.open_dependencies = [other for other in needed if other not in landed]
    dropped = landed | refused_among(below)
    for other in Task.objects.filter(id__in=below).order_by("key").only("status", "closed_at"):
        is_over = other.id in dropped or is_finished(other, snapshot.config)
        (snapshot.dropped_bases if is_over else snapshot.bases).append(other.id)
    if refused := {*snapshot.dropped_bases} - landed:
        kinds = (StatusChange.event_kind, Review.event_kind)
        events = Event.objects.filter(task__in=refused, kind__in=kinds)
        snapshot.base_refused_at = events.aggregate(last=Max("id", default=0))["last"]
    cancelled = (link for link in links if link.depends_on.status == CANCELLED)
    snapshot.cancelled_dependency = next(
        (link for link in cancelled if link.depends_on_id in below), None
    )


def _load_history(snapshot: Snapshot, contributors: Contributors, kinds: set[str]) -> None:
    task, terminal = snapshot.task, snapshot.config.states.terminal
    snapshot.uncommitted_rules = current_workspace().uncommitted_rules
    snapshot.loosenings = loosenings(task, contributors)
    snapshot.contract_warnings = contract_warnings(task, contributors, snapshot.reviews)
    if Handoff.event_kind in kinds:
        snapshot.has_handoff = True
        snapshot.pending_handbacks = pending_handbacks(task)
    history = StatusChange.objects.filter(task=task).order_by("id")
    moves = list(history.values_list("id", "old", "reason"))
    if moves and task.status == BLOCKED:
        snapshot.status_reason = moves[-1][2]
        snapshot.previous_status = next((old for _, old, _ in moves[::-1] if old != BLOCKED), "")
    if not is_finished(task):
        reopening = max((id_ for id_, old, _ in moves if old in terminal), default=0)
        since = (review for review in snapshot.reviews if review.id > reopening)
        snapshot.is_reopened = bool(reopening) and not any(map(approves, since))
    elif Closure.event_kind in kinds:
        snapshot.was_closed_by_hand = bool((closure := closure_of(task)) and closure.by_hand)
