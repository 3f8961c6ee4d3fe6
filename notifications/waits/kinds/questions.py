"""A question is open until it is answered or withdrawn, whoever has read it."""

from collections.abc import Iterator

from notifications.plan.structs import Concern, Kind, Stage, Telling
from notifications.waits.actions import Action
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds.base import WaitKind, has_begun, move_to, open_row, telling
from notifications.waits.structs import MessageKind
from tasks.config import BLOCKED, IN_PROGRESS
from tasks.errors import suggest
from tasks.names import COORDINATOR, OPERATOR
from tasks.placeholders import Placeholder
from tasks.questions.structs import QuestionRow
from tasks.suggestions import Suggestion


def answers_to(question: QuestionRow) -> list[Suggestion]:
    """A command for each option, and one for any other answer."""

    def command(text: str) -> str:
        # A leading @ would be read as a file, and a leading dash as an option.
        word = f"@{text}" if text.startswith("@") else text
        return suggest("answer", question.id, *(["--"] if word.startswith("-") else []), word)

    label = "Something else" if question.options else "Answer"
    chosen = [Suggestion("Answer", command(option)) for option in question.options]
    return [*chosen, Suggestion(label, command(Placeholder.ANSWER))]


def _rows(task: TaskFacts, clock: Clock) -> Iterator[Concern]:
    for question in task.questions:
        if question.answer_id or task.finished:
            yield _settled(task, clock, question)
            continue
        options = "".join(f"\n- {option}" for option in question.options)
        reply = suggest("answer", question.id, Placeholder.ANSWER, as_=question.to)
        said = telling(
            MessageKind.QUESTION,
            task,
            question.to,
            question.id,
            question.text + options,
            command=reply,
        )
        yield open_row(
            Kind.QUESTION,
            task,
            clock,
            question,
            question.text,
            Action.ANSWER_QUESTION,
            answers_to(question),
            says=said,
        )


def _settled(task: TaskFacts, clock: Clock, question: QuestionRow) -> Concern:
    state = Stage.WITHDRAWN if question.withdrawn else Stage.TERMINAL
    return open_row(
        Kind.QUESTION,
        task,
        clock,
        question,
        question.text,
        Action.NONE,
        [],
        owner=question.to,
        open=False,
        state=Stage.ANSWERED if question.is_answered else state,
        due_at=None,
        tellings=list(_answers(task, clock, question)),
    )


def _answers(task: TaskFacts, clock: Clock, question: QuestionRow) -> Iterator[Telling]:
    """The holder hears the answer, and so does whoever asked."""
    if task.finished or not question.is_answered:
        return
    canonical = clock.config.canonical
    asker = COORDINATOR if question.actor == OPERATOR and not task.owner else question.actor
    readers = {
        canonical(role): role for role in ("" if asker == OPERATOR else asker, task.owner) if role
    }
    if question.actor == OPERATOR != question.answered_by and clock.config.same(
        question.to, task.owner
    ):
        readers[COORDINATOR] = COORDINATOR  # A person asked the holder.
    readers.pop(canonical(question.answered_by or ""), None)
    text = f"{question.actor} asked: {question.text}\n"
    text += f"{question.answered_by} answered: {question.answer}"
    for reader in readers.values():
        is_holder = clock.config.same(reader, task.owner)
        resume = (
            move_to(task, clock, "", IN_PROGRESS).command
            if is_holder and task.status == BLOCKED
            else ""
        )
        about = (question.id, task.seat if is_holder else "")  # A new holder is told too.
        yield telling(
            MessageKind.ANSWER,
            task,
            reader,
            about,
            text,
            command=resume,
            since=question.answered_at,
        )


WAIT = WaitKind(Kind.QUESTION, has_begun, _rows)
