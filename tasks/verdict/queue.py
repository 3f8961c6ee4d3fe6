"""Which tasks are in the queue, in which order, and what keeps each from being tested."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Exists, OuterRef, Q

from tasks import git
from tasks.backlog.selectors import unfinished
from tasks.config import RequiredCheck, ReviewPolicy
from tasks.facts.selectors import review_rows
from tasks.facts.standing import approves, standing_reviews
from tasks.models import QueueResult, Review, Task
from tasks.models.landing import Queued
from tasks.queue.structs import QueueItem
from tasks.text import a_few
from tasks.verdict.change_gates import left_out, unseen
from tasks.verdict.git_snapshot import inspect_git
from tasks.verdict.loading import load_snapshot
from tasks.verdict.results import Stage, TaskVerdict
from tasks.verdict.snapshot import Snapshot
from tasks.verdict.table import judge
from tasks.workspace import current_config


@dataclass
class Candidate:
    task: Task
    head: str
    checks: list[RequiredCheck]
    needs: list[str] = field(default_factory=list)  # tasks that must land before it, or with it
    obstacle: QueueItem | None = None
    warnings: list[str] = field(default_factory=list)
    to_settle: str = ""  # the gates that refuse its merge, and that a run of the queue can meet
    left_out: QueueResult | None = None  # the run that left this change out, while that stands

    def item(self, state: Queued, reason: str = "", **details: Any) -> QueueItem:
        details["warnings"] = self.warnings
        return QueueItem(self.task.id, self.task.title, self.head, state, reason, **details)

    def waiting_for(self, missing: list[str]) -> QueueItem:
        reason = f"it needs {a_few(missing)}, which must pass with it or land first"
        return self.item(Queued.HELD, reason, held_by=["dependencies"], tasks=missing)


def approved_tasks() -> list[Task]:
    """By priority, and then by age. It asks git nothing."""
    config, reviews = current_config(), defaultdict(list)
    reviewed = Exists(Review.objects.filter(task=OuterRef("id")))
    needs_none = config.gates.review == ReviewPolicy.NONE
    handed_in = Q(reviewed) | ~Q(commit="") if needs_none else Q(reviewed)
    asked = unfinished().filter(handed_in, no_change=False)
    for review in review_rows(Review.objects.filter(task__in=asked)):
        reviews[review.task_id].append(review)
    return [
        task
        for task in asked.order_by("priority", "created_at", "key").defer("notes")
        if task.review_domains or (needs_none and task.commit)
        if all(
            map(approves, standing_reviews(config, task.review_domains, reviews[task.id]).values())
        )
    ]


@git.remembering()
def line_up() -> list[Candidate]:
    """Return the approved tasks that have not landed, each after those that it needs."""
    found = {}
    for task in approved_tasks():
        if not (seen := inspect_git(task)).landing:
            found[task.id] = _candidate(load_snapshot(task, seen))
    ordered = _in_order(found)
    free: set[str] = set()
    for one in ordered:
        if not one.obstacle and (missing := [other for other in one.needs if other not in free]):
            one.obstacle = one.waiting_for(missing)
        if not one.obstacle:
            free.add(one.task.id)
    return ordered


def _candidate(snapshot: Snapshot) -> Candidate:
    verdict = judge(snapshot)
    candidate = Candidate(
        task=snapshot.task,
        head=snapshot.git.head,
        checks=[check for check in snapshot.needed_checks if check.run],
        needs=snapshot.needs,
        warnings=[result.detail for result in verdict.warnings],
        to_settle="; ".join(map(str, verdict.unmet)),
        left_out=left_out(snapshot),
    )
    candidate.obstacle = _obstacle(candidate, snapshot, verdict)
    return candidate


def _obstacle(candidate: Candidate, snapshot: Snapshot, verdict: TaskVerdict) -> QueueItem | None:
    if snapshot.git.conflict:
        side, merge = snapshot.git.conflict
        reason = f"it conflicts with {side.name} in {a_few(merge.files)}"
        return candidate.item(Queued.CONFLICT, reason, files=merge.files)
    if unmet := [result for result in verdict.checks if Stage.QUEUE in result.stops]:
        names = [*dict.fromkeys(result.name for result in unmet)]
        return candidate.item(Queued.HELD, "; ".join(map(str, unmet)), held_by=names)
    if not candidate.head:  # The gates of git are off.
        return candidate.item(Queued.HELD, unseen(snapshot).detail, held_by=["changes"])
    return None


def _in_order(found: dict[str, Candidate]) -> list[Candidate]:
    """The first that needs none of those that are left. In a loop, simply the first."""
    left, ordered = dict(found), []
    while left:
        ready = (key for key, one in left.items() if not left.keys() & {*one.needs})
        ordered.append(left.pop(next(ready, next(iter(left)))))
    return ordered
