"""The merge queue as it stands: which tasks are in it, in which order, and each one's state."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import msgspec
from django.db.models import Exists, OuterRef, Q
from msgspec import Struct

from tasks import git
from tasks.core.errors import suggest
from tasks.core.privacy import mask
from tasks.core.structs import Listing
from tasks.core.text import a_few
from tasks.git.branches import Base, main_branch
from tasks.models import QueueResult, QueueRun, Review, Task
from tasks.models.landing import PASSED_REF, Queued
from tasks.records.backlog import unfinished
from tasks.records.facts import review_rows
from tasks.records.reviews import approves, standing_reviews
from tasks.verdict.change_gates import unseen
from tasks.verdict.git_snapshot import inspect_git
from tasks.verdict.results import Stage, TaskVerdict
from tasks.verdict.snapshot import Snapshot, load_snapshot
from tasks.verdict.table import judge
from tasks.workspace.config import RequiredCheck, ReviewPolicy
from tasks.workspace.current import current_config

_LEFT_OUT = (Queued.FAILED, Queued.CONFLICT, Queued.HELD)


class QueueItem(Struct):
    task_id: str
    title: str
    commit: str
    state: Queued
    reason: str = ""
    held_by: list[str] = []  # the names of the checks that hold it
    tasks: list[str] = []  # those that it failed with, conflicts with, or waits for
    files: list[str] = []  # in which it conflicts
    log: str = ""
    warnings: list[str] = []  # of its verdict, such as a dropped test. They hold nothing up.
    outdated: bool = False  # It was left out, and main or the tasks that it ran with have changed.


class Queue(Listing[QueueItem]):
    commit: str = ""  # what has passed, unless that has lapsed
    command: str = ""  # lands it
    main_failure: str = ""
    # The checks that failed on this main, and passed when run again.
    flaky: list[str] = msgspec.field(default_factory=list)

    @property
    def has_untested(self) -> bool:
        return any(item.state == Queued.UNTESTED or item.outdated for item in self.items)


class QueueTest(Struct):
    main: str
    commit: str  # empty if nothing passed
    passed: list[str]
    failed: list[QueueItem]  # those that went back to their holders
    held: list[QueueItem]
    command: str
    runs: int  # how many commits the checks were run on
    main_failure: str  # If main itself fails, nobody is blamed.
    flaky: list[str] = []  # the checks that failed, and passed when run again


@dataclass
class Candidate:
    task: Task
    head: str
    checks: list[RequiredCheck]
    base: str = ""  # where its own change begins, if main lacks that commit
    has_passed: bool = False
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


@git.cached()
def queue() -> Queue:
    """Return the queue. Raises GitError without a repository or a main branch."""
    main = main_branch()
    candidates = queue_candidates()
    free = {candidate.task.id: candidate for candidate in candidates if not candidate.obstacle}
    runs = list(QueueRun.objects.filter(main=main.commit).order_by("id"))
    # Each run's ref replaces the one before, so only the passes that it holds can be landed.
    commit = git.resolve(PASSED_REF) if runs else ""
    run = next((run for run in reversed(runs) if commit and run.commit == commit), None)
    passed = list(QueueResult.objects.filter(run=run, state=Queued.PASSED)) if run else []
    if not run or not all(_pass_stands(result, free, passed) for result in passed):
        commit, passed = "", []
    passed_ids = {result.task_id for result in passed}
    items: dict[str, QueueItem] = {}
    for candidate in candidates:
        item = candidate.obstacle or _item_of(candidate, main, free, passed_ids)
        stuck = [key for key in candidate.needs if key in items and items[key].state in _LEFT_OUT]
        is_waiting = stuck and not candidate.obstacle
        items[candidate.task.id] = candidate.waiting_for(stuck) if is_waiting else item
    return Queue(
        list(items.values()),
        len(items),
        False,
        commit=commit,
        command=suggest("land") if commit else "",
        main_failure=runs[-1].main_failure if runs else "",
        flaky=sorted({name for run in runs for name in run.flaky}),
    )


@git.cached()
def queue_candidates() -> list[Candidate]:
    """Return the approved tasks that have not landed, each after those that it needs."""
    candidates = {}
    for task in approved_tasks():
        if not (git_snapshot := inspect_git(task)).landing:
            candidates[task.id] = _candidate(load_snapshot(task, git_snapshot))
    ordered = _in_order(candidates)
    free: set[str] = set()
    for candidate in ordered:
        if not candidate.obstacle and (
            missing := [other for other in candidate.needs if other not in free]
        ):
            candidate.obstacle = candidate.waiting_for(missing)
        if not candidate.obstacle:
            free.add(candidate.task.id)
    return ordered


def approved_tasks() -> list[Task]:
    """Return the approved tasks by priority and then by age, without asking git."""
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


def _candidate(snapshot: Snapshot) -> Candidate:
    verdict = judge(snapshot)
    candidate = Candidate(
        task=snapshot.task,
        head=snapshot.git.head,
        checks=[check for check in snapshot.needed_checks if check.run],
        base=snapshot.git.own_base,
        has_passed=snapshot.has_passed,
        needs=snapshot.needs,
        warnings=[result.detail for result in verdict.warnings],
        to_settle="; ".join(map(str, verdict.unmet)),
        left_out=snapshot.left_out,
    )
    candidate.obstacle = _obstacle(candidate, snapshot, verdict)
    return candidate


def _obstacle(candidate: Candidate, snapshot: Snapshot, verdict: TaskVerdict) -> QueueItem | None:
    if snapshot.git.conflict:
        side, merge = snapshot.git.conflict
        reason = f"it conflicts with {side.name} in {a_few(merge.files)}"
        if (result := candidate.left_out) and result.state == Queued.CONFLICT:
            reason = result.reason  # The tasks that it names have landed since.
        return candidate.item(Queued.CONFLICT, reason, files=merge.files)
    if unmet := [result for result in verdict.checks if Stage.QUEUE in result.stops]:
        names = [*dict.fromkeys(result.name for result in unmet)]
        return candidate.item(Queued.HELD, "; ".join(map(str, unmet)), held_by=names)
    if not candidate.head:  # The gates of git are off.
        return candidate.item(Queued.HELD, unseen(snapshot).detail, held_by=["changes"])
    return None


def _in_order(candidates: dict[str, Candidate]) -> list[Candidate]:
    """Return each candidate after those that it needs. In a loop, the first in line goes first.

    Those that have passed come first, so that a newcomer cannot push one out.
    """
    in_line = sorted(candidates.values(), key=lambda candidate: not candidate.has_passed)
    left, ordered = {candidate.task.id: candidate for candidate in in_line}, []
    while left:
        ready = (key for key, candidate in left.items() if not left.keys() & {*candidate.needs})
        ordered.append(left.pop(next(ready, next(iter(left)))))
    return ordered


def _pass_stands(
    result: QueueResult, free: dict[str, Candidate], passed: list[QueueResult]
) -> bool:
    """Return whether a pass is still of the task as it is, with all that the task needs."""
    candidate = free.get(result.task_id)
    return (
        candidate is not None
        and not candidate.left_out
        and candidate.head == result.commit
        and {mask(check.run) for check in candidate.checks} <= {*result.commands}
        and {*candidate.needs} <= {other.task_id for other in passed}
    )


def _item_of(
    candidate: Candidate, main: Base, free: dict[str, Candidate], passed: set[str]
) -> QueueItem:
    if not (result := candidate.left_out):
        untested = candidate.item(Queued.UNTESTED, candidate.to_settle)
        return candidate.item(Queued.PASSED) if candidate.task.id in passed else untested
    heads = {task_id: other.head for task_id, other in free.items()}
    tested = result.others | {result.task_id: result.commit}
    return candidate.item(
        Queued(result.state),
        result.reason,
        tasks=[*result.others],
        files=result.files,
        log=result.log,
        outdated=result.run.main != main.commit or not tested.items() <= heads.items(),
    )
