"""Reading the crew's runs and steps, and what they cost."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from django.db.models import QuerySet
from django.db.models.expressions import RawSQL
from msgspec import Struct

from tasks.core.files import is_locked
from tasks.core.structs import FactRow, rows
from tasks.core.text import counted, cut
from tasks.core.times import short_duration
from tasks.models import CrewRun, Step, StepStart, Task
from tasks.models.crew import BUILDING, StepEnding, StepKind, StepOutcome
from tasks.records.backlog import and_below
from tasks.store.prepared import prepared_rows
from tasks.workspace.current import current_workspace

NOT_REPORTED = "not reported"
_CLIENT_WIDTH = 40
_UNDONE = {StepKind.REVIEW: "giving a verdict", StepKind.MESSAGE: "answering"}
_OF_ITS_START = {
    **{name: f"start__{name}" for name in ("kind", "agent", "client", "session")},
    "run_id": "start__run",
    "started_at": "start__created_at",
}


class StepRow(FactRow):
    """A step that is over. Its actor is its role, and a figure that was not reported is null."""

    run_id: int
    kind: StepKind
    agent: str
    client: str
    session: str
    started_at: datetime
    outcome: StepOutcome
    ending: StepEnding
    detail: str
    saved: str  # a commit of what it left uncommitted
    model: str
    input_tokens: int | None  # without the cached ones
    cached_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    refused: list[str]  # the tool of each permission that it was refused
    resets_at: datetime | None  # of a usage limit, if the client said

    @property
    def tokens(self) -> int | None:
        """Return its tokens, apart from cached input."""
        return None if self.output_tokens is None else (self.input_tokens or 0) + self.output_tokens

    @property
    def took(self) -> str:
        return short_duration(self.created_at - self.started_at)

    @property
    def refusals(self) -> str:
        """Return the tools that it was refused: `Bash (3 times), Write`."""
        return ", ".join(
            f"{tool} ({count} times)" if count > 1 else tool
            for tool, count in Counter(self.refused).items()
        )

    @property
    def how_it_ended(self) -> str:
        """Return the words that follow "It": `crashed with exit status 1`."""
        if self.ending == StepEnding.LIMITED and self.detail:
            return f"had to stop: {self.detail}"
        if self.ending == StepEnding.EXITED and self.outcome == StepOutcome.NOTHING:
            return f"stopped without {_UNDONE.get(self.kind, 'submitting')}"
        gap = ": " if self.ending in (StepEnding.NOT_STARTED, StepEnding.UNUSABLE) else " "
        return gap.join(filter(None, [self.ending.label, self.detail.rstrip(".")]))

    @property
    def summary(self) -> str:
        """Return its outcome, its time and its cost, in a line."""
        parts = [self.outcome, f"after {self.took}"]
        parts += [dollars(self.cost_usd)] if self.cost_usd is not None else []
        parts += [f"{counted(len(self.refused), 'permission')} refused"] if self.refused else []
        ending = "" if self.ending == StepEnding.EXITED else f". It {self.how_it_ended}"
        return ", ".join(parts) + ending


class Spend(Struct):
    """What some steps add up to. A sum is null if none of them reported its figure."""

    steps: int
    tokens: int | None  # apart from cached input
    cached_tokens: int | None
    cost_usd: float | None
    unpriced_steps: int  # those whose cost was not reported

    @property
    def is_partial(self) -> bool:
        """Return whether it has a cost, which leaves out some steps."""
        return self.cost_usd is not None and self.unpriced_steps > 0

    @property
    def cost(self) -> str:
        """Return the cost in words."""
        if self.cost_usd is None:
            return "cost not reported"
        unpriced = f" (not reported for {counted(self.unpriced_steps, 'step')})"
        return dollars(self.cost_usd) + (unpriced if self.unpriced_steps else "")

    @property
    def words(self) -> str:
        """Return it all in words: `12 steps, 48,000 tokens, $3.10`."""
        tokens = [] if self.tokens is None else [counted(self.tokens, "token")]
        return ", ".join([counted(self.steps, "step"), *tokens, *[self.cost] * bool(self.steps)])


def dollars(amount: float | None) -> str:
    if amount is None:
        return NOT_REPORTED
    return "under $0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


def short_client(client: str) -> str:
    """Return a client as it is shown. That of a `run` agent is its whole command line."""
    return cut(client, _CLIENT_WIDTH)


def step_rows(steps: QuerySet[Step]) -> list[StepRow]:
    """Return the steps, oldest first."""
    return rows(StepRow, steps.order_by("id"), **_OF_ITS_START)


def _steps_at_and_below(task_ids: RawSQL) -> QuerySet[Step]:
    return Step.objects.filter(task__in=and_below(task_ids)).order_by("id")


steps_at_and_below = prepared_rows(StepRow, _steps_at_and_below, **_OF_ITS_START)


def spend_of(steps: Iterable[StepRow]) -> Spend:
    steps = list(steps)
    metered = [step for step in steps if step.output_tokens is not None]
    costs = [step.cost_usd for step in steps if step.cost_usd is not None]
    tokens = sum(step.tokens or 0 for step in metered)
    return Spend(
        steps=len(steps),
        tokens=tokens if metered else None,
        cached_tokens=sum(step.cached_tokens or 0 for step in metered) if metered else None,
        cost_usd=round(sum(costs), 6) if costs else None,
        unpriced_steps=len(steps) - len(costs),
    )


def is_built_by_the_crew(task: Task) -> bool:
    return StepStart.objects.filter(task=task, kind__in=BUILDING).exists()


def crew_folder() -> Path:
    """Return the folder of the crew's own files. No client's sandbox is open to it."""
    workspace = current_workspace()
    return (workspace.git_dir or workspace.home) / "fairway-crew"


def steps_lock() -> Path:
    """Return the folder that is locked until the last process of a run has ended."""
    return crew_folder() / "steps"


def rules_file() -> Path:
    """Return the copy of the config from which the latest run took its rules."""
    return crew_folder() / "rules.toml"


def running_crew() -> CrewRun | None:
    """Return the run that is under way."""
    run = CrewRun.objects.filter(end=None).order_by("id").last()
    return None if run and was_killed(run) else run


def was_killed(run: CrewRun) -> bool:
    """Return whether a run that has no end holds no lock either. Only its own clone can tell."""
    return run.clone == current_workspace().clone and not is_locked(steps_lock())
