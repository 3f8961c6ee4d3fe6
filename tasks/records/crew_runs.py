"""Reading the crew's latest run: how it stands, what it has spent, and what each agent is doing."""

from datetime import datetime
from typing import Literal, NamedTuple

from django.db.models import Q
from msgspec import Struct

from tasks.core import times
from tasks.core.structs import rows
from tasks.core.text import counted
from tasks.models import ClientPause, CrewRun, Event, Holding, Step, StepStart, Task
from tasks.models.crew import KILLED, Ended, StepKind
from tasks.records.backlog import ID_ORDER, unfinished
from tasks.records.crew import (
    Spend,
    StepRow,
    dollars,
    running_crew,
    short_client,
    spend_of,
    step_rows,
    was_killed,
)
from tasks.records.readiness import is_heading
from tasks.records.stacks import passed_tasks
from tasks.store.connection import among
from tasks.store.prepared import prepared_whole
from tasks.workspace.actors import CREW_SEAT

RunState = Literal["running", "ended", "killed"]
_HEADLINES = {
    Ended.FINISHED: "The crew finished.",
    Ended.NEEDS_PERSON: "The crew stopped with work left.",
    Ended.FAILED: "The crew failed.",
}


class PauseRow(Struct):
    client: str
    created_at: datetime
    until: datetime | None  # null for the rest of the run
    reason: str

    @property
    def words(self) -> str:
        what = f"is paused until {self.until.astimezone():%a %H:%M}" if self.until else ""
        return f"`{short_client(self.client)}` {what or 'was stopped'}: {self.reason}."


class OpenStep(Struct):
    task_id: str
    title: str
    kind: StepKind
    agent: str
    client: str
    created_at: datetime


class RunSummary(Struct):
    id: int
    state: RunState
    ended: Ended | None  # null while no end is recorded
    reason: str
    started_at: datetime
    ended_at: datetime | None  # For a run that was killed, when it was last heard from.
    until: datetime | None
    spend: Spend  # of the steps that are over
    budget_usd: float
    max_tokens: int
    open_steps: list[OpenStep]  # running, or else cut off
    pauses: list[PauseRow]  # the clients that were stopped, and those that are paused now
    main_moved: bool | None  # null while no end is recorded

    @property
    def has_broken_down(self) -> bool:
        return self.state == "killed" or self.ended == Ended.FAILED

    @property
    def headline(self) -> str:
        """Return how the run stands, and why."""
        if self.state == "killed":
            return "The crew was killed. The next run goes on from here."
        if self.ended:
            return f"{_HEADLINES.get(self.ended, 'The crew stopped.')} {self.reason}"
        until = f", until {self.until.astimezone():%a %H:%M} at the latest" if self.until else ""
        return f"The crew is running{until}."

    @property
    def took(self) -> str:
        return times.short_duration((self.ended_at or times.now()) - self.started_at)

    @property
    def spending(self) -> str:
        """Return its steps, time, tokens and cost, against its limits."""
        spend, budget = self.spend, dollars(self.budget_usd)
        steps = f"{counted(spend.steps, 'step')} in {self.took}"
        if not spend.steps:
            return f"{steps}. The budget is {budget}."
        tokens, cost = "Tokens not reported", "cost not reported"
        if spend.tokens is not None:
            tokens = f"{spend.tokens:,} of {self.max_tokens:,} tokens"
        if spend.cost_usd is not None:
            at_least = "at least " if spend.unpriced_steps else ""
            cost = f"{at_least}{dollars(spend.cost_usd)} of {budget}"
        return f"{steps}. {tokens}, {cost}."

    @property
    def remarks(self) -> list[str]:
        """Return a sentence for each other thing that its reader should know."""
        found = [pause.words for pause in self.pauses if pause.reason not in self.reason]
        if self.spend.cost_usd is not None and (unpriced := self.spend.unpriced_steps):
            found.append(f"The cost of {counted(unpriced, 'step')} was not reported.")
        if self.open_steps and self.state != "running":
            cut_off = counted(len(self.open_steps), "step")
            found.append(f"The figures leave out {cut_off} that it was in the middle of.")
        if self.main_moved is not None:
            found.append(f"Main {'moved' if self.main_moved else 'did not move'} during the run.")
        return found


