"""The facts behind the waits of a set of tasks, loaded in a fixed number of queries."""

from collections.abc import Callable, Iterable
from functools import cache, reduce
from operator import or_

from django.db.models import (
    BooleanField,
    Case,
    Exists,
    ExpressionWrapper,
    OuterRef,
    Q,
    QuerySet,
    When,
)
from django.db.models.expressions import RawSQL
from django.db.models.functions import Coalesce

from notifications.models import Notification
from notifications.waits.facts import CLOSEOUT_PHASES as CLOSEOUT_PHASES  # A released name.
from notifications.waits.facts import Clock, HandbackFact, MergeFact, QueueFact, TaskFacts, WaitFact
from notifications.waits.kinds import WAITS
from notifications.waits.structs import NotificationRow
from tasks import times
from tasks.backlog.obstacles import (
    cancelled_ancestor,
    cancelled_dependency,
    deferred_by,
    open_child,
    open_dependency,
)
from tasks.backlog.selectors import has_event, is_open, only, status_changes, unfinished
from tasks.config import BLOCKED, REVIEW, TODO
from tasks.facts.dating import Dates
from tasks.facts.selectors import evidence_rows, reviews_of
from tasks.facts.structs import HandoffRow
from tasks.landing.structs import LandingRow
from tasks.lanes.checkouts import checkouts
from tasks.models import (
    Checkpoint,
    Event,
    Evidence,
    FieldChange,
    Handoff,
    IssueLink,
    Landing,
    MergeState,
    PullRequest,
    Question,
    QueueResult,
    Session,
    Submission,
    Task,
)
from tasks.models.facts import CheckpointKind, Purpose
from tasks.models.trackers import Service
from tasks.questions.selectors import questions_of
from tasks.sessions.links import by_holder, session_of
from tasks.sessions.panes import Pane
from tasks.store.connection import among, snapshot
from tasks.store.prepared import prepared_rows
from tasks.structs import AnyFact, rows
from tasks.trackers.selectors import issue_link_rows, latest_pull_requests
from tasks.trackers.structs import PullRequestRow
from tasks.workspace import current_config

_COLUMNS = ("id", "title", "status", "owner", "seat", "commit", "review_domains")
_LATER_COLUMNS = ("role", "caller", "branch", "no_change", "due")
# Few tasks have a fact of these kinds, so their tables are read only if one does.
_RARE = [fact.event_kind for fact in (Question, Landing, MergeState, QueueResult)]
_TRACKED = [IssueLink.event_kind, PullRequest.event_kind]
_MARKER = "handback__supersession__marker"
_HANDBACK_COLUMNS = {
    "next_action": "payload",
    "completion_state": "handback__completion_state",
    "cross_role": "handback__cross_role",
    "evidence": "handback__evidence",
    "approval_boundary": "handback__approval_boundary",
    "superseded_at": f"{_MARKER}__created_at",
    "supersede_reason": f"{_MARKER}__notes",
    "supersede_evidence": f"{_MARKER}__artifact",
    "replacement_id": "handback__supersession__replacement",
}

_handoffs = prepared_rows(HandoffRow, lambda ids: Handoff.objects.filter(task__in=ids))
_handbacks = prepared_rows(
    HandbackFact,
    lambda ids: Handoff.objects.filter(task__in=ids, purpose=Purpose.HANDBACK),
    **_HANDBACK_COLUMNS,
)
_notifications = prepared_rows(
    NotificationRow, lambda ids: Notification.objects.filter(task__in=ids)
)
_waits = prepared_rows(
    WaitFact,
    lambda ids: Checkpoint.objects.filter(task__in=ids).exclude(kind=CheckpointKind.PROGRESS),
    closed_at="closed_by__created_at",
)
_landings = prepared_rows(LandingRow, lambda ids: Landing.objects.filter(task__in=ids))
_merge_states = prepared_rows(MergeFact, lambda ids: MergeState.objects.filter(task__in=ids))
_queue_results = prepared_rows(
    QueueFact,
    lambda ids: QueueResult.objects.filter(task__in=ids).annotate(is_answered=_was_sent_again()),
)


