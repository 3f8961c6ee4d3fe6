"""Asking, answering and withdrawing questions."""

from collections.abc import Sequence

from tasks.actions.guards import guard_answer
from tasks.core.errors import Refusal, suggest
from tasks.core.names import COORDINATOR, OPERATOR
from tasks.core.suggestions import Placeholder
from tasks.core.text import clean, one_line, require
from tasks.models import Answer, Question
from tasks.records.backlog import get_task, is_finished
from tasks.records.holders import contributors_of
from tasks.records.questions import QuestionRow, get_question, questions_of
from tasks.store.transaction import write
from tasks.workspace.actors import Actor, StepActor, role_name
from tasks.workspace.current import current_config

OPTIONS_LIMIT = 10
OPTION_LENGTH = 500  # Each is shown whole, in a command.


def ask(
    actor: Actor, task_id: str, text: str, *, to: str = COORDINATOR, options: Sequence[str] = ()
) -> QuestionRow:
    """Record a question. The same open question is not added twice, so an agent can ask again."""
    to, text = role_name(to), clean(require(text, "The question"), "the question")
    lines = (one_line(require(option, "An option")) for option in options)
    options = list(dict.fromkeys(clean(line, "an option") for line in lines))
    if len(options) > OPTIONS_LIMIT or any(len(option) > OPTION_LENGTH for option in options):
        limits = f"{OPTIONS_LIMIT} options, of {OPTION_LENGTH} characters each"
        raise Refusal("limit_exceeded", f"A question can have up to {limits}.")
    with write(actor) as writer:
        task = get_task(task_id)
        if is_finished(task):
            message = f"{task.id} is {task.status}, so a question on it would never be shown."
            raise Refusal("task_finished", message, suggest("add", title=Placeholder.TITLE))
        for row in questions_of([task.id]):
            if (row.text, row.to, row.options, row.answer_id) == (text, to, options, None):
                return row
        question = writer.append(Question(task=task, to=to, text=text, options=options))
        return get_question(question.id)


def answer(actor: Actor, question_id: int, text: str, *, withdraw: bool = False) -> QuestionRow:
    """Answer a question or, with `withdraw`, withdraw it. Then `text` may say why."""
    if not withdraw:
        require(text, "The answer")
    with write(actor) as writer:
        question, same = get_question(question_id), current_config().same
        if question.answer_id:
            if (question.answer, question.withdrawn) == (text, withdraw):
                return question
            what = "withdrawn" if question.withdrawn else "answered"
            raise Refusal(
                "question_closed",
                f"Question {question.id} was {what} by {question.answered_by}.",
                suggest("task-detail", question.task_id),
            )
        guard_answer(actor, question, withdraws=withdraw)
        if not withdraw and _answers_itself(actor, question):
            raise Refusal(
                "own_question",
                f"{question.actor} asked question {question.id}, so {question.to} must answer it. "
                "If it needs no answer any more, withdraw it.",
                suggest("answer", question.id, withdraw=True, as_=actor.named_role),
            )
        holder = get_task(question.task_id).owner
        involved = (question.actor, question.to, holder, COORDINATOR, OPERATOR)
        if withdraw and not any(same(actor.role, role) for role in involved):
            message = f"{question.actor} asked it, so {actor.role} cannot withdraw it."
            raise Refusal("not_yours", message)
        writer.append(
            Answer(task_id=question.task_id, question_id=question.id, text=text, withdrawn=withdraw)
        )
        return get_question(question.id)


def _answers_itself(actor: Actor, question: QuestionRow) -> bool:
    """Return whether an agent would answer what it asked of another, under any name."""
    same = current_config().same
    # The crew may start the step that answers in the worktree of the one that asked.
    if same(question.actor, question.to) or isinstance(actor, StepActor):
        return False
    contributors = contributors_of(get_task(question.task_id))
    is_in_its_place = contributors.has_role(question.actor) and contributors.work_at(
        actor.seat, actor.worktree
    )
    return same(actor.named_role, question.actor) or is_in_its_place
