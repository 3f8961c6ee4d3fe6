"""Reading questions, each with its answer."""

from collections.abc import Iterable

from tasks.errors import Refusal, suggest
from tasks.models import Question
from tasks.questions.structs import QuestionRow
from tasks.store.prepared import prepared_rows
from tasks.structs import rows

_ANSWER = {
    "answer_id": "answer__id",
    "answer": "answer__text",
    "answered_by": "answer__actor",
    "answered_at": "answer__created_at",
    "withdrawn": "answer__withdrawn",
}

questions_of = prepared_rows(
    QuestionRow, lambda ids: Question.objects.filter(task__in=ids).order_by("id"), **_ANSWER
)


def standing_questions(task_ids: Iterable[str]) -> list[QuestionRow]:
    """What an agent must know: those that are open or answered."""
    return [row for row in questions_of(task_ids) if not row.withdrawn]


def get_question(question_id: int) -> QuestionRow:
    for row in rows(QuestionRow, Question.objects.filter(id=question_id), **_ANSWER):
        return row
    hint = suggest("coordinator", "plan", kind="question")
    raise Refusal("fact_not_found", f"There is no question {question_id}.", hint)
