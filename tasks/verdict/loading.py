"""Reading a task's snapshot from the store. It asks git nothing, so a write can do it."""

from django.db.models import Q

from tasks.actors import Actor
from tasks.backlog.obstacles import reverted_dependency
from tasks.backlog.selectors import is_finished, is_open
from tasks.checks.selectors import all_checks, required_checks
from tasks.config import BLOCKED, CANCELLED
from tasks.contract.holders import Contributors, contributors_of
from tasks.contract.selectors import contract_warnings, loosenings
from tasks.errors import Refusal
from tasks.facts.deliveries import pending_handbacks
from tasks.facts.selectors import counted_evidence, recorded_packs, reviews_of
from tasks.facts.standing import approves, needed_domains
from tasks.landing.selectors import latest_revert, open_reverts, standing_landings
from tasks.lanes.scope import scope_check
from tasks.lanes.selectors import base_of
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
    StatusChange,
    Task,
)
from tasks.models.task import IMPORTED
from tasks.trackers.selectors import pull_request_of
from tasks.verdict.closures import closure_of
from tasks.verdict.git_snapshot import GitSnapshot
from tasks.verdict.results import Stage
from tasks.verdict.snapshot import Snapshot
from tasks.workspace import current_config, current_workspace


def load_snapshot(task: Task, git: GitSnapshot, *, closer: Actor | None = None) -> Snapshot:
    """Return what the gates need to judge a merge or, with a `closer`, the closing of the task."""
    snapshot, contributors = Snapshot(task, current_config(), git), contributors_of(task)
    if closer:
        snapshot.stage, snapshot.closer_contributed = Stage.DONE, contributors.include(closer)
    # Most tasks have few kinds of fact, and are spared the queries for the rest.
    kinds = set(Event.objects.filter(task=task).values_list("kind", flat=True))
    _load_family(snapshot, contributors)
    _load_reviews(snapshot, contributors, kinds)
    _load_checks(snapshot, contributors, kinds)
    _load_change(snapshot, kinds)
    _load_history(snapshot, contributors, kinds)
    return snapshot


def _load_family(snapshot: Snapshot, contributors: Contributors) -> None:
    task = snapshot.task
    children = Task.objects.filter(parent=task).exclude(status=CANCELLED)
    if not children.exists():
        return
    still_open = children.filter(is_open() | Q(id__in=open_reverts().values("task"))).order_by(
        "key"
    )
    snapshot.open_children = list(still_open.values_list("id", flat=True))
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
        links = Dependency.objects.filter(task=task, depends_on__closed_at=None).order_by("id")
        unlanded = links.exclude(depends_on__in=standing_landings().values("task"))
        snapshot.open_dependencies = list(unlanded.values_list("depends_on", flat=True))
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
