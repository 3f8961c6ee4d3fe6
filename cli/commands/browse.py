"""Lists of tasks."""

from typing import Any

import click
from click.core import ParameterSource

from cli.command import command
from cli.global_options import chosen_format, format_option
from cli.options import limit_option, names_option
from cli.output import Block, Text, Verbatim, left_out, table_of
from tasks.core.errors import warn
from tasks.core.structs import Listing
from tasks.core.text import one_line
from tasks.records import backlog, readiness
from tasks.records.backlog import TaskRow, TreeRow, filter_tasks, task_listing

NO_TASKS = "No tasks to show. See them all with `fairway list --status all`, or `fairway add` one."
_task_table = table_of("id", "status", "priority", "role", "owner", "title", empty=NO_TASKS)


def _list_text(tasks: Listing[TaskRow]) -> Text:
    if chosen_format() != "csv":
        return _task_table(tasks)
    from tasks.importers.task_sheet import task_csv

    for notice in left_out(tasks):
        warn(str(notice))
    return Verbatim(task_csv(tasks.items))


@command(
    "list",
    schema="task-list",
    text=_list_text,
    params=[format_option("text", "csv")],
    example="fairway list --status review --tag auth\nfairway list --format csv > open.csv",
)
@names_option("--status", help="These states, or `all` (default: unfinished).")
@click.option("--role", default="", help="Only tasks for this role.")
@click.option("--owner", default="", help="Only tasks that this role holds.")
@names_option("--tag", "tags", help="Only tasks with all these tags.")
@click.option("--kind", default="", help="Only tasks of this kind.")
@click.option("--track", default="", help="Only tasks in this track.")
@limit_option
def list_(limit: int, **filters: Any) -> Listing[TaskRow]:
    """List unfinished tasks.

    As CSV, the list is whole unless --limit is given, and `fairway import` reads it again.
    """
    source = click.get_current_context().get_parameter_source("limit")
    if chosen_format() == "csv" and source == ParameterSource.DEFAULT:
        limit = 0
    return task_listing(filter_tasks(**filters), limit)


@command(
    "ready",
    schema="ready-queue",
    text=table_of("id", "priority", "role", "title", empty="No task is ready."),
    example="fairway ready --role builder",
)
@click.option("--role", default="", help="Only what this role may take: its own, or anyone's.")
@click.option("--parallel", is_flag=True, help="Only those that can be worked on at the same time.")
@limit_option
def ready(role: str, limit: int, parallel: bool) -> Listing[TaskRow]:
    """List the tasks that can be started, in order."""
    if parallel:
        from tasks.work.overlaps import ready_in_parallel  # It loads all that asks git.

        return ready_in_parallel(role, limit=limit)
    return readiness.ready(role, limit=limit)


def _tree_text(tree: Listing[TreeRow]) -> list[Block]:
    lines = [f"{'  ' * t.depth}{t.id} [{t.status}] {one_line(t.title)}" for t in tree.items]
    return ["\n".join(lines) or NO_TASKS, *left_out(tree)]


@command("tree", schema="task-tree", text=_tree_text, example="fairway tree T-1")
@click.argument("task_id", metavar="[ID]", default="")
@limit_option
def tree(task_id: str, limit: int) -> Listing[TreeRow]:
    """Show tasks under their parents."""
    return backlog.tree(task_id, limit=limit)


@command(
    "search",
    schema="task-search",
    text=table_of("id", "status", "owner", "title", empty="No task has all those words."),
    example="fairway search rate limit",
)
@click.argument("words", nargs=-1, required=True)
@limit_option
def search(words: tuple[str, ...], limit: int) -> Listing[TaskRow]:
    """Search ids, titles, notes and facts, best match first."""
    return backlog.search(" ".join(words), limit=limit)
