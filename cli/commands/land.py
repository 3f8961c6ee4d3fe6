"""Putting the proven work on the main branch."""

from collections import defaultdict
from collections.abc import Iterator

import click

from cli.command import command
from cli.commands.merging import flaky_text, left_text
from cli.global_options import actor
from cli.options import names_option
from tasks.actions.land import Landed, LandedTask, land
from tasks.actions.worktrees.submodules import warn_of_submodules_left_behind
from tasks.core.text import counted, one_line


def _task_lines(tasks: list[LandedTask]) -> Iterator[str]:
    """Yield each task with its notes. A warning that several have comes once, at the end."""
    warned = defaultdict(list)
    for task in tasks:
        for warning in task.warnings:
            warned[warning].append(task.task_id)
    shared = {warning: task_ids for warning, task_ids in warned.items() if len(task_ids) > 1}
    for task in tasks:
        notes = [
            *(f"Warning: {warning}" for warning in task.warnings if warning not in shared),
            *(f"It stays open, because of the gate {gate}" for gate in task.kept_open_by),
        ]
        yield f"  {task.task_id}: {one_line(task.title)}"
        yield from (f"    {one_line(note)}" for note in notes)
    for warning, task_ids in shared.items():
        yield f"Warning for {', '.join(task_ids)}: {one_line(warning)}"


def _text(result: Landed) -> str:
    tasks = counted(len(result.landed), "task")
    if result.main_failure:
        lines = [result.main_failure, "Nothing has landed, and no task is blamed. Mend that first."]
    elif not result.landed:
        lines = ["Nothing can land." if result.left else "No approved task is waiting to land."]
    elif result.dry_run:
        lines = [f"If the checks pass, {tasks} would land on {result.branch}:"]
    else:
        lines = [f"Landed {tasks} on {result.branch}, which is now at {result.commit[:12]}:"]
    lines += _task_lines(result.landed)
    lines += [*left_text(result.left), *flaky_text(result.flaky)]
    if names := ", ".join(result.untested):
        lines.append(
            f"Only GitHub runs {one_line(names)}, so this combination was not tested there."
        )
    if result.push:
        lines.append(f"To publish it:\n  {result.push}")
    return "\n".join(lines)


@command(
    "land",
    schema="land",
    text=_text,
    exit_status=lambda result: not result.landed,
    example="fairway land\nfairway land T-1 T-4 --squash\nfairway land --without T-3",
)
@click.argument("task_ids", metavar="[ID]...", nargs=-1)
@names_option("--without", metavar="IDS", help="Leave these tasks out, with those that need them.")
@click.option("--squash", is_flag=True, help="Make one commit of each task, in place of a merge.")
@click.option("--dry-run", is_flag=True, help="Say what would land. Run no check.")
@click.option("--branch", metavar="NAME", default="", help="Put the commits on this new branch.")
def land_(
    task_ids: list[str], without: list[str], squash: bool, dry_run: bool, branch: str
) -> Landed:
    """Put the approved work on the main branch, and close its tasks.

    It tests the queue unless the last result still holds, and fast-forwards main to what passed.
    Name tasks to land only those, with what they need. Only the coordinator may run it. It never
    pushes, and exits 1 if nothing can land.
    """
    result = land(actor(), task_ids, without=without, squash=squash, dry_run=dry_run, branch=branch)
    if result.commit and not branch:
        warn_of_submodules_left_behind()
    return result
