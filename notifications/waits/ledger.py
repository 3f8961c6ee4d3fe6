"""The facts behind the waits of a set of tasks, loaded in a fixed number of queries."""

from collections.abc import Callable, Iterable
from functools import cache, reduce
from operator import or_
from typing import Any

from django.db.models import Q, QuerySet
from msgspec import structs

from notifications.waits.facts import (
    HandbackFact,
    MergeFact,
    QueueFact,
    RuleContext,
    TaskFacts,
    WaitFact,
    summaries_of,
)
from notifications.waits.kinds import WAITS
from notifications.waits.structs import NotificationRow
from tasks.core import times
from tasks.core.structs import AnyFact, rows
from tasks.git.checkouts import recorded_checkouts
from tasks.models import (
    Checkpoint,
    CrewEscalation,
    Evidence,
    Handoff,
    IssueLink,
    Landing,
    MergeState,
    PullRequest,
    QueueResult,
    Revert,
    Task,
)
from tasks.models.deliveries import Notification
from tasks.models.facts import CheckpointKind, Purpose
from tasks.models.landing import Queued
from tasks.models.proof import Reverted
from tasks.models.trackers import PullState, Service
from tasks.records.backlog import get_task, ids_of, is_finished, status_changes, unfinished
from tasks.records.dates import Dates
from tasks.records.escalations import escalations_of
from tasks.records.facts import HandoffRow, evidence_rows, reviews_of
from tasks.records.holders import panes_of
from tasks.records.landings import LandingRow, RevertRow
from tasks.records.questions import questions_of
from tasks.records.reviews import approves
from tasks.records.trackers import PullRequestRow, issue_link_rows, latest_pull_requests
from tasks.store.connection import among, snapshot
from tasks.store.prepared import prepared, prepared_rows, prepared_whole
from tasks.verdict.recorded import holdups_of
from tasks.workspace.config import REVIEW
from tasks.workspace.current import current_config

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
_checkpoints = prepared_rows(
    WaitFact,
    lambda ids: Checkpoint.objects.filter(task__in=ids).exclude(kind=CheckpointKind.PROGRESS),
    closed_at="closed_by__created_at",
)
_landings = prepared_rows(LandingRow, lambda ids: Landing.objects.filter(task__in=ids))
_reverts = prepared_rows(RevertRow, lambda ids: Revert.objects.filter(task__in=ids))
_merge_states = prepared_rows(MergeFact, lambda ids: MergeState.objects.filter(task__in=ids))
_queue_results = prepared_rows(QueueFact, lambda ids: QueueResult.objects.filter(task__in=ids))
_crew_escalations = prepared(
    lambda ids: CrewEscalation.objects.filter(task__in=ids).values_list("task")
)


def _outlasting(*only: Q) -> QuerySet[Any, Any]:
    """Select the ids of the tasks with a wait that goes on after they are finished."""
    first, *rest = (kind.outlasts().filter(*only) for kind in WAITS.values() if kind.outlasts)
    return first.union(*rest)


_all_outlasting = prepared_whole(_outlasting)
_some_outlasting = prepared(lambda ids: _outlasting(Q(task__in=ids)))


def waiting_tasks(task_id: str = "") -> list[str]:
    """Return the id of the one task that is named, or else of all that can have some wait."""
    if task_id:
        return [get_task(task_id).id]
    context = RuleContext.read()
    conditions = dict.fromkeys(kind.among for kind in WAITS.values() if kind.among)
    still_open = unfinished().filter(reduce(or_, (condition(context) for condition in conditions)))
    return [*ids_of(still_open), *(task_id for (task_id,) in _all_outlasting())]


def outlasting_among(task_ids: Iterable[str]) -> set[str]:
    """Return those of the tasks that have a wait which goes on after they are finished."""
    return {task_id for (task_id,) in _some_outlasting(task_ids)}


def facts_of(task: Task) -> TaskFacts:
    return load_facts([task.id])[0]


@snapshot()
def load_facts(task_ids: Iterable[str]) -> list[TaskFacts]:
    config, checkouts = current_config(), cache(recorded_checkouts)
    by_id = {
        summary.id: TaskFacts(
            **structs.asdict(summary), finished=is_finished(summary, config), checkouts=checkouts
        )
        for summary in summaries_of(task_ids)
    }
    dates = Dates(times.now())
    _add_facts(by_id, dates)
    _add_tracker_facts(by_id)
    _add_cancellations(by_id.values(), dates)
    _add_reverted_dependencies(by_id.values(), dates)
    _add_escalations(by_id, dates)
    _add_ways_to_land(by_id)
    held = [task for task in by_id.values() if task.seat and not task.finished]
    for task, pane in zip(held, panes_of(held), strict=True):
        task.pane = pane
    return list(by_id.values())