@snapshot()
def load(tasks: QuerySet[Task]) -> list[TaskFacts]:
    # A child cannot start under a blocked task, so it does not explain the block.
    waits_for = Case(
        When(status=BLOCKED, then=Coalesce(open_dependency(), deferred_by())),
        When(
            Q(owner="") & ~Q(status=TODO),
            then=Coalesce(open_dependency(), open_child(), deferred_by()),
        ),
    )
    cancelled = Coalesce(cancelled_ancestor(), cancelled_dependency(inherited=False))
    records = tasks.order_by("key").values_list(
        *_COLUMNS,
        ExpressionWrapper(~is_open(), BooleanField()),
        *_LATER_COLUMNS,
        waits_for,
        Case(When(status=TODO, then=cancelled)),
        has_event(_RARE),
        has_event(_TRACKED),
    )
    found, orphans, rare, tracked, shared = {}, {}, [], [], cache(checkouts)
    for (
        *columns,
        role,
        caller,
        branch,
        no_change,
        due,
        obstacle,
        cause,
        has_rare,
        is_tracked,
    ) in records:
        task = TaskFacts(*columns)
        task.branch, task.no_change, task.due, task.waits_for = branch, no_change, due, obstacle
        task.role, task.caller, task.checkouts, found[task.id] = role, caller, shared, task
        if cause:
            orphans[task.id] = cause
        if has_rare:
            rare.append(task.id)
        if is_tracked:
            tracked.append(task.id)
    _fill(found, rare, orphans)
    if tracked:
        _fill_from_trackers(found, among(tracked))
    _find_panes([task for task in found.values() if task.seat and not task.finished])
    return list(found.values())


def facts_of(task: Task) -> TaskFacts:
    return load(Task.objects.filter(id=task.id))[0]


def _fill(by_id: dict[str, TaskFacts], rare: list[str], orphans: dict[str, str]) -> None:
    """`orphans` has, by a task's id, the cancelled task that it needs."""
    dates = Dates(times.now())

    def file(facts: Iterable[AnyFact], under: Callable[[TaskFacts], list[AnyFact]]) -> None:
        for fact in sorted(facts, key=lambda fact: fact.id):
            under(by_id[fact.task_id]).append(dates.correct(fact))

    file(status_changes(by_id), lambda task: task.moves)
    file(_handoffs(by_id), lambda task: task.handoffs)
    file(_notifications(by_id), lambda task: task.notifications)
    file(reviews_of(by_id), lambda task: task.reviews)
    file(_waits(by_id), lambda task: task.checkpoints)
    if any(row.purpose == Purpose.HANDBACK for task in by_id.values() for row in task.handoffs):
        file(_handbacks(by_id), lambda task: task.handbacks)
    if rare:
        file(questions_of(rare), lambda task: task.questions)
        file(_landings(rare), lambda task: task.landings)
        file(_merge_states(rare), lambda task: task.merge_states)
        file(_queue_results(rare), lambda task: task.queue_results)
    moves = status_changes(orphans.values()) if orphans else []
    last = {move.task_id: dates.correct(move) for move in sorted(moves, key=lambda move: move.id)}
    for task in by_id.values():
        task.review_entries = [move for move in task.moves if move.new == REVIEW]
        task.cancellation = last.get(orphans.get(task.id, ""))


def _fill_from_trackers(by_id: dict[str, TaskFacts], ids: RawSQL) -> None:
    for link in issue_link_rows(IssueLink.objects.filter(task__in=ids)):
        by_id[link.task_id].issue_links.append(link)
    pulls = latest_pull_requests(PullRequest.objects.filter(task__in=ids))
    for pull in rows(PullRequestRow, pulls):
        by_id[pull.task_id].pull_request = pull
    on_heads = Evidence.objects.filter(task__in=ids, commit__in=pulls.values("head"))
    for row in evidence_rows(on_heads.filter(source=Service.GITHUB)):
        by_id[row.task_id].github_checks.append(row)


def _was_sent_again() -> Exists:
    sent = Q(kind=Submission.event_kind) | Q(kind=FieldChange.event_kind, subject="commit")
    return Exists(Event.objects.filter(sent, task=OuterRef("task"), id__gt=OuterRef("id")))


def _find_panes(held: list[TaskFacts]) -> None:
    if not held:
        return
    config = current_config()
    in_panes = Session.objects.filter(ended_at=None).exclude(pane="").order_by("started_at")
    sessions = by_holder(config, in_panes)
    for task in held:
        if session := session_of(config, sessions, task.owner, task.seat, task.caller):
            task.pane = Pane(session.pane, session.pane_server)


def waiting_tasks(task_id: str = "", *, also: Iterable[str] = ()) -> QuerySet[Task]:
    """One task, or all that some kind of wait can concern."""
    if task_id:
        return only(task_id)
    clock = Clock.read()
    conditions = dict.fromkeys(wait.among for wait in WAITS.values() if wait.among)
    first, *rest = (wait.outlasts() for wait in WAITS.values() if wait.outlasts)
    others = Task.objects.filter(id__in=among([*first.union(*rest), *also]))
    still_open = unfinished().filter(reduce(or_, (condition(clock) for condition in conditions)))
    return Task.objects.filter(id__in=still_open.values("id").union(others.values("id")))
