"""Which tasks are going round in circles, and so wait for the coordinator.

A round is a submitted commit that was sent back, by any number of reviewers or by the queue. Rounds
belong to the task, whoever held it, and only the coordinator's leave starts the count again. The
crew escalates a task too, when its steps get nowhere or cost too much.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from django.db.models import BooleanField, Exists, OuterRef, QuerySet, Value
from django.db.models.expressions import RawSQL

from tasks.core.structs import FactRow
from tasks.git import same_commit
from tasks.models import Checkpoint, CrewEscalation, Handoff, QueueResult, Review, Submission, Task
from tasks.models.facts import ESCALATED, CheckpointKind, Purpose, Verdict
from tasks.models.landing import Queued
from tasks.records.backlog import unfinished
from tasks.records.facts import ReviewRow, reviews_of
from tasks.store.connection import among
from tasks.store.prepared import prepared
from tasks.workspace.current import current_config

QUEUE = "the queue"  # No domain has a space in its name.
BY_THE_CREW = "the crew"
_QUEUE_VERDICTS: dict[str, Verdict] = {
    Queued.PASSED: Verdict.APPROVE,
    Queued.FAILED: Verdict.CHANGES,
    Queued.CONFLICT: Verdict.CHANGES,
}
# Whether a reviewer, the queue or the crew ever objected to the outer task.
# `has_event` says why this is no `Exists`.
_MET_AN_OBJECTION = f"""
    COALESCE(
        (SELECT id FROM tasks_review
         WHERE task_id = tasks_task.id AND verdict <> '{Verdict.APPROVE}' LIMIT 1),
        (SELECT id FROM tasks_queueresult
         WHERE task_id = tasks_task.id AND state <> '{Queued.PASSED}' LIMIT 1),
        (SELECT id FROM tasks_crewescalation WHERE task_id = tasks_task.id LIMIT 1)
    ) IS NOT NULL
"""


class Judgement(FactRow):
    """What a review domain or the queue said of a commit. A review's actor is its reviewer."""

    by: str
    verdict: Verdict
    commit: str
    reason: str


class Request(NamedTuple):
    """The task was handed in."""

    id: int
    to: str  # a domain, or empty for everybody


class History(NamedTuple):
    reviews: list[Judgement]
    rounds: list[list[Judgement]]  # with those in which a reviewer then approved the same commit


class Escalation(NamedTuple):
    cause: Judgement  # the rejection, or what began the last round that was allowed
    rounds: list[list[Judgement]]  # all that the task has had, each with its objections
    rejection: Judgement | None = None  # that the coordinator has yet to decide on


def escalated_tasks() -> list[str]:
    """Return the ids of the escalated tasks."""
    return list(_escalations(unfinished()))


def escalation_of(task: Task) -> Escalation | None:
    return escalations_of([task.id]).get(task.id)


def undecided_rejection(task: Task, reviews: Iterable[ReviewRow]) -> Judgement | None:
    """Return the rejection, in any domain, for which the task with these reviews is escalated."""
    was_rejected = any(review.verdict == Verdict.REJECT for review in reviews)
    return found.rejection if was_rejected and (found := escalation_of(task)) else None


def escalations_of(task_ids: Iterable[str]) -> dict[str, Escalation]:
    """Return the escalation of each of these tasks that has one, in a fixed number of queries."""
    ids = list(task_ids)
    return _escalations(unfinished().filter(id__in=among(ids))) if ids else {}


def _escalations(tasks: QuerySet[Task]) -> dict[str, Escalation]:
    suspects = tasks.filter(RawSQL(_MET_AN_OBJECTION, (), BooleanField()))
    needed = dict(suspects.values_list("id", "review_domains"))
    return _by_the_crew(list(needed)) | _by_rounds(needed) if needed else {}


def last_leave(task_id: str) -> int:
    """Return the id of the fact with which the coordinator last let the task go on, or 0."""
    return _leaves().filter(task=task_id).values_list("id", flat=True).last() or 0


def _by_the_crew(ids: list[str]) -> dict[str, Escalation]:
    """Return the crew's escalations that no leave and no review has come after."""
    later = {"task": OuterRef("task"), "id__gt": OuterRef("id")}
    standing = CrewEscalation.objects.filter(
        ~Exists(_leaves().filter(**later)),
        ~Exists(Review.objects.filter(**later)),
        task__in=among(ids),
    )
    return {
        task: Escalation(Judgement(id_, task, actor, at, BY_THE_CREW, Verdict.CHANGES, "", why), [])
        for id_, task, actor, at, why in standing.values_list(
            "id", "task", "actor", "created_at", "reason"
        )
    }


def histories_of(domains: dict[str, list[str]]) -> dict[str, History]:
    """Return the history of each task that was sent back, given each task's review domains."""
    if not (judgements := _judgements(domains)):
        return {}
    requests, found = _requests(judgements), {}
    for task_id, said in judgements.items():
        # A later pass shows the queue's blame to be wrong. A reviewer may only have given way.
        counted = [row for row in said if row.by == QUEUE or row.verdict != Verdict.APPROVE]
        reviews = [row for row in said if row.by != QUEUE]
        found[task_id] = History(reviews, _rounds(counted, requests[task_id]))
    return found


