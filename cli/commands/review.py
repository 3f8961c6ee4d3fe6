"""`review`: reading a submitted change, and giving a verdict on it."""

from collections.abc import Iterator

import click

from cli.command import command, recording_verdicts
from cli.global_options import actor
from cli.options import task_argument, text_option
from recipes.loop.review import Reviewed, reading_brief, review
from tasks.git import cached
from tasks.models.facts import Verdict
from tasks.records.reviews import Comment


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
    reviewed an earlier round, the diff is of what has changed since.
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
