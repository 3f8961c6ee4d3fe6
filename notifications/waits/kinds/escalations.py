"""The wait of a task that goes round in circles. `records/escalations.py` says which do."""

from collections.abc import Iterator

from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.kinds.base import message_to, move_to, new_wait
from notifications.waits.structs import Action, Kind, MessageKind, Wait
from tasks.core.errors import suggest
from tasks.core.names import COORDINATOR
from tasks.core.suggestions import Suggestion, to_look
from tasks.core.text import counted, excerpt
from tasks.models.facts import Verdict
from tasks.records.escalations import BY_THE_CREW, Judgement
from tasks.workspace.config import CANCELLED, TODO


def escalated(task: TaskFacts, context: RuleContext) -> Iterator[Wait]:
    """Yield a wait if the task was rejected, sent back `max_rounds` times, or given up on."""
    if not task.escalation:
        return
    cause, rounds = task.escalation.cause, task.escalation.rounds
    headline = f"It was sent back {counted(len(rounds), 'time')}."
    if cause.verdict == Verdict.REJECT:
        headline = f"It was rejected by {cause.by}."
    history = (_round_text(number, objections) for number, objections in enumerate(rounds, 1))
    more = counted(context.config.coordinator.max_rounds, "more round")
    go_on = suggest("wait", "ack", cause.id)
    commands = [Suggestion(f"Allow {more}", go_on)]
    if cause.by == BY_THE_CREW:
        headline = f"The crew gave up on it: {cause.reason}"
        log = suggest("crew", "log", task.id)
        commands = [Suggestion("Let it try again", go_on), to_look(log)]
    elif task.status != TODO:
        commands.append(move_to(task, context, "Release it to another builder", TODO))
    commands.append(move_to(task, context, "Cancel it", CANCELLED))
    text = " ".join([headline, *history])
    news = message_to(MessageKind.ESCALATED, task, COORDINATOR, cause.id, text)
    yield new_wait(Kind.ESCALATED, task, context, cause, text, Action.DECIDE, commands, says=news)


def is_suspended(wait: Wait) -> bool:
    """Return whether an escalation replaces the wait: one for a review, a revision or the merge."""
    is_replaced = wait.kind in (Kind.REVIEW_WAIT, Kind.REVIEW_COMPLETE, Kind.UNMET_GATES)
    return (is_replaced and wait.open) or wait.action in (Action.MEND, Action.RESOLVE_CONFLICT)


def _round_text(number: int, objections: list[Judgement]) -> str:
    # The queue repeats its reason at each run.
    reasons = dict.fromkeys(
        f"{row.by} (“{excerpt(row.reason)}”)" if row.reason else row.by for row in objections
    )
    return f"Round {number}: {', '.join(reasons)}."
