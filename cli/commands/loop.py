"""The agent's loop: `next`, `submit` and `review`."""

from collections.abc import Iterator
from datetime import timedelta

import click

from cli.command import command, recording_verdicts
from cli.global_options import actor, called_at
from cli.options import how_long, task_argument, text_option, timeout_option
from recipes.context.brief import submitted_text
from recipes.loop.next import Next, next_step
from recipes.loop.review import Reviewed, reading_brief, review
from tasks.actions.submit import Submitted, submit
from tasks.git import cached
from tasks.models.facts import Verdict
from tasks.records.reviews import Comment


@command("next", schema="next", text=lambda step: step.text, example="fairway next --as builder")
@click.option("--wait", is_flag=True, help="Block until there is something to do.")
@timeout_option
@click.option("--here", is_flag=True, help="Make no branch or worktree, and switch nothing.")
def next_(wait: bool, timeout: timedelta | None, here: bool) -> Iterator[Next]:
    """Get the one thing to do now.

    That is a message, a task to revise or continue, a review, or a new task. A new task is claimed
    and gets a branch: in this worktree if it is a linked one, and else in a new worktree.
    """
    with next_step(actor(), wait=how_long(wait, timeout), here=here, called_at=called_at()) as step:
        yield step


@command(
    "submit",
    schema="submit",
    text=lambda result: submitted_text(actor(), result),
    exit_status=lambda result: not result.ok,
    example='fairway submit --summary "Counts tries per account, in the session store."',
)
@click.argument("task_id", metavar="[ID]", default="")
@text_option("--summary", help="What you did, for the reviewer.")
@click.option("--no-change", is_flag=True, help="It is meant to change no file, as research is.")
def submit_(task_id: str, summary: str, no_change: bool) -> Submitted:
    """Check a task's commits, and send them for review.

    It holds them against the task's boundary and the main branch, and runs the required checks.
    If anything is wrong it lists all of it, and exits 1. With no ID, it is the task that this
    worktree holds.
    """
    return submit(actor(), task_id, summary=summary, no_change=no_change)


@command(
    "review",
    schema="review-brief",
    text=lambda result: result.text,
    example="fairway review T-1\n"
    'fairway review T-1 --changes -m "Two things" --at src/auth.py:42 "Off by one"',
)
@task_argument
@click.option("--approve", is_flag=True, help="Approve it.")
@click.option("--changes", is_flag=True, help="Ask for changes.")
@click.option("--reject", is_flag=True, help="Reject it.")
@text_option("-m", "--message", help="Your comment on the whole.")
@click.option(
    "--at",
    type=(str, str),
    multiple=True,
    metavar="PATH:LINE TEXT",
    help="A comment on a line. Repeats.",
)
@click.option("--commit", default="", help="The commit that you read (default: the one submitted).")
@click.option("--domain", default="", help="The domain that you review for (default: your role).")
@click.option(
    "--all", "whole", is_flag=True, help="Show the whole change, also if you have reviewed it."
)
def review_(
    task_id: str,
    message: str,
    at: list[tuple[str, str]],
    commit: str,
    domain: str,
    whole: bool,
    **flags: bool,
) -> Iterator[Reviewed]:
    """Read a submitted change, or give your verdict on it.

    Alone, it prints what was asked, the checks, the open findings and the diff. If you have
    reviewed the task before, the diff is of what has changed since.
    """
    verdicts = [Verdict(name) for name in flags if flags[name]]
    if len(verdicts) > 1 or (not verdicts and (message or at or commit)):
        raise click.UsageError("Give one of --approve, --changes and --reject.")
    if verdicts:
        comments = [Comment(*comment) for comment in at]
        with cached(), recording_verdicts():  # The reply and the record share git's answers.
            reviewed = review(
                actor(),
                task_id,
                verdicts[0],
                message=message,
                comments=comments,
                commit=commit,
                domain=domain,
            )
        yield reviewed
    else:
        with reading_brief(actor(), task_id, domain=domain, whole=whole) as brief:
            yield brief
