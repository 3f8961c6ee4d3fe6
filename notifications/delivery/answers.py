"""Waiting for the answer to one question."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from notifications.delivery.inbox import record_read
from notifications.delivery.messages import MessageKind
from tasks.actors import Actor
from tasks.backlog.selectors import get_task, is_finished
from tasks.errors import Refusal, warn
from tasks.questions.selectors import get_question
from tasks.questions.structs import QuestionRow
from tasks.store.waiting import wait_for


@contextmanager
def await_answer(actor: Actor, question_id: int, timeout: timedelta) -> Iterator[list[QuestionRow]]:
    """The question once it is closed, or nothing if time runs out.

    If the block ends well the actor has read the answer, and its inbox does not repeat it.
    """

    def look() -> list[QuestionRow]:
        question = get_question(question_id)
        if not question.answer_id and is_finished(task := get_task(question.task_id)):
            message = f"{task.id} is {task.status}, so question {question_id} will get no answer."
            raise Refusal("task_finished", message)
        return [question] if question.answer_id else []

    closed = wait_for(look, timeout)
    yield closed
    if closed:
        record_read(actor, closed[0].task_id, MessageKind.ANSWER, question_id)
    else:
        warn(f"Question {question_id} has no answer yet. It will come to your inbox.")
