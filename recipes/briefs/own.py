"""Which tasks are an agent's own, and which of those it can work on."""

from notifications.waits.checkpoints import generic_waits
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.ledger import load
from notifications.waits.structs import MessageKind
from tasks.actors import Actor
from tasks.backlog.holders import holds
from tasks.backlog.selectors import is_role, unfinished
from tasks.config import BLOCKED

# The messages that `next` answers with `revise`.
SENT_BACK = (
    MessageKind.CHANGES_REQUESTED,
    MessageKind.CONFLICT,
    MessageKind.QUEUE_FAILED,
    MessageKind.UNMET_GATES,
    MessageKind.PULL_REQUEST_FAILED,
)


def is_held_by(actor: Actor, task: TaskFacts) -> bool:
    """An imported claim has no seat, and is nobody's."""
    place = {"owner": task.owner, "seat": task.seat, "caller": task.caller}
    return not task.finished and bool(task.seat) and holds(actor, actor.role, **place)


def own_tasks(actor: Actor) -> list[TaskFacts]:
    of_its_role = unfinished().filter(is_role("owner", actor.role)).exclude(seat="")
    return [task for task in load(of_its_role) if is_held_by(actor, task)]


def is_free(task: TaskFacts, clock: Clock) -> bool:
    """Whether nothing keeps its holder from working on it."""
    same = clock.config.same
    asking = (one for one in task.questions if not one.answer_id and not same(one.to, task.owner))
    return (
        task.status != BLOCKED
        and not any(asking)
        and not any(wait.open for wait in generic_waits(task, clock))
    )
