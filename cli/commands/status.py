"""Claiming, releasing and moving tasks, and routing them for review."""

from typing import Any

import click

from cli.command import Group, command
from cli.follow_ups import follow_up
from cli.global_options import actor
from cli.options import task_argument, text_option
from tasks.actions import status
from tasks.actions.claim import claim, release
from tasks.records.backlog import TaskRow
from tasks.records.facts import RoutedReview
from tasks.workspace.config import REVIEW

route = Group("route", "Ask for reviews.")


def _state_text(task: TaskRow) -> str:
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


@command("release", schema="task", text=_state_text, example="fairway release T-1")
@task_argument
@text_option("--reason", help="Why it is given back.")
def release_(task_id: str, reason: str) -> TaskRow:
    """Put a task back in the queue, with no owner."""
    return release(actor(), task_id, reason=reason)


@command("set-status", schema="task", text=_state_text, example="fairway set-status T-1 done")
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


def _routed_text(routed: RoutedReview) -> str:
    at = f" at {routed.commit[:12]}" if routed.commit else ""
    stands = "is in review" if routed.status == REVIEW else f"stays {routed.status}"
    if not routed.requests:
        reviews = "Every approval still stands" if routed.review_domains else "It needs no review"
        return f"{routed.id} {stands}{at}. {reviews}."
    return (
        f"{routed.id} {stands}{at}. Requested: {', '.join(r.to for r in routed.requests)}.\n"
        f"A request is not a delivery. Follow it with: "
        + follow_up("review-waits", "list", task=routed.id)
    )


@route.command(
    "review", schema="review-route", text=_routed_text, example="fairway route review T-1"
)
@task_argument
@click.option("--no-change", is_flag=True, help="It is meant to change no file, as research is.")
def review(task_id: str, no_change: bool) -> RoutedReview:
    """Move a task to review, and ask each required domain.

    The head of its branch becomes the commit under review.
    """
    return status.send_for_review(actor(), task_id, no_change=no_change)