def _requests(task_ids: Collection[str]) -> defaultdict[str, list[Request]]:
    canonical, ids, requests = current_config().canonical, among(task_ids), defaultdict(list)
    submitted = Submission.objects.filter(task__in=ids).values_list("task", "id", Value(""))
    asked = Handoff.objects.filter(task__in=ids, purpose=Purpose.REVIEW_REQUEST)
    for task_id, fact_id, to in (*submitted, *asked.values_list("task", "id", "to")):
        requests[task_id].append(Request(fact_id, canonical(to)))
    return requests


def _by_rounds(needed: dict[str, list[str]]) -> dict[str, Escalation]:
    if not (judgements := _judgements(needed)):
        return {}
    requests = _requests(judgements)
    allowed = dict(_leaves().filter(task__in=among(judgements)).values_list("task", "id"))
    limit = current_config().coordinator.max_rounds
    return {
        task_id: found
        for task_id, said in judgements.items()
        if (found := _escalation(said, requests[task_id], allowed.get(task_id, 0), limit))
    }


def released_from(seats: Collection[str]) -> set[str]:
    """Return the tasks that the coordinator last took from one of these seats, for another."""
    last = dict(_leaves().filter(task__in=unfinished()).values_list("task", "target"))
    return {task_id for task_id, seat in last.items() if seat and seat in seats}


def _leaves() -> QuerySet[Checkpoint]:
    """Return each time that the coordinator allowed more rounds, oldest first."""
    return Checkpoint.objects.filter(kind=CheckpointKind.WAIT_ACK, label=ESCALATED).order_by("id")


@prepared
def _queue_results(ids: RawSQL) -> QuerySet[Any, Any]:
    found = QueueResult.objects.filter(
        task__in=ids, state__in=_QUEUE_VERDICTS, run__main_failure=""
    )
    return found.values_list("id", "task", "actor", "created_at", "state", "commit", "reason")


def _judgements(needed: dict[str, list[str]]) -> dict[str, list[Judgement]]:
    """Return what was said of each task that was sent back, oldest first, given its domains."""
    canonical = current_config().canonical
    domains = {key: {*map(canonical, names)} for key, names in needed.items()}
    said = [
        Judgement(
            row.id,
            row.task_id,
            row.reviewer,
            row.created_at,
            by,
            row.verdict,
            row.commit,
            row.reason,
        )
        for row in reviews_of(domains)
        if not row.dismissed and (by := canonical(row.domain))
        # A domain that the task does not need only advises, so its changes send nothing back.
        if row.verdict != Verdict.CHANGES or by in (domains[row.task_id] or {by})
    ]
    said += [
        Judgement(fact_id, task_id, actor, at, QUEUE, _QUEUE_VERDICTS[state], commit, reason)
        for fact_id, task_id, actor, at, state, commit, reason in _queue_results(domains)
    ]
    sent_back = {row.task_id for row in said if row.verdict != Verdict.APPROVE}
    by_task = defaultdict(list)
    for row in sorted(said, key=lambda row: row.id):
        if row.task_id in sent_back:
            by_task[row.task_id].append(row)
    return by_task


def _escalation(
    said: list[Judgement], requests: list[Request], allowed_at: int, limit: int
) -> Escalation | None:
    """Return the task's escalation, counting from the fact `allowed_at`."""
    approved_at = {row.by: row.id for row in said if row.verdict == Verdict.APPROVE}
    rounds = _rounds(said, requests)
    standing = [
        row for objections in rounds for row in objections if row.id > approved_at.get(row.by, 0)
    ]
    causes = [row for row in standing if row.verdict == Verdict.REJECT and row.id > allowed_at]
    rejection = causes[0] if causes else None
    counted = [objections for objections in rounds if objections[0].id > allowed_at]
    if len(counted) >= limit and any(row in standing for row in counted[-1]):
        causes.append(counted[limit - 1][0])
    return Escalation(min(causes, key=lambda row: row.id), rounds, rejection) if causes else None


def _rounds(said: list[Judgement], requests: list[Request]) -> list[list[Judgement]]:
    """Group the objections by commit, without those whose author then passed that very commit.

    A commit that is handed in again as it is, and comes back from the same judge, is a new round.
    """
    rounds: list[list[Judgement]] = []
    for row in said:
        of_its_commit = [
            objections
            for objections in rounds
            if objections and same_commit(objections[0].commit, row.commit)
        ]
        last = of_its_commit[-1] if of_its_commit else []
        earlier = [other.id for other in last if other.by == row.by]
        was_asked_again = earlier and any(
            earlier[-1] < request.id < row.id and request.to in ("", row.by) for request in requests
        )
        if row.verdict == Verdict.APPROVE:
            last[:] = [other for other in last if other.by != row.by]
        elif last and not was_asked_again:
            last.append(row)
        else:
            rounds.append([row])
    return [objections for objections in rounds if objections]
