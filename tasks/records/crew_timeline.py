"""A run of the crew through time: each agent's steps and pauses, and the runs of the queue."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from tasks.core import times
from tasks.core.structs import rows
from tasks.core.text import a_few
from tasks.models import ClientPause, CrewRun, QueueResult, QueueRun, Review, Task
from tasks.models.crew import StepEnding, StepOutcome
from tasks.models.landing import Queued
from tasks.records.crew import StepRow, dollars, short_client
from tasks.records.crew_runs import PauseRow, RunSummary
from tasks.store.connection import among

# What a span may come to, besides a step's outcome and a review's verdict.
CUT_SHORT, RUNNING = "cut_short", "running"
PAUSED, STOPPED = "paused", "stopped"
QUEUE_PASSED, QUEUE_FAILED = "queue_passed", "queue_failed"
# These are no failure of the agent.
_CUTTING_SHORT = (StepEnding.LIMITED, StepEnding.UNUSABLE, StepEnding.INTERRUPTED)


class Span(NamedTuple):
    """A step, a pause or a run of the queue. The last has no length: only its end is recorded."""

    result: str
    start: datetime
    end: datetime
    text: str  # the kind of step, or a sentence
    task_id: str = ""
    title: str = ""
    cost: str = ""

    @property
    def is_of_the_queue(self) -> bool:
        return self.result in (QUEUE_PASSED, QUEUE_FAILED)


class Timeline(NamedTuple):
    start: datetime
    end: datetime
    agents: dict[str, list[Span]]  # by name: its pauses, and then its steps
    queue: list[Span]


def results_of(steps: Sequence[StepRow]) -> dict[int, str]:
    """Return what came of each step, by its id: its verdict, `cut_short`, or its outcome."""
    tasks = {step.task_id for step in steps if step.outcome == StepOutcome.REVIEWED}
    reviews = Review.objects.filter(task__in=among(tasks)) if tasks else Review.objects.none()
    verdicts = defaultdict[tuple[str, str], dict[int, str]](dict)
    for review_id, task, actor, verdict in reviews.values_list("id", "task", "actor", "verdict"):
        verdicts[task, actor][review_id] = verdict

    def result(step: StepRow) -> str:
        if step.outcome == StepOutcome.NOTHING and step.ending in _CUTTING_SHORT:
            return CUT_SHORT
        given = verdicts[step.task_id, step.actor]
        last = max((review_id for review_id in given if review_id < step.id), default=0)
        return given[last] if last and step.outcome == StepOutcome.REVIEWED else step.outcome.value

    return {step.id: result(step) for step in steps}


def timeline_of(run: CrewRun, summary: RunSummary, steps: list[StepRow]) -> Timeline:
    """Return the run's timeline, given its `summary_of` and its `steps_of`."""
    end, results = summary.ended_at or times.now(), results_of(steps)
    pauses = rows(PauseRow, ClientPause.objects.filter(run=run).order_by("id"))
    agents = {agent["name"]: [*_pauses_of(agent, pauses, end)] for agent in run.agents}
    tasks = Task.objects.filter(id__in=among({step.task_id for step in steps}))
    titles = dict(tasks.values_list("id", "title"))
    for step in steps:
        how = "" if step.ending == StepEnding.EXITED else f". It {step.how_it_ended}"
        text, task = step.kind.label.capitalize() + how, (step.task_id, titles[step.task_id])
        when = step.started_at, step.created_at
        agents[step.agent].append(
            Span(results[step.id], *when, text, *task, dollars(step.cost_usd))
        )
    result = RUNNING if summary.state == "running" else CUT_SHORT
    for begun in summary.open_steps:
        text, task = begun.kind.label.capitalize(), (begun.task_id, begun.title)
        agents[begun.agent].append(Span(result, begun.created_at, end, text, *task))
    return Timeline(run.created_at, end, agents, [*_queue_runs(run, end)])


def _pauses_of(agent: dict[str, str], pauses: list[PauseRow], end: datetime) -> Iterator[Span]:
    """Yield the times that the agent had no client. It has its spare once its own is stopped."""
    client = agent["client"]
    for pause in pauses:
        if pause.client != client:
            continue
        if not pause.until and agent["spare"] not in (None, "", client):
            client = agent["spare"]
            continue
        start, until = min(pause.created_at, end), min(pause.until or end, end)
        text = f"{short_client(client)}: {pause.reason}"
        yield Span(PAUSED if pause.until else STOPPED, start, until, text)


def _queue_runs(run: CrewRun, end: datetime) -> Iterator[Span]:
    """Yield each run of the queue, with the tasks that it judged anew."""
    tested = QueueRun.objects.filter(id__gt=run.id, created_at__lte=end).order_by("id")
    passed, left_out = defaultdict[int, list[str]](list), defaultdict[int, list[str]](list)
    judged = QueueResult.objects.filter(run__in=tested).order_by("id")
    for run_id, task_id, state in judged.values_list("run", "task", "state"):
        (passed if state == Queued.PASSED else left_out)[run_id].append(task_id)
    for run_id, moment, main_failure in tested.values_list("id", "created_at", "main_failure"):
        parts = ["Main itself fails"] if main_failure else []
        parts += [f"Left out {a_few(left_out[run_id])}"] if left_out[run_id] else []
        result = QUEUE_FAILED if parts else QUEUE_PASSED
        parts += [f"Passed {a_few(passed[run_id])}"] if passed[run_id] else []
        yield Span(result, moment, moment, ". ".join(parts) or "Passed again")
