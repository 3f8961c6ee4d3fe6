"""What the crew's steps cost: by day, role, track and task, in rework, and for what landed."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import date
from enum import StrEnum
from statistics import mean, median
from typing import TypeVar

from django.db.models import Exists, OuterRef, Q, QuerySet
from msgspec import Struct
from msgspec.structs import asdict

from tasks.models import Step
from tasks.models.crew import StepKind, StepOutcome
from tasks.records.backlog import track_of
from tasks.records.crew import Spend, StepRow, spend_of, step_rows
from tasks.records.crew_runs import latest_run
from tasks.records.landings import standing_landings
from tasks.workspace.current import current_config

Key = TypeVar("Key")


class Rework(StrEnum):
    REVISIONS = "revisions"
    REPEATED_REVIEWS = "repeated_reviews"
    CAME_TO_NOTHING = "came_to_nothing"


class DayCost(Spend):
    day: date


class RoleCost(Spend):
    role: str


class TrackCost(Spend):
    track: str  # empty for the tasks that have none


class TaskCost(Spend):
    task_id: str
    title: str


class ReworkCost(Spend):
    cause: Rework


class Costs(Struct):
    """Each list has a row only where there were steps. Days are in order, the rest by cost."""

    total: Spend
    rework: Spend
    by_day: list[DayCost]
    by_role: list[RoleCost]
    by_track: list[TrackCost]
    by_task: list[TaskCost]
    by_rework: list[ReworkCost]


class LandedCost(Struct):
    """What a task costs, among those that landed and that the crew had worked on."""

    tasks: int
    unpriced_tasks: int  # with no reported cost, so the figures leave them out
    partly_priced_tasks: int  # with a step that reported none, so the figures are too low
    median_usd: float | None
    mean_usd: float | None
    highest_usd: float | None


def landed_cost(which: Q) -> LandedCost:
    """Return the cost of the tasks that have such a landing, each with all of its own steps."""
    steps = []
    if latest_run():
        landed = standing_landings().filter(which).values("task")
        steps = step_rows(Step.objects.filter(task__in=landed))
    spends = _sums(steps, lambda step: step.task_id).values()
    costs = [spend.cost_usd for spend in spends if spend.cost_usd is not None]
    unpriced = len(spends) - len(costs)
    return LandedCost(
        tasks=len(spends),
        unpriced_tasks=unpriced,
        partly_priced_tasks=sum(bool(spend.unpriced_steps) for spend in spends) - unpriced,
        median_usd=round(median(costs), 6) if costs else None,
        mean_usd=round(mean(costs), 6) if costs else None,
        highest_usd=max(costs, default=None),
    )


def costs_of(chosen: QuerySet[Step]) -> Costs:
    if not chosen.exists():  # Without a crew, the queries below are not worth building.
        return Costs(spend_of([]), spend_of([]), [], [], [], [], [])
    steps = step_rows(chosen)
    earlier_reviews = Step.objects.filter(
        task=OuterRef("task"),
        actor=OuterRef("actor"),
        outcome=StepOutcome.REVIEWED,
        id__lt=OuterRef("id"),
    )
    details = chosen.values_list(
        "id", "task", "task__title", track_of("task__"), Exists(earlier_reviews)
    )
    titles, tracks, repeats = dict[str, str](), dict[str, str](), set[int]()
    spellings = dict[str, str]()  # Tracks are the same in any case.
    for step_id, task_id, title, track, has_reviewed in details:
        titles[task_id], tracks[task_id] = title, spellings.setdefault(track.lower(), track)
        if has_reviewed:
            repeats.add(step_id)
    causes = {step.id: cause for step in steps if (cause := _rework(step, step.id in repeats))}
    rework = [step for step in steps if step.id in causes]
    canonical = current_config().canonical
    days = _sums(steps, lambda step: step.created_at.astimezone().date())
    return Costs(
        total=spend_of(steps),
        rework=spend_of(rework),
        by_day=[DayCost(day=day, **asdict(days[day])) for day in sorted(days)],
        by_role=[
            RoleCost(role=role, **asdict(spend))
            for role, spend in _sums(steps, lambda step: canonical(step.actor)).items()
        ],
        by_track=[
            TrackCost(track=track, **asdict(spend))
            for track, spend in _sums(steps, lambda step: tracks[step.task_id]).items()
        ],
        by_task=[
            TaskCost(task_id=task_id, title=titles[task_id], **asdict(spend))
            for task_id, spend in _sums(steps, lambda step: step.task_id).items()
        ],
        by_rework=[
            ReworkCost(cause=cause, **asdict(spend))
            for cause, spend in _sums(rework, lambda step: causes[step.id]).items()
        ],
    )


def _rework(step: StepRow, has_reviewed: bool) -> Rework | None:
    """Return why the step is rework, if it is. `has_reviewed` is of its role, on its task."""
    if step.outcome == StepOutcome.NOTHING:
        return Rework.CAME_TO_NOTHING
    if step.kind == StepKind.REVISE:
        return Rework.REVISIONS
    return Rework.REPEATED_REVIEWS if step.kind == StepKind.REVIEW and has_reviewed else None


def _sums(steps: Iterable[StepRow], key: Callable[[StepRow], Key]) -> dict[Key, Spend]:
    """Return the spend of each group of steps, the dearest first."""
    groups = defaultdict(list)
    for step in steps:
        groups[key(step)].append(step)
    sums = [(name, spend_of(group)) for name, group in groups.items()]
    return dict(sorted(sums, key=lambda pair: (-(pair[1].cost_usd or 0), -(pair[1].tokens or 0))))
