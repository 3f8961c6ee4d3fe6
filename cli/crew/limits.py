"""When the crew stops: with a run, with a task, and with a client."""

from collections import Counter
from datetime import datetime, timedelta
from itertools import takewhile

from tasks.core import times
from tasks.core.text import counted
from tasks.models import ClientPause, CrewEscalation, Step
from tasks.models.crew import Ended, StepEnding, StepOutcome
from tasks.records.crew import StepRow, dollars, spend_of, step_rows
from tasks.records.escalations import last_leave
from tasks.workspace.config import ClientName, Crew

FIRST_PAUSE, LONGEST_PAUSE = timedelta(seconds=15), timedelta(minutes=30)
# None of these says anything about the task.
_NO_ATTEMPTS = (StepEnding.LIMITED, StepEnding.UNUSABLE, StepEnding.INTERRUPTED, StepEnding.CAPPED)
_PROGRESS = (StepOutcome.SUBMITTED, StepOutcome.REVIEWED, StepOutcome.BLOCKED)


def limit_reached(limits: Crew, steps: list[StepRow], started: int) -> tuple[Ended, str] | None:
    """Return the limit of the run that lets no more steps start, and a sentence about it."""
    spend = spend_of(steps)
    if (spend.cost_usd or 0) >= limits.budget_usd:
        return Ended.BUDGET, f"The run's budget of {dollars(limits.budget_usd)} is spent."
    if _most_spent(limits, steps) >= limits.budget_usd:
        return Ended.BUDGET, (
            f"The run's budget of {dollars(limits.budget_usd)} may be spent. Claude Code was ended "
            f"before it gave a cost in {counted(len(_cut_off(steps)), 'step')}, and such a step "
            f"counts as {dollars(limits.task_budget_usd)}."
        )
    if (spend.tokens or 0) >= limits.max_tokens:
        return Ended.BUDGET, f"The run has used its {limits.max_tokens:,} tokens (max_tokens)."
    if started >= limits.max_steps:
        return Ended.MAX_STEPS, f"The run has had its {counted(limits.max_steps, 'step')}."
    return None


def dollars_left(limits: Crew, steps: list[StepRow], task_id: str) -> float:
    """Return what a step of the task may cost, in a run that has had these steps."""
    of_the_run = limits.budget_usd - _most_spent(limits, steps)
    of_the_task = limits.task_budget_usd - (spend_of(_counted_steps(task_id)).cost_usd or 0)
    return min(of_the_run, of_the_task)


def _most_spent(limits: Crew, steps: list[StepRow]) -> float:
    """Return a run's cost, where a step that was cut off counts as the highest cap of a step.

    A task's own budget leaves those out, or one hang would use it up. Its attempts bound them.
    """
    return (spend_of(steps).cost_usd or 0) + len(_cut_off(steps)) * limits.task_budget_usd


def _cut_off(steps: list[StepRow]) -> list[StepRow]:
    """Return the steps of Claude Code that the crew ended before they had reported their cost."""
    return [
        step
        for step in steps
        if step.client == ClientName.CLAUDE and step.cost_usd is None
        if step.ending in (StepEnding.TIMED_OUT, StepEnding.SILENT)
    ]


def reason_to_give_up(limits: Crew, task_id: str) -> str:
    """Return why a task gets no more steps, or ""."""
    steps, budget = _counted_steps(task_id), limits.task_budget_usd
    if (spent := spend_of(steps).cost_usd or 0) >= budget:
        return f"its steps cost {dollars(spent)}, and its budget is {dollars(budget)}."
    # A review ends an escalation too, and the attempts that led to that are then behind it.
    escalation = CrewEscalation.objects.filter(task=task_id).order_by("id").last()
    steps = [step for step in steps if not escalation or step.id > escalation.id]
    since_progress = [*takewhile(lambda step: step.outcome not in _PROGRESS, reversed(steps))]
    answers = sum(step.outcome == StepOutcome.ANSWERED for step in since_progress)
    if answers > limits.attempts:
        return f"its steps answered one another {answers} times, and got no further."
    attempts = [step for step in since_progress if _is_an_attempt(step)]
    if len(attempts) < limits.attempts:
        return ""
    last = attempts[0]
    if all(step.ending == StepEnding.NOT_STARTED for step in attempts):
        return f"it {last.how_it_ended}."
    ending = f"The last {last.how_it_ended}."
    if last.saved:
        ending += f" Its uncommitted work is saved as {last.saved[:12]}, for the next step."
    return f"{counted(len(attempts), 'step')} in a row got nowhere. {ending}"


def _counted_steps(task_id: str) -> list[StepRow]:
    """Return a task's steps, in any run, since the coordinator last let it go on."""
    return step_rows(Step.objects.filter(task=task_id, id__gt=last_leave(task_id)))


def _is_an_attempt(step: StepRow) -> bool:
    """Return whether a step failed, and its client was not found to be the cause."""
    dropped = ClientPause.objects.filter(run=step.run_id, client=step.client, until=None)
    return _has_failed(step) and not dropped.exists()


def _has_failed(step: StepRow) -> bool:
    return step.outcome == StepOutcome.NOTHING and step.ending not in _NO_ATTEMPTS


def like_failures(steps: list[StepRow]) -> Counter[str]:
    """Count by task the latest of a client's steps, as far back as they all failed in one way."""

    def is_like_the_last(step: StepRow) -> bool:
        is_alike = step.ending == StepEnding.NOT_STARTED or step.detail == steps[-1].detail
        return _has_failed(step) and step.ending == steps[-1].ending and is_alike

    return Counter(step.task_id for step in takewhile(is_like_the_last, reversed(steps)))


def reason_to_drop(limits: Crew, steps: list[StepRow]) -> str:
    """Return why a client with these steps in a run is used no more, or "".

    It has failed again on each of two tasks, or of three if it has worked in this run. Giving up
    or running out of time is what a hard task causes, so that takes three and no success.
    """
    last, failures = steps[-1], like_failures(steps)
    if last.ending == StepEnding.UNUSABLE:
        return last.detail
    has_worked = any(step.outcome != StepOutcome.NOTHING for step in steps)
    may_be_hard = last.ending in (StepEnding.EXITED, StepEnding.TIMED_OUT)
    hopeless = [task for task, count in failures.items() if count >= min(2, limits.attempts)]
    if len(hopeless) < (3 if has_worked or may_be_hard else 2) or (has_worked and may_be_hard):
        return ""
    how = "ended with nothing done" if last.ending == StepEnding.EXITED else last.how_it_ended
    return f"on every task it {how}"


def end_of_pause(steps: list[StepRow]) -> datetime:
    """Return when a client whose last step met a limit is tried again."""
    if (named := steps[-1].resets_at) and named > times.now():
        return named
    limited = takewhile(lambda step: step.ending == StepEnding.LIMITED, reversed(steps))
    doublings = min(sum(1 for _ in limited) - 1, 10)
    return times.now() + min(FIRST_PAUSE * 2**doublings, LONGEST_PAUSE)
