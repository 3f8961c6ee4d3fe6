"""Reading questions, each with its answer."""

from collections.abc import Iterable
from datetime import datetime

from django.db.models import QuerySet

from tasks.core.errors import Refusal, suggest
from tasks.core.structs import FactRow, rows
from tasks.models import Question
from tasks.records.backlog import unfinished
from tasks.store.prepared import prepared_rows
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


def open_questions() -> QuerySet[Question]:
    return Question.objects.filter(answer=None, task__in=unfinished())


def tasks_awaiting_an_answer() -> set[str]:
    """Return the unfinished tasks with an open question that is not for their holder to answer."""
    asked = open_questions().values_list("task", "to", "task__owner")
    return {task_id for task_id, to, owner in asked if not current_config().same(to, owner)}


def get_question(question_id: int) -> QuestionRow:
    for row in rows(QuestionRow, Question.objects.filter(id=question_id), **_ANSWER):
        return row
    hint = suggest("coordinator", "plan", kind="question")
    raise Refusal("fact_not_found", f"There is no question {question_id}.", hint)
