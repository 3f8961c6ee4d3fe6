"""The checks on a task's change, its contract, its status and its landing."""

from collections.abc import Iterator

from tasks.config import BLOCKED, CANCELLED, IN_PROGRESS, REVIEW, TODO
from tasks.contract.holders import Holders
from tasks.contract.selectors import loosenings
from tasks.errors import suggest
from tasks.gates import Check, Outcome
from tasks.lanes.selectors import base_of
from tasks.lanes.structs import some_files
from tasks.models import Review, StatusChange, Task
from tasks.models.facts import Verdict
from tasks.models.proof import How
from tasks.names import OPERATOR
from tasks.text import one_line
from tasks.verdict.case import Case
from tasks.workspace import CONFIG, HOME, current_config


def changes(task: Task, case: Case) -> Iterator[Check]:
    found = case.changes
    if case.rests_on_children:
        yield Check("changes", True, "it has no change of its own, and rests on its children")
    elif case.needs_no_change:
        yield Check("changes", True, "it changes nothing, as it said when it asked for review")
    elif not found:
        yield case.unseen("changes")
    elif not found.committed:
        detail = "no commit changes anything. If that is meant, as for research, say so"
        yield case.finding("changes", detail, suggest("route", "review", task.id, no_change=True))
    elif case.sight.is_stacked:
        base = base_of(task.lane)
        detail = f"it is stacked on {base}, whose commits it would bring along. Land {base} first"
        yield case.finding("changes", detail, suggest("lane", "status", task.lane), looks=True)
    elif f"{HOME}/{CONFIG}" in found.paths:
        detail = f"it changes {HOME}/{CONFIG}, which says how all work is judged"
        yield Check(
            "changes", True, detail, suggest("scope", "check", task.id), Outcome.WARN, looks=True
        )
    else:
        yield Check("changes", True, f"it changes {some_files(found.paths)}")


def contract(task: Task, case: Case) -> Iterator[Check]:
    if case.loosenings:
        detail = "a holder changed " + "; ".join(map(str, case.loosenings))
        yield case.finding("contract", detail, suggest("task-detail", task.id), looks=True)
    elif early := loosenings(task, _before_the_claim(case.holders)):
        detail = "before the claim, a holder changed " + "; ".join(map(str, early))
        yield Check(
            "contract", True, detail, suggest("task-detail", task.id), Outcome.WARN, looks=True
        )
    elif case.holders.roles:
        yield Check("contract", True, "no holder has loosened it")


def _before_the_claim(holders: Holders) -> Holders:
    """A person who writes a task, and then takes it, was only drafting."""
    return holders._replace(roles=holders.roles - {OPERATOR}, since=0)


def landed(task: Task, case: Case) -> Iterator[Check]:
    """A task that is yet to be merged is not at fault for that, until somebody closes it."""
    landing, main = case.sight.landing, current_config().fairway.main_branch
    if landing and landing.how == How.REPORTED:
        detail = f"it is said to be in {landing.commit[:12]}, where git does not show this change"
        if case.closer and case.holders.include(case.closer):
            yield case.finding("landed", f"{detail}. Only somebody who never held it can close it")
        else:
            yield Check(
                "landed", True, detail, f"git show {landing.commit[:12]}", Outcome.WARN, looks=True
            )
    elif landing:
        how = How(landing.how).label
        yield Check("landed", True, f"it reached {main} in {landing.commit[:12]}, by {how}")
    elif case.closer and not case.needs_no_change:
        if case.changes:
            yield case.finding("landed", f"its change is not on {main}. Merge it first")
        else:
            yield case.unseen("landed")


def status(task: Task, case: Case) -> Iterator[Check]:
    if task.status == CANCELLED:
        yield Check("status", False, "it is cancelled")
    elif task.status == BLOCKED:
        reasons = StatusChange.objects.filter(task=task).order_by("id").values_list("old", "reason")
        before, reason = reasons.last() or ("", "")
        back = REVIEW if before == REVIEW else IN_PROGRESS if task.owner else TODO
        detail = f"it is blocked: {one_line(reason)[:200]}".rstrip(": .")
        yield case.finding("status", detail, suggest("set-status", task.id, back))
    elif is_reopened(task):
        detail = "it has been reopened since it was last approved"
        if case.closer and case.holders.include(case.closer):
            yield case.finding("status", detail, suggest("task-detail", task.id), looks=True)
        else:
            yield Check(
                "status", True, detail, suggest("task-detail", task.id), Outcome.WARN, looks=True
            )


def is_reopened(task: Task) -> bool:
    """Whoever reopens a task wants more than what was approved."""
    moves = StatusChange.objects.filter(task=task, old__in=current_config().states.terminal)
    last = moves.order_by("id").values_list("id", flat=True).last()
    approvals = Review.objects.filter(task=task, verdict=Verdict.APPROVE, id__gt=last or 0)
    return last is not None and task.closed_at is None and not approvals.exists()
