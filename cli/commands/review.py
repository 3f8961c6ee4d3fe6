"""Asking for reviews, and checking that a task can be merged."""

import click

from cli.command import Group, command
from cli.follow_ups import follow_up
from cli.global_options import actor
from cli.options import task_argument
from cli.output import checklist
from tasks.backlog.status import send_for_review
from tasks.config import REVIEW
from tasks.facts.structs import RoutedReview
from tasks.outcomes import Outcome
from tasks.verdict import table
from tasks.verdict.results import TaskVerdict

route = Group("route", "Ask for reviews.")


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
    return send_for_review(actor(), task_id, no_change=no_change)


def _readiness_text(result: TaskVerdict) -> str:
    text = checklist(f"{result.task_id} is {result.headline}.", result.checks)
    if result.ready and result.outcome != Outcome.PASS:
        text += "\nNone of these refuses it."
    return text


@command(
    "merge-ready",
    schema="merge-ready",
    text=_readiness_text,
    exit_status=lambda result: not result.ready,
    example="fairway merge-ready T-1",
)
@task_argument
def merge_ready(task_id: str) -> TaskVerdict:
    """Show a task's verdict: every gate that it must meet.

    It changes nothing, and exits 0 only if the task may be merged.
    """
    return table.merge_ready(task_id)
