"""Asking a question, and waiting for its answer."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from notifications.delivery.inbox import record_shown, unread
from notifications.delivery.messages import Message
from notifications.waits.ledger import load, waiting_tasks
from notifications.waits.structs import MessageKind
from tasks.actors import Actor
from tasks.backlog.selectors import get_task, is_finished
from tasks.errors import Refusal, warn
from tasks.questions.selectors import get_question
from tasks.questions.services import ask
from tasks.questions.structs import QuestionRow
from tasks.store.waiting import wait_for


def ask_and_hear(
    actor: Actor,
    task_id: str,
    text: str,
    *,
    to: str,
    options: Sequence[str],
    wait: timedelta | None,
) -> Iterator[QuestionRow]:
    """The question and, if its answer comes in time, the question again with that.

    One who asks again has its answer, if that came between two waits. An answer counts as read
    only once the caller has come back for more.
    """
    missed = (get_question(one) for one in _unread_answers(actor, task_id))
    question = next((one for one in missed if one.text == text), None)
    if not question:
        yield (question := ask(actor, task_id, text, to=to, options=options))
        if wait is None:
            return
        if not wait_for(lambda: _closed(question.id), wait):
            warn(f"Question {question.id} has no answer yet. It will come to your inbox.")
            return
    yield get_question(question.id)
    heard = _unread_answers(actor, task_id).get(question.id)
    record_shown(actor, [heard] if heard else [])


def _unread_answers(actor: Actor, task_id: str) -> dict[int, Message]:
    """By the id of the question."""
    found = unread(actor, actor.role, load(waiting_tasks(task_id)))
    return {one.concern.source_id or 0: one for one in found if one.kind == MessageKind.ANSWER}


def _closed(question_id: int) -> list[QuestionRow]:
    question = get_question(question_id)
    if not question.answer_id and is_finished(task := get_task(question.task_id)):
        message = f"{task.id} is {task.status}, so question {question_id} will get no answer."
        raise Refusal("task_finished", message)
    return [question] if question.answer_id else []
