"""The steps that the crew could take now, by the same rules as `next`. Finishing comes first."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from django.db.models import Q

from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.ledger import load_facts
from recipes.loop.choosing import (
    abandoned_claims,
    awaited_reviews,
    first_to_start,
    is_unfinished_work,
    to_mend,
)
from tasks import git
from tasks.actions.take_over import can_take_over
from tasks.actions.worktrees.folders import one_at_a_time
from tasks.models import Question, StackBase
from tasks.models.crew import StepKind
from tasks.records.backlog import get_task, ids_of, unfinished
from tasks.records.holders import Claim
from tasks.records.readiness import ready_tasks
from tasks.records.stacks import passed_tasks
from tasks.store.connection import among
from tasks.work.overlaps import Overlaps
from tasks.workspace.actors import CREW_SEAT
from tasks.workspace.config import TODO


class DueStep(NamedTuple):
    kind: StepKind
    task_id: str
    role: str
    base: StackBase | None = None  # for a start on passed work
    abandoned: Claim | None = None  # that it takes over


def open_work() -> list[TaskFacts]:
    """Return the facts of each task that is under way or has a question, and has not passed."""
    under_way = ~Q(status=TODO) & ~Q(id__in=among(passed_tasks()))
    asked = Q(id__in=Question.objects.filter(answer=None).values("task"))
    return load_facts(ids_of(unfinished().filter(under_way | asked)))


@git.cached()
def steps_to_finish(tasks: list[TaskFacts], context: RuleContext) -> list[DueStep]:
    """Return the steps that these tasks wait for, the most pressing first."""
    same = context.config.same
    questions = [
        DueStep(StepKind.MESSAGE, task.id, question.to)
        for task in tasks
        if not (task.finished or task.escalation)
        for question in task.open_questions
    ]
    own = [task for task in tasks if task.seat == CREW_SEAT + task.id and not task.finished]
    building = [step for task in own if (step := _building_step(task, context))]
    building += _take_overs([task for task in tasks if task not in own], context)
    # A change that is about to be revised is not worth a review.
    changing = {step.task_id for step in building}
    reviews = [
        DueStep(StepKind.REVIEW, task.id, domain)
        for task, domain in awaited_reviews(tasks, context)
        if task.id not in changing
        if not any(same(question.actor, domain) for question in task.open_questions)
    ]
    return [*questions, *reviews, *sorted(building, key=lambda step: step.kind != StepKind.REVISE)]


def _building_step(task: TaskFacts, context: RuleContext) -> DueStep | None:
    if to_mend(task, context) is not None:
        return DueStep(StepKind.REVISE, task.id, task.owner)
    is_at_work = is_unfinished_work(task, context)
    return DueStep(StepKind.CONTINUE, task.id, task.owner) if is_at_work else None


def _take_overs(tasks: list[TaskFacts], context: RuleContext) -> Iterator[DueStep]:
    by_id = {task.id: task for task in tasks}
    for claim, free_at in abandoned_claims(tasks, context):
        step = _building_step(by_id[claim.task_id], context)
        if step and free_at <= context.now and can_take_over(get_task(step.task_id), here=False):
            yield step._replace(abandoned=claim)


@git.cached()
def step_to_start(role_for: Callable[[str], str], busy: set[str], but: set[str]) -> DueStep | None:
    """Return the start of the best ready task, apart from `but`. The `busy` ones have a step.

    Given a task's role, which may be empty, `role_for` says under which it can be built now.
    """
    named = unfinished().filter(status=TODO).order_by().values_list("role", flat=True).distinct()
    if not (roles := {name: role for name in named if (role := role_for(name))}):
        return None
    ready = ready_tasks().filter(role__in=roles).exclude(id__in=but | busy)
    if not ready.exists():  # The lock may be held for as long as a checkout takes.
        return None
    with one_at_a_time():
        found = first_to_start(ready, Overlaps(), {}, busy)
    return found and DueStep(StepKind.START, found[0].id, roles[found[0].role], found[1])
