"""Which tasks are in the queue, in which order, and what keeps each from being tested."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Exists, OuterRef

from tasks import git
from tasks.backlog.selectors import unfinished
from tasks.checks import gates
from tasks.checks.selectors import required_checks, runs_of
from tasks.config import CANCELLED, RequiredCheck
from tasks.facts.selectors import counted_evidence, review_rows
from tasks.facts.standing import approves, standing_of, standing_reviews
from tasks.gates import Check, Outcome
from tasks.lanes.branches import Base
from tasks.lanes.structs import some_files
from tasks.models import Dependency, Landing, Review, Task
from tasks.models.landing import Queued
from tasks.queue.gates import NAME as LEFT_OUT
from tasks.queue.structs import QueueItem
from tasks.verdict.selectors import verdict
from tasks.verdict.sight import Sight, look
from tasks.workspace import current_config


@dataclass
class Candidate:
    task: Task
    head: str
    checks: list[RequiredCheck]
    needs: list[str] = field(default_factory=list)  # tasks that must land before it, or with it
    obstacle: QueueItem | None = None
    warnings: list[str] = field(default_factory=list)

    def item(self, state: Queued, reason: str = "", **details: Any) -> QueueItem:
        details["warnings"] = self.warnings
        return QueueItem(self.task.id, self.task.title, self.head, state, reason, **details)

    def waiting_for(self, missing: list[str]) -> QueueItem:
        reason = f"it needs {some_files(missing)}, which must pass with it or land first"
        return self.item(Queued.HELD, reason, held_by=["dependencies"], tasks=missing)


def approved_tasks() -> list[Task]:
    """By priority, and then by age. It asks git nothing."""
    config, reviews = current_config(), defaultdict(list)
    reviewed = Exists(Review.objects.filter(task=OuterRef("id")))
    asked = unfinished().filter(reviewed, no_change=False)
    for review in review_rows(Review.objects.filter(task__in=asked)):
        reviews[review.task_id].append(review)
    return [
        task
        for task in asked.order_by("priority", "created_at", "key").defer("notes")
        if (standing := standing_reviews(config, task.review_domains, reviews[task.id]))
        and all(map(approves, standing.values()))
    ]


@git.remembering()
def line_up(main: Base) -> list[Candidate]:
    """Each comes after those that it needs. One that has landed is left out."""
    found = {}
    for task in approved_tasks():
        if not (sight := look(task)).landing:
            changes = sight.work.changes if sight.work else None
            checks = [check for check in required_checks(task, changes) if check.run]
            found[task.id] = one = Candidate(task, sight.head, checks)
            judged = verdict(task, sight).checks
            one.warnings = [check.detail for check in judged if _doubts_the_tests(check)]
            one.obstacle = _obstacle(one, sight, judged)
    if found:
        _find_needs(found, main)
    ordered = _in_order(found)
    free: set[str] = set()
    for one in ordered:
        if not one.obstacle and (missing := [other for other in one.needs if other not in free]):
            one.obstacle = one.waiting_for(missing)
        if not one.obstacle:
            free.add(one.task.id)
    return ordered


def _doubts_the_tests(check: Check) -> bool:
    """The queue's own run cannot show this: a test that was dropped does not fail."""
    return check.name in (gates.KEPT, gates.FAILS_BEFORE) and check.outcome == Outcome.WARN


def _obstacle(one: Candidate, sight: Sight, judged: list[Check]) -> QueueItem | None:
    for side, merge in sight.merges:
        if not merge.clean:
            reason = f"it conflicts with {side.name} in {some_files(merge.files)}"
            return one.item(Queued.CONFLICT, reason, files=merge.files)
    unmet = [check for check in judged if _holds(check, one, sight)]
    commits = {review.commit for review in standing_of(one.task).values() if review}
    if not sight.head:
        cause = sight.problem.message.rstrip(".") if sight.problem else "it has no commit"
        unmet = [Check("changes", False, cause)]
    elif not unmet and not commits - {""} <= sight.same_change:  # Without `strict` that only warns.
        unmet = [Check("reviews", False, f"its head, {sight.head[:12]}, is not what was approved")]
    reason = "; ".join(f"{check.name}: {check.detail}" for check in unmet)
    names = [*dict.fromkeys(check.name for check in unmet)]
    return one.item(Queued.HELD, reason, held_by=names) if unmet else None


def _holds(check: Check, one: Candidate, sight: Sight) -> bool:
    """The queue itself lands a stack in order, runs checks that are due, and retries a failure."""
    if check.ok or check.name == LEFT_OUT or (check.name == "changes" and sight.is_stacked):
        return False
    if check.name == gates.NAME and check.outcome == Outcome.FAIL and check.command:
        evidence = counted_evidence(one.task)
        latest = (runs_of(each, sight.tree, evidence).latest for each in one.checks)
        return any(run and run.failed for run in latest)
    return True


def _find_needs(found: dict[str, Candidate], main: Base) -> None:
    """Its dependencies, and every task whose commits it would bring along.

    A cancelled one can never pass, so that is only warned of.
    """
    links = Dependency.objects.filter(task__in=list(found), depends_on__in=unfinished())
    has_landed = Landing.objects.values("task")
    for task_id, other in links.exclude(depends_on__in=has_landed).values_list(
        "task", "depends_on"
    ):
        found[task_id].needs.append(other)

    def unlanded(head: str) -> set[str]:
        return {*git.git("rev-list", head, f"^{main.commit}", "--").split()}

    heads = git.branch_heads()
    others = (
        unfinished().exclude(branch="").exclude(id__in=has_landed).order_by("claimed_at", "key")
    )
    started = {
        task_id: found[task_id].head if task_id in found else heads.get(branch, "")
        for task_id, branch in others.values_list("id", "branch")
    }
    earliest = min(one.task.created_at for one in found.values())
    given_up = Task.objects.filter(closed_at__gte=earliest, status=CANCELLED).exclude(branch="")
    cancelled = {
        task_id: commit or heads.get(branch, "")
        for task_id, commit, branch in given_up.values_list("id", "commit", "branch")
    }
    for task_id, one in found.items():
        own, is_earlier = unlanded(one.head) if one.head else set(), True
        one.warnings += [
            f"it brings along the commits of {other}, which was cancelled"
            for other, commit in cancelled.items()
            if commit in own
        ]
        for other, head in started.items():
            if other == task_id:
                is_earlier = False
            elif head and (theirs := unlanded(head)) & own:
                # Where neither has all of the other's commits, they are the earlier task's.
                is_below = is_earlier if (head in own) == (one.head in theirs) else head in own
                one.needs += [other] if is_below and other not in one.needs else []


def _in_order(found: dict[str, Candidate]) -> list[Candidate]:
    """The first that needs none of those that are left. In a loop, simply the first."""
    left, ordered = dict(found), []
    while left:
        ready = (key for key, one in left.items() if not left.keys() & {*one.needs})
        ordered.append(left.pop(next(ready, next(iter(left)))))
    return ordered
