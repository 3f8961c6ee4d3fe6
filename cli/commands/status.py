"""Claiming, releasing and moving tasks."""

from typing import Any

import click

from cli.command import command
from cli.global_options import actor
from cli.options import task_argument, text_option
from tasks.actions import status
from tasks.actions.claim import claim, release
from tasks.records.backlog import TaskRow
from tasks.workspace.config import REVIEW


def _state(task: TaskRow) -> str:
    return f"{task.id} is {'in review' if task.status == REVIEW else task.status}."


@command(
    "claim",
    schema="task",
    text=lambda task: f"{task.owner} holds {task.id}: {task.title}",
    example="fairway claim --next --as builder",
)
@click.argument("task_id", metavar="[ID]", default="")
@click.option("--next", "next_", is_flag=True, help="The first ready task for this role or none.")
@click.option("--lane", default="", help="The lane to work in (default: the branch's).")
@click.option("--take-over", is_flag=True, help="Take it from its holder. Needs --reason.")
@text_option("--reason", help="Why it is taken over.")
@click.option("--fresh", is_flag=True, help="Use this branch, and leave the last holder's behind.")
def claim_(task_id: str, next_: bool, **options: Any) -> TaskRow:
    """Take a ready task and start it.

    Of several agents that claim the same task, exactly one gets it.
    """
    if bool(task_id) == next_ or (next_ and options["take_over"]):
        raise click.UsageError("Give either a task ID or --next. --take-over needs an ID.")
    return claim(actor(), task_id, **options)


@command("release", schema="task", text=_state, example="fairway release T-1")
@task_argument
@text_option("--reason", help="Why it is given back.")
def release_(task_id: str, reason: str) -> TaskRow:
    """Put a task back in the queue, with no owner."""
    return release(actor(), task_id, reason=reason)


@command("set-status", schema="task", text=_state, example="fairway set-status T-1 done")
@task_argument
@click.argument("state")
@text_option("--reason", help="Why. Needed for `blocked`, and with --override.")
@click.option("--commit", default="", help="The task's commit, or the one that closed it.")
@click.option("--reopen", is_flag=True, help="Allow leaving a terminal state.")
@click.option("--override", is_flag=True, help="Finish it without its proof, and record that.")
def set_status(task_id: str, state: str, **options: Any) -> TaskRow:
    """Move a task to another state, if its gates allow.

    The coordinator may finish a task that has no commits and awaits no review, such as a chore. It
    is then shown as closed by hand.
    """
    return status.set_status(actor(), task_id, state, **options)
