"""A role's inbox: how an agent with no thread tooling gets real proof of delivery."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta

from msgspec import Struct

from notifications.waits.contact import is_for_holder
from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.kinds import waits_of
from notifications.waits.ledger import load_facts, waiting_tasks
from notifications.waits.messages import Message, messages
from notifications.waits.structs import MessageKind
from tasks.actions.questions import ask
from tasks.core.errors import Refusal, suggest, warn
from tasks.core.names import COORDINATOR
from tasks.core.structs import DEFAULT_LIMIT, Listing, listing
from tasks.models.deliveries import Notification, State
from tasks.models.facts import Purpose
from tasks.records.backlog import get_task, is_finished
from tasks.records.holders import Absence, claims_on, holds
from tasks.records.questions import QuestionRow, get_question
from tasks.store.connection import snapshot
from tasks.store.opening import wait_for
from tasks.store.transaction import write
from tasks.workspace.actors import Actor
from tasks.workspace.config import IN_PROGRESS
from tasks.workspace.current import current_config

_PROVIDER = "inbox"
# A claim turns stale, and frees its items, with no write to announce it.
_LOOK_AGAIN_SECONDS = 15.0


class InboxItem(Struct):
    kind: MessageKind
    task_id: str
    title: str
    text: str
    command: str
    since: datetime
    handoff_id: int | None
    looks: bool  # Its command changes nothing.


@contextmanager
def open_inbox(
    actor: Actor,
    *,
    peek: bool = False,
    wait: timedelta | None = None,
    limit: int = DEFAULT_LIMIT,
) -> Iterator[Listing[InboxItem]]:
    """Yield the actor's unread messages, and record their delivery if the block ends well.

    So a crash repeats a message, and never loses one.
    """

    @snapshot()
    def look() -> list[Message]:
        return unread(actor, actor.named_role or COORDINATOR, load_facts(waiting_tasks()))

    found = look() if wait is None else wait_for(look, wait, _LOOK_AGAIN_SECONDS)
    shown = found[: limit or None]
    yield listing([inbox_item(message) for message in shown], total=len(found))
    if not peek:
        record_shown(actor, shown)


def unread(actor: Actor, role: str, tasks: list[TaskFacts]) -> list[Message]:
    """Return these tasks' messages to `role` that `actor` has yet to be shown, oldest first."""
    context = RuleContext.read()
    found = [
        message
        for task in tasks
        for message in messages(task, waits_of(task, context))
        if context.config.same(message.to, role)
        and not any(row.provider == _PROVIDER for row in message.history)
    ]
    reserved = [
        message for message in found if _is_for_another_agent(message, actor, role, context)
    ]
    claims = claims_on({message.task.id for message in reserved}, context.now)
    absences = {claim.task_id: claim.absence for claim in claims}
    # A holder whose task is in review is quiet for good reason, so gets time to look first.
    unread_since = context.now - context.config.sessions.stale_after
    withheld = {
        message.signature
        for message in reserved
        if not (absence := absences[message.task.id])
        or (
            absence == Absence.SILENT
            and message.task.status != IN_PROGRESS
            and message.since > unread_since
        )
    }
    shown = [message for message in found if message.signature not in withheld]
    return sorted(shown, key=lambda message: message.since)


def _is_for_another_agent(message: Message, actor: Actor, role: str, context: RuleContext) -> bool:
    """Return whether the message is for the task's holder, who is another agent of this role."""
    for_holder = is_for_holder(context.config, message.task, role, message.purpose)
    return for_holder and not holds(actor, message.task, role)


def record_shown(actor: Actor, shown: list[Message]) -> None:
    """Record that a command's output has shown these messages to the actor."""
    if not shown:
        return
    with write(actor) as writer:
        recorded = Notification.objects.filter(
            task__in={message.task.id for message in shown}, provider=_PROVIDER
        )
        already = set(recorded.values_list("signature", flat=True))
        for message in shown:
            if message.signature not in already:
                state = State.NOTIFICATION_DELIVERED
                writer.append(message.notification(state, _PROVIDER, actor.session or message.to))


def inbox_item(message: Message) -> InboxItem:
    task = message.task
    requests = _unread_requests(message) if message.kind == MessageKind.REVIEW_REQUEST else ()
    text = "\n\n".join(requests) or message.text
    command = message.command or suggest("task-detail", task.id)
    looks = not message.command or message.kind == MessageKind.REVIEW_COMPLETE
    return InboxItem(
        message.kind, task.id, task.title, text, command, message.since, message.handoff_id, looks
    )


def _unread_requests(message: Message) -> Iterable[str]:
    """Return the text of each unread review request, including those that a newer one replaced."""
    task, same = message.task, current_config().same
    read = max(
        (
            row.handoff_id or 0
            for row in task.notifications
            if row.provider == _PROVIDER
            and row.purpose == Purpose.REVIEW_REQUEST
            and same(row.domain, message.to)
        ),
        default=0,
    )
    answered = max((row.id for row in task.reviews if same(row.domain, message.to)), default=0)
    return dict.fromkeys(
        row.payload
        for row in task.handoffs
        if row.purpose == Purpose.REVIEW_REQUEST
        and same(row.to, message.to)
        and row.id > max(read, answered)
    )


def ask_and_hear(
    actor: Actor,
    task_id: str,
    text: str,
    *,
    to: str,
    options: Sequence[str],
    wait: timedelta | None,
) -> Iterator[QuestionRow]:
    """Ask and yield a question. If its answer comes in time, yield the question again with it.

    An agent that asks again gets the answer that came between its two waits. An answer counts as
    read only once the caller has come back for more.
    """
    missed = map(get_question, _unread_answers(actor, task_id))
    question = next((row for row in missed if row.text == text), None)
    if not question:
        yield (question := ask(actor, task_id, text, to=to, options=options))
        if wait is None:
            return
        if not wait_for(lambda: _if_answered(question.id), wait):
            warn(f"Question {question.id} has no answer yet. It will come to your inbox.")
            return
    yield get_question(question.id)
    heard = _unread_answers(actor, task_id).get(question.id)
    record_shown(actor, [heard] if heard else [])


def _unread_answers(actor: Actor, task_id: str) -> dict[int, Message]:
    """Return the actor's unread answers, by the id of the question."""
    found = unread(actor, actor.role, load_facts(waiting_tasks(task_id)))
    answers = (message for message in found if message.kind == MessageKind.ANSWER)
    return {answer.wait.source_id or 0: answer for answer in answers}


def _if_answered(question_id: int) -> list[QuestionRow]:
    question = get_question(question_id)
    if not question.answer_id and is_finished(task := get_task(question.task_id)):
        message = f"{task.id} is {task.status}, so question {question_id} will get no answer."
        raise Refusal("task_finished", message)
    return [question] if question.answer_id else []