class CrewMember(NamedTuple):
    name: str
    client: str
    state: str  # working, paused, stopped, idle, or gone once the run is over
    step: OpenStep | None
    pause: PauseRow | None
    since: datetime | None  # when its last step ended
    spend: Spend


_any_run = prepared_whole(lambda: CrewRun.objects.values_list("id")[:1])


def latest_run() -> CrewRun | None:
    if not _any_run():  # Without a crew, the join is not worth building.
        return None
    return CrewRun.objects.select_related("end").order_by("id").last()


def first_task_of_the_latest_run() -> Task | None:
    start = StepStart.objects.filter(run=latest_run()).select_related("task").order_by("id").first()
    return start.task if start else None


def state_of(run: CrewRun) -> RunState:
    if end := getattr(run, "end", None):
        return "killed" if end.reason == KILLED else "ended"
    return "killed" if was_killed(run) else "running"


def may_need_a_person(run: CrewRun) -> bool:
    """Return whether the run has failed, was killed, or goes on without one of its clients."""
    if (state := state_of(run)) == "running":
        return ClientPause.objects.filter(run=run, until=None).exists()
    return state == "killed" or run.end.ended == Ended.FAILED


def steps_of(run: CrewRun) -> list[StepRow]:
    return step_rows(Step.objects.filter(start__run=run))


def running_steps(task_id: str) -> list[OpenStep]:
    """Return the task's steps that are under way. One that a killed run left is not."""
    unended = StepStart.objects.filter(task=task_id, end=None).order_by("id")
    run = running_crew() if unended.exists() else None
    return rows(OpenStep, unended.filter(run=run), title="task__title") if run else []


def summary_of(run: CrewRun, steps: list[StepRow]) -> RunSummary:
    """Sum up a run, given its `steps_of`."""
    state, end = state_of(run), getattr(run, "end", None)
    unended = StepStart.objects.filter(run=run, end=None).order_by("id")
    open_steps = rows(OpenStep, unended, title="task__title")
    recorded = rows(PauseRow, ClientPause.objects.filter(run=run).order_by("id"))
    pauses = [
        pause
        for pause in {pause.client: pause for pause in recorded}.values()
        if not pause.until or (state == "running" and pause.until > times.now())
    ]
    ended_at = end.created_at if end else None
    if state == "killed":
        moments = [step.created_at for step in steps] + [step.created_at for step in open_steps]
        ended_at = max(moments, default=run.created_at)
    return RunSummary(
        id=run.id,
        state=state,
        ended=Ended(end.ended) if end else None,
        reason=end.reason if end else "",
        started_at=run.created_at,
        ended_at=ended_at,
        until=run.until,
        spend=spend_of(steps),
        budget_usd=run.budget_usd,
        max_tokens=run.max_tokens,
        open_steps=open_steps,
        pauses=pauses,
        main_moved=end.main_moved if end else None,
    )


def members_of(run: CrewRun, summary: RunSummary, steps: list[StepRow]) -> list[CrewMember]:
    """Return each of the run's agents, with what it is doing."""
    is_running = summary.state == "running"
    pauses = {pause.client: pause for pause in summary.pauses}
    stopped = {client for client, pause in pauses.items() if not pause.until}
    at_work = {step.agent: step for step in summary.open_steps if is_running}
    members = []
    for agent in run.agents:
        name, client = agent["name"], agent["client"]
        client = (client in stopped and agent["spare"]) or client
        own = [step for step in steps if step.agent == name]
        state, pause = "idle" if is_running else "gone", None
        if step := at_work.get(name):
            state, client = "working", step.client
        elif pause := pauses.get(client):
            state = "paused" if pause.until else "stopped"
        since = own[-1].created_at if own else run.created_at
        members.append(CrewMember(name, client, state, step, pause, since, spend_of(own)))
    return members


def work_left() -> list[str]:
    """Return the unfinished tasks that have not passed the queue, apart from headings."""
    left = unfinished().exclude(is_heading()).exclude(id__in=among(passed_tasks()))
    return list(left.order_by(ID_ORDER).values_list("id", flat=True))


def others_have_gone_on(since: datetime) -> bool:
    """Return whether anybody but the crew has claimed a task since that time."""
    claims = Event.objects.filter(created_at__gt=since, kind=Holding.event_kind)
    return claims.filter(~Q(seat__startswith=CREW_SEAT)).exists()
