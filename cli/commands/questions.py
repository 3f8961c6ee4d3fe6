"""Asking and answering."""

from collections.abc import Iterator
from datetime import timedelta

import click

from cli.command import command
from cli.global_options import actor
from cli.options import FACT_ID, LONG_TEXT, how_long, task_argument, timeout_option
from notifications.delivery.answers import ask_and_hear
from tasks.names import COORDINATOR
from tasks.questions import services
from tasks.questions.structs import QuestionRow


def _asked_text(row: QuestionRow) -> str:
    if row.withdrawn:
        return f"Question {row.id} was withdrawn by {row.answered_by}. {row.answer}".rstrip()
    if row.answer_id:
        return f"{row.answered_by} answered question {row.id}:\n{row.answer}"
    return f"Question {row.id} on {row.task_id} waits for {row.to}. The answer comes to your inbox."


@command(
    "ask",
    schema="question",
    text=_asked_text,
    example='fairway ask T-1 "Per user or per key?" --option "Per user" --option "Per key"',
)
@task_argument
@click.argument("question", type=LONG_TEXT)
@click.option(
    "--option", "options", multiple=True, metavar="TEXT", help="A likely answer. Repeats."
)
@click.option(
    "--to", default=COORDINATOR, show_default=True, metavar="ROLE", help="Who must answer."
)
@click.option("--wait", is_flag=True, help="Block until it is answered, and print the answer.")
@timeout_option
def ask(
    task_id: str, question: str, options: list[str], to: str, wait: bool, timeout: timedelta | None
) -> Iterator[QuestionRow]:
    """Ask a question about a task.

    It stays in the plan until it is answered. Asking the same again while it is open adds nothing.
    With --wait and --json, a second object follows the first once the answer has come.
    """
    patience = how_long(wait, timeout)
    yield from ask_and_hear(actor(), task_id, question, to=to, options=options, wait=patience)


@command(
    "answer",
    schema="question",
    text=lambda row: (
        f"Question {row.id} on {row.task_id} is {'withdrawn' if row.withdrawn else 'answered'}."
    ),
    example='fairway answer 42 "Per key"',
)
@click.argument("question_id", metavar="ID", type=FACT_ID)
@click.argument("text", metavar="[ANSWER]", type=LONG_TEXT, default="")
@click.option("--withdraw", is_flag=True, help="Take the question back. ANSWER may then say why.")
def answer(question_id: int, text: str, withdraw: bool) -> QuestionRow:
    """Answer a question, or withdraw it.

    The answer goes to the inbox of the task's holder, and stays with the task.
    """
    return services.answer(actor(), question_id, text, withdraw=withdraw)