def _add_facts(by_id: dict[str, TaskFacts], dates: Dates) -> None:
    def add(facts: Iterable[AnyFact], list_of: Callable[[TaskFacts], list[AnyFact]]) -> None:
        for fact in sorted(facts, key=lambda fact: fact.id):
            list_of(by_id[fact.task_id]).append(dates.correct(fact))

    add(status_changes(by_id), lambda task: task.moves)
    add(_handoffs(by_id), lambda task: task.handoffs)
    add(_notifications(by_id), lambda task: task.notifications)
    add(reviews_of(by_id), lambda task: task.reviews)
    add(_checkpoints(by_id), lambda task: task.checkpoints)
    if any(row.purpose == Purpose.HANDBACK for task in by_id.values() for row in task.handoffs):
        add(_handbacks(by_id), lambda task: task.handbacks)
    if rare := [task.id for task in by_id.values() if task.has_rare]:
        add(questions_of(rare), lambda task: task.questions)
        add(_landings(rare), lambda task: task.landings)
        add(_reverts(rare), lambda task: task.reverts)
        add(_merge_states(rare), lambda task: task.merge_states)
        add(_queue_results(rare), lambda task: task.queue_results)
    for task in by_id.values():
        task.review_entries = [move for move in task.moves if move.new == REVIEW]


def _add_escalations(by_id: dict[str, TaskFacts], dates: Dates) -> None:
    suspects = [task.id for task in by_id.values() if task.has_other_facts]
    given_up = {task_id for (task_id,) in _crew_escalations(suspects)}
    sent_back = [
        task.id
        for task in by_id.values()
        if task.id in given_up
        or not all(map(approves, task.reviews))
        or any(result.state != Queued.PASSED for result in task.queue_results)
    ]
    for task_id, found in escalations_of(sent_back).items():
        by_id[task_id].escalation = found._replace(cause=dates.correct(found.cause))


def _add_ways_to_land(by_id: dict[str, TaskFacts]) -> None:
    config, needs = current_config(), {}
    for task in by_id.values():
        if task.finished or task.no_change or not (task.branch or task.commit):
            continue
        has_pull_request = task.pull_request and task.pull_request.state == PullState.OPEN
        can_test = config.gates.git and config.lets_the_queue_test(task.checks)
        task.can_use_land = can_test and not has_pull_request
        if task.can_use_land and task.verdict:
            needs[task.id] = task.verdict.builds_on
    for task_id, holdups in holdups_of(needs).items():
        by_id[task_id].holdups = holdups


def _add_cancellations(tasks: Iterable[TaskFacts], dates: Dates) -> None:
    orphans = [(task, task.cancelled_id) for task in tasks if task.cancelled_id]
    moves = sorted(status_changes([cause for _, cause in orphans]), key=lambda move: move.id)
    last = {move.task_id: dates.correct(move) for move in moves}
    for task, cause in orphans:
        task.cancellation = last.get(cause)


def _add_reverted_dependencies(tasks: Iterable[TaskFacts], dates: Dates) -> None:
    affected = [(task, task.reverted_id) for task in tasks if task.reverted_id]
    found = sorted(_reverts([cause for _, cause in affected]), key=lambda row: row.id)
    last = {row.task_id: dates.correct(row) for row in found if row.state == Reverted.REVERTED}
    for task, cause in affected:
        task.reverted_dependency = last.get(cause)


def _add_tracker_facts(by_id: dict[str, TaskFacts]) -> None:
    if not (tracked := [task.id for task in by_id.values() if task.is_tracked]):
        return
    ids = among(tracked)
    for link in issue_link_rows(IssueLink.objects.filter(task__in=ids)):
        by_id[link.task_id].issue_links.append(link)
    pulls = latest_pull_requests(PullRequest.objects.filter(task__in=ids))
    for pull in rows(PullRequestRow, pulls):
        by_id[pull.task_id].pull_request = pull
    for task_id, names in pulls.values_list("task", "unreported"):
        by_id[task_id].unreported_checks = names
    on_heads = Evidence.objects.filter(task__in=ids, commit__in=pulls.values("head"))
    for row in evidence_rows(on_heads.filter(source=Service.GITHUB)):
        by_id[row.task_id].github_checks.append(row)
