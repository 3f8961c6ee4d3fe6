"""One round of the coordinator's sending: undelivered messages, then wakes."""

from collections.abc import Collection, Iterator

from msgspec import Struct

from notifications.delivery.dispatch import Dispatched, Outcome, dispatch, suppression
from notifications.delivery.messages import Message, messages, wake_message
from notifications.delivery.prompts import message_prompt
from notifications.plan.wakes import WakeKind, wakes
from notifications.waits.actions import Action
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds import concerns
from notifications.waits.ledger import load, waiting_tasks
from notifications.waits.structs import MessageKind
from tasks.actors import Actor
from tasks.facts.deliveries import proof_command
from tasks.structs import Listing, listing
from tasks.workspace import current_config


class WakeItem(Struct):
    kind: MessageKind
    task_id: str
    to: str
    provider: str
    target: str
    prompt: str
    signature: str
    action: Action
    outcome: Outcome
    reason: str  # why it failed or was suppressed
    command: str  # records the proof, once the caller has delivered the prompt itself


def wake(
    actor: Actor, kinds: Collection[WakeKind], task_id: str = "", *, send: bool
) -> Listing[WakeItem]:
    found = _wakes(load(waiting_tasks(task_id)), kinds)
    return listing([_handle(actor, one, send=send, eager=bool(task_id)) for one in found])


def send_everything(
    actor: Actor, task_id: str = "", *, only_to_targets: bool = False
) -> Listing[WakeItem]:
    """Roles with no target are left to their inbox. Their wakes fail, unless `only_to_targets`."""
    tasks, eager = load(waiting_tasks(task_id)), bool(task_id)
    items = [_handle(actor, one, send=True, eager=eager) for one in _undelivered(tasks)]
    if any(item.outcome != Outcome.SUPPRESSED for item in items):
        tasks = load(waiting_tasks(task_id))  # What was just delivered needs no wake.
    config = current_config()
    due = [one for one in _wakes(tasks, WakeKind) if one.target(config) or not only_to_targets]
    items += [_handle(actor, one, send=True, eager=eager) for one in due]
    return listing(items)


def _undelivered(tasks: list[TaskFacts]) -> Iterator[Message]:
    clock = Clock.read()
    for task in tasks:
        for message in messages(task, concerns(task, clock)):
            if message.push and message.target(clock.config):
                yield message


def _wakes(tasks: list[TaskFacts], kinds: Collection[WakeKind]) -> Iterator[Message]:
    clock = Clock.read()
    for task in tasks:
        for one in wakes(task, concerns(task, clock)):
            if one.kind in kinds:
                yield wake_message(task, one)


def _handle(actor: Actor, message: Message, *, send: bool, eager: bool) -> WakeItem:
    clock = Clock.read()
    target, prompt = message.target(clock.config), message_prompt(message, clock)
    # A first look without the write lock, so that a quiet tick takes none.
    reason = suppression(message.history, target, clock, eager=eager)
    if reason and (send or reason != Action.MAPPING_REQUIRED):
        result = Dispatched(Outcome.SUPPRESSED, reason)
    else:
        result = (
            dispatch(actor, message, prompt, eager=eager) if send else Dispatched(Outcome.DRY_RUN)
        )
    provider, where = (target.provider, target.target) if target else ("", "")
    return WakeItem(
        kind=message.kind,
        task_id=message.task.id,
        to=message.to,
        provider=provider,
        target=where,
        prompt=prompt,
        signature=message.signature,
        action=message.action if target else Action.MAPPING_REQUIRED,
        outcome=result.outcome,
        reason=result.reason,
        command=proof_command(
            message.task.id, message.domain, handoff_id=message.handoff_id, reason=message.label
        ),
    )
