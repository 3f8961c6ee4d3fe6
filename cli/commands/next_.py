"""`next`: where an agent gets its work."""

from collections.abc import Iterator
from datetime import timedelta

import click

from cli.command import command
from cli.global_options import actor, called_at
from cli.options import how_long, timeout_option
from recipes.loop.next import Next, next_step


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
