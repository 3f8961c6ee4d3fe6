"""What `next` tells an agent that has nothing to do."""

from collections.abc import Iterator

from django.db.models import Q

from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.kinds import waits_of
from notifications.waits.ledger import load_facts
from notifications.waits.merging import awaits_queue_test, is_approved, merge_obstacle
from notifications.waits.structs import Action, Kind
from recipes.loop.choosing import review_domains
from recipes.markdown import abridged, inline
from tasks.core import times
from tasks.core.errors import suggest
from tasks.core.text import a_few, status_words
from tasks.records.backlog import QUEUE_ORDER, ids_of, is_role, unfinished
from tasks.records.escalations import released_from
from tasks.records.holders import Claim
from tasks.records.readiness import obstacle_of, ready_tasks
from tasks.workspace.actors import Actor, next_command
from tasks.workspace.config import BLOCKED, TODO
from tasks.workspace.current import current_config

_SHOWN = 5
# By the kind of an open wait on a task, what that task waits for.
_AWAITED = {
    Kind.QUESTION: "an answer from {}",
    Kind.ESCALATED: "the {} to decide whether it goes on",
    Kind.REVIEW_WAIT: "a review by {}",
    Kind.REVIEW_COMPLETE: "the {} to merge it",
    Kind.AWAITING_MERGE: "the {} to merge it",
    Kind.LANDED_OPEN: "the {} to close it",
    Kind.WAIT: "what `wait add` named",
}


def idle_text(
    actor: Actor,
    mine: list[TaskFacts],
    passed_over: dict[str, str],
    not_switched: str,
    abandoned: list[Claim],
) -> str:
    """Return what the actor's tasks wait for, why no other can start, and whether to wait."""
    reasons = [_what_it_waits_for(task) for task in mine[:_SHOWN]]
    reasons += [
        f"{task_id} is ready, but {inline(cause)}."
        for task_id, cause in [*passed_over.items()][:_SHOWN]
    ]
    reasons += [_when_it_is_free(claim) for claim in abandoned[:_SHOWN]]
    reasons += [inline(not_switched)] if not_switched else _not_ready(actor)
    lines = [f"Nothing to do now for {actor.role}.", *(f"- {reason}" for reason in reasons)]
    if reasons and (untested := _awaiting_queue_test()):
        test = suggest("queue", "test")
        lines.append(f"Nothing can build on {a_few(untested)} before a test of the queue: {test}")
    other = not actor.named_role and ready_tasks().exclude(role="").order_by(*QUEUE_ORDER).first()
    if other:
        lines.append(f"{other.id} is ready for {other.role}: {suggest('next', as_=other.role)}")
    elif reasons or _may_be_asked_to_review(actor):
        lines.append(f"To wait for work: {next_command(actor, wait=True)}")
    else:
        lines.append("No task is left for you, so you can stop.")
    return "\n".join(lines)


def _what_it_waits_for(task: TaskFacts) -> str:
    context = RuleContext.read()
    waits = [row for row in waits_of(task, context) if row.open and row.kind in _AWAITED]
    if task.unmet_gates and not task.escalation and is_approved(task, context):
        if task.holdups and all(gate.name == "dependencies" for gate in task.unmet_gates):
            return f"{task.id} is approved, and waits for {a_few(task.holdups)}."
        return f"{task.id} waits for the coordinator. {inline(merge_obstacle(task.unmet_gates))}"
    others = (row for row in waits if row.action != Action.ADDRESS_REVIEW)
    if awaited := dict.fromkeys(_AWAITED[row.kind].format(row.owner) for row in others):
        return f"{task.id} waits for {' and '.join(awaited)}."
    why = f": {inline(abridged(task.moves[-1].reason, 200))}" if task.status == BLOCKED else "."
    return f"{task.id} is {status_words(task.status)}{why}"


def _when_it_is_free(claim: Claim) -> str:
    due = (claim.gone_since or times.now()) + current_config().sessions.take_over_after
    return f"The holder of {claim.task_id} has gone. You can take it over {times.relative(due)}."


def _awaiting_queue_test() -> list[str]:
    context = RuleContext.read()
    if context.config.queue.auto_test:
        return []
    handed_in = load_facts(ids_of(unfinished().exclude(commit="")))
    return [task.id for task in handed_in if awaits_queue_test(task, context)]


def _not_ready(actor: Actor) -> Iterator[str]:
    tasks = unfinished().filter(status=TODO).filter(is_role("role", actor.role) | Q(role=""))
    leaves = tasks.exclude(id__in=unfinished().exclude(parent=None).values("parent"))
    for task in leaves.order_by(*QUEUE_ORDER)[:3]:
        if obstacle := obstacle_of(task):
            yield f"{task.id} is not ready: {obstacle.cause}."
    for task in tasks.filter(id__in=released_from(actor.seats))[:3]:
        yield f"{task.id} was released for another builder."


def _may_be_asked_to_review(actor: Actor) -> bool:
    return unfinished().exists() and current_config().canonical(actor.role) in review_domains()
