"""When the crew stops: with a run, with a task, and with a client."""

from collections import Counter
from datetime import datetime, timedelta
from itertools import takewhile

from tasks.core import times
from tasks.core.text import counted
from tasks.models import ClientPause, Step
from tasks.models.crew import Ended, StepEnding, StepOutcome
from tasks.records.crew import StepRow, dollars, spend_of, step_rows
from tasks.records.escalations import last_leave
from tasks.workspace.config import Crew

FIRST_PAUSE, LONGEST_PAUSE = timedelta(seconds=15), timedelta(minutes=30)
FAILURES = (StepEnding.CRASHED, StepEnding.NOT_STARTED, StepEnding.SILENT)
# None of these says anything about the task.
_NO_ATTEMPTS = (StepEnding.LIMITED, StepEnding.UNUSABLE, StepEnding.INTERRUPTED, StepEnding.CAPPED)
_PROGRESS = (StepOutcome.SUBMITTED, StepOutcome.REVIEWED, StepOutcome.BLOCKED)


def limit_reached(limits: Crew, steps: list[StepRow], started: int) -> tuple[Ended, str] | None:
    """Return the limit of the run that lets no more steps start, and a sentence about it."""
    spend = spend_of(steps)
    if (spend.cost_usd or 0) >= limits.budget_usd:
        return Ended.BUDGET, f"The run's budget of {dollars(limits.budget_usd)} is spent."
    if (spend.tokens or 0) >= limits.max_tokens:
        return Ended.BUDGET, f"The run has used its {limits.max_tokens:,} tokens (max_tokens)."
    if started >= limits.max_steps:
        return Ended.MAX_STEPS, f"The run has had its {counted(limits.max_steps, 'step')}."
    return None


def counted_steps(task_id: str) -> list[StepRow]:
    """Return a task's steps, in any run, since the coordinator last let it go on."""
    return step_rows(Step.objects.filter(task=task_id, id__gt=last_leave(task_id)))


def reason_to_give_up(limits: Crew, steps: list[StepRow]) -> str:
    """Return why a task with these `counted_steps` gets no more, or ""."""
    if (spent := spend_of(steps).cost_usd or 0) >= limits.task_budget_usd:
        return (
            f"its steps cost {dollars(spent)}, and its budget is {dollars(limits.task_budget_usd)}."
        )
    since_progress = takewhile(lambda step: step.outcome not in _PROGRESS, reversed(steps))
    attempts = [step for step in since_progress if _is_an_attempt(step)]
    if len(attempts) < limits.attempts:
        return ""
    steps_in_a_row = f"{counted(len(attempts), 'step')} in a row"
    return f"{steps_in_a_row} left it where it was. The last one {attempts[0].how_it_ended}."


def _is_an_attempt(step: StepRow) -> bool:
    if step.outcome != StepOutcome.NOTHING or step.ending in _NO_ATTEMPTS:
        return False
    dropped = ClientPause.objects.filter(run=step.run_id, client=step.client, until=None)
    return not (step.ending in FAILURES and dropped.exists())


def like_failures(steps: list[StepRow]) -> Counter[str]:
    """Count by task the latest of a client's steps, as far back as they all failed in one way."""

    def is_like_the_last(step: StepRow) -> bool:
        is_failure = step.ending in FAILURES and step.outcome == StepOutcome.NOTHING
        is_alike = step.ending == StepEnding.NOT_STARTED or step.detail == steps[-1].detail
        return is_failure and step.ending == steps[-1].ending and is_alike

    return Counter(step.task_id for step in takewhile(is_like_the_last, reversed(steps)))


def reason_to_drop(limits: Crew, steps: list[StepRow]) -> str:
    """Return why a client with these steps in a run is used no more, or "".

    It has failed again on each of two tasks, or of three if it has worked in this run.
    """
    last, failures = steps[-1], like_failures(steps)
    if last.ending == StepEnding.UNUSABLE:
        return last.detail
    has_worked = any(step.outcome != StepOutcome.NOTHING for step in steps)
    hopeless = [task for task, count in failures.items() if count >= min(2, limits.attempts)]
    return f"on every task it {last.how_it_ended}" if len(hopeless) >= 2 + has_worked else ""


def end_of_pause(steps: list[StepRow]) -> datetime:
    """Return when a client whose last step met a limit is tried again."""
    if (named := steps[-1].resets_at) and named > times.now():
        return named
    limited = takewhile(lambda step: step.ending == StepEnding.LIMITED, reversed(steps))
    doublings = min(sum(1 for _ in limited) - 1, 10)
    return times.now() + min(FIRST_PAUSE * 2**doublings, LONGEST_PAUSE)
