"""A role's inbox, and asking and answering."""

from collections.abc import Iterator
from datetime import timedelta
from textwrap import indent

import click

from cli.command import command
from cli.follow_ups import for_caller
from cli.global_options import actor
from cli.options import FACT_ID, LONG_TEXT, how_long, limit_option, task_argument, timeout_option
from cli.output import Block, cell, left_out
from notifications.delivery.inbox import InboxItem, ask_and_hear, open_inbox
from tasks.actions import questions
from tasks.core.names import COORDINATOR
from tasks.core.structs import Listing
from tasks.core.suggestions import to_look
from tasks.records.questions import QuestionRow


def _inbox_text(inbox: Listing[InboxItem]) -> list[Block]:
    items = [
        f"{item.kind} on {item.task_id}: {cell(item.title)} ({cell(item.since)})\n"
        f"{indent(item.text, '  | ', lambda _line: True)}\n"
        f"  {for_caller(to_look(item.command) if item.looks else item.command)}"
        for item in inbox.items
    ]
    return ["\n\n".join(items) or "Nothing new.", *left_out(inbox)]


@command(
    "inbox",
    schema="inbox",
    text=_inbox_text,
    example="fairway inbox --as reviewer --wait --timeout 10m",
)
@click.option("--wait", is_flag=True, help="Block until there is something.")
@timeout_option
@click.option("--peek", is_flag=True, help="Record no delivery.")
@limit_option
def inbox(
    wait: bool, timeout: timedelta | None, peek: bool, limit: int
) -> Iterator[Listing[InboxItem]]:
    """Read what is addressed to you, which proves delivery.

    With no --as, it is the coordinator's inbox. Each item is shown once.
    """
    with open_inbox(actor(), peek=peek, wait=how_long(wait, timeout), limit=limit) as items:
        yield items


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
    return questions.answer(actor(), question_id, text, withdraw=withdraw)
