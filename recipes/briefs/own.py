"""Which tasks are an agent's own, and which of those it can work on."""

from notifications.waits.checkpoints import generic_waits
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.ledger import load
from notifications.waits.structs import MessageKind
from tasks.actors import Actor
from tasks.backlog.holders import tasks_held_by
from tasks.config import BLOCKED
from tasks.models import Task

# The messages that `next` answers with `revise`.
SENT_BACK = (
    MessageKind.CHANGES_REQUESTED,
    MessageKind.CONFLICT,
    MessageKind.QUEUE_FAILED,
    MessageKind.UNMET_GATES,
    MessageKind.PULL_REQUEST_FAILED,
)


def own_tasks(actor: Actor) -> list[TaskFacts]:
    """Return the facts of each task that the actor holds."""
    ids = [task.id for task in tasks_held_by(actor)]
    return load(Task.objects.filter(id__in=ids)) if ids else []


def is_free(task: TaskFacts, clock: Clock) -> bool:
    """Whether nothing keeps its holder from working on it."""
    same = clock.config.same
    asking = (one for one in task.questions if not one.answer_id and not same(one.to, task.owner))
    return (
        task.status != BLOCKED
        and not any(asking)
        and not any(wait.open for wait in generic_waits(task, clock))
    )
