"""Waits for the answer to a question."""

from collections.abc import Iterator

from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.kinds.base import message_to, move_to, new_wait, was_told
from notifications.waits.structs import Action, Kind, MessageKind, OutgoingMessage, Stage, Wait
from tasks.core.errors import suggest
from tasks.core.names import COORDINATOR, OPERATOR
from tasks.core.suggestions import Placeholder, Suggestion
from tasks.records.questions import QuestionRow
from tasks.workspace.config import BLOCKED, IN_PROGRESS


def asked_question(task: TaskFacts, context: RuleContext) -> Iterator[Wait]:
    """Yield a wait for each question. It stays open until answered or withdrawn, even if read."""
    for question in task.questions:
        if question.answer_id or task.finished:
            yield _settled_question(task, context, question)
            continue
        yield new_wait(
            Kind.QUESTION,
            task,
            context,
            question,
            question.text,
            Action.ANSWER_QUESTION,
            _answer_commands(question),
            says=_question_message(task, question),
        )


def _question_message(task: TaskFacts, question: QuestionRow) -> OutgoingMessage:
    text = question.text + "".join(f"\n- {option}" for option in question.options)
    reply = suggest("answer", question.id, Placeholder.ANSWER, as_=question.to)
    return message_to(MessageKind.QUESTION, task, question.to, question.id, text, command=reply)


def _answer_commands(question: QuestionRow) -> list[Suggestion]:
    """Return a command for each option, and one for any other answer."""

    def command(text: str) -> str:
        # A leading @ would be read as a file, and a leading dash as an option.
        word = f"@{text}" if text.startswith("@") else text
        return suggest("answer", question.id, *(["--"] if word.startswith("-") else []), word)

    label = "Something else" if question.options else "Answer"
    chosen = [Suggestion("Answer", command(option)) for option in question.options]
    return [*chosen, Suggestion(label, command(Placeholder.ANSWER))]


def _settled_question(task: TaskFacts, context: RuleContext, question: QuestionRow) -> Wait:
    state = Stage.WITHDRAWN if question.withdrawn else Stage.TERMINAL
    return new_wait(
        Kind.QUESTION,
        task,
        context,
        question,
        question.text,
        Action.NONE,
        [],
        owner=question.to,
        open=False,
        state=Stage.ANSWERED if question.is_answered else state,
        due_at=None,
        has_proof=was_told(task, _question_message(task, question)),
        messages=list(_answer_messages(task, context, question)),
    )


def _answer_messages(
    task: TaskFacts, context: RuleContext, question: QuestionRow
) -> Iterator[OutgoingMessage]:
    """Yield the answer as a message to the holder, and to whoever asked."""
    if task.finished or not question.is_answered:
        return
    canonical = context.config.canonical
    asker = COORDINATOR if question.actor == OPERATOR and not task.owner else question.actor
    readers = {
        canonical(role): role for role in ("" if asker == OPERATOR else asker, task.owner) if role
    }
    if question.actor == OPERATOR != question.answered_by and context.config.same(
        question.to, task.owner
    ):
        readers[COORDINATOR] = COORDINATOR  # A person asked the holder.
    readers.pop(canonical(question.answered_by or ""), None)
    text = f"{question.actor} asked: {question.text}\n"
    text += f"{question.answered_by} answered: {question.answer}"
    for reader in readers.values():
        is_holder = context.config.same(reader, task.owner)
        resume = (
            move_to(task, context, "", IN_PROGRESS).command
            if is_holder and task.status == BLOCKED
            else ""
        )
        about = (question.id, task.seat if is_holder else "")  # A new holder is told too.
        yield message_to(
            MessageKind.ANSWER,
            task,
            reader,
            about,
            text,
            command=resume,
            since=question.answered_at,
        )
