"""Reading questions, each with its answer."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import QuerySet

from tasks.core.errors import Refusal, suggest
from tasks.core.structs import FactRow, rows
from tasks.models import Question
from tasks.store.prepared import prepared_rows, prepared_whole
from tasks.workspace.current import current_config

_ANSWER = {
    "answer_id": "answer__id",
    "answer": "answer__text",
    "answered_by": "answer__actor",
    "answered_at": "answer__created_at",
    "withdrawn": "answer__withdrawn",
}


class QuestionRow(FactRow):
    to: str
    text: str
    options: list[str]
    # These are null until it is answered or withdrawn.
    answer_id: int | None
    answer: str | None  # for a withdrawal, why
    answered_by: str | None
    answered_at: datetime | None
    withdrawn: bool | None

    @property
    def is_answered(self) -> bool:
        return self.answer_id is not None and not self.withdrawn


questions_of = prepared_rows(
    QuestionRow, lambda ids: Question.objects.filter(task__in=ids).order_by("id"), **_ANSWER
)


def standing_questions(task_ids: Iterable[str]) -> list[QuestionRow]:
    """Return the questions that are open or answered, which an agent must know."""
    return [row for row in questions_of(task_ids) if not row.withdrawn]


class OpenQuestion(NamedTuple):
    task_id: str
    to: str
    holder: str


@prepared_whole
def _unanswered() -> QuerySet[Any, Any]:
    asked = Question.objects.filter(answer=None, task__closed_at=None)
    return asked.values_list("task__status", "task", "to", "task__owner")


def open_questions() -> list[OpenQuestion]:
    """Return the unanswered questions of unfinished tasks."""
    terminal = current_config().states.terminal
    return [OpenQuestion(*rest) for status, *rest in _unanswered() if status not in terminal]


def tasks_awaiting_an_answer() -> set[str]:
    """Return the unfinished tasks with an open question that is not for their holder to answer."""
    same = current_config().same
    return {asked.task_id for asked in open_questions() if not same(asked.to, asked.holder)}


def get_question(question_id: int) -> QuestionRow:
    for row in rows(QuestionRow, Question.objects.filter(id=question_id), **_ANSWER):
        return row
    hint = suggest("coordinator", "plan", kind="question")
    raise Refusal("fact_not_found", f"There is no question {question_id}.", hint)
