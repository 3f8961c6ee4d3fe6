"""Proving a change: its required checks, any other command as evidence, and `submit`."""

from pathlib import Path
from textwrap import indent

import click

from cli.command import command
from cli.global_options import actor, wants_json
from cli.options import force_option, task_argument, text_option
from cli.output import checklist
from recipes.loop.submit import submitted_text
from tasks.actions.check import CheckReport, check_task
from tasks.actions.observe import ObservedRun, observe
from tasks.actions.submit import Submitted, submit
from tasks.core.child import STDERR, STDOUT
from tasks.models.facts import Result
from tasks.records.checks import CheckRun


def _run_text(run: CheckRun, commit: str) -> str:
    if run.result != Result.PASS:
        lines = [f"FAIL  {run.name}: {run.notes}", indent(run.tail, "  | "), f"  Log: {run.log}"]
        return "\n".join(filter(None, lines))
    when = f"in {run.duration_seconds:.1f}s" if run.ran else "on this tree before"
    if run.flaky:
        cause = "it, or a test in it, has also failed on this tree"
        return f"warn  {run.name} passed {when}, but is flaky: {cause}."
    return f"ok    {run.name} passed {when}, at {commit[:12]}."


def _check_text(report: CheckReport) -> str:
    lines = [_run_text(run, report.commit) for run in report.checks]
    if report.tests:
        lines.append(checklist("Held against its base:", report.tests))
    return "\n".join(lines) or f"No required check covers the files that {report.task_id} changed."


@command(
    "check",
    schema="check",
    text=_check_text,
    exit_status=lambda report: not report.ok,
    example="fairway check T-1",
)
@click.argument("task_id", metavar="[ID]", default="")
@click.option("--again", is_flag=True, help="Also run those that have passed on this tree.")
@click.option("--scratch", is_flag=True, help="Run them in a fresh checkout, not its worktree.")
def check(task_id: str, again: bool, scratch: bool) -> CheckReport:
    """Run a task's required checks, and record their results.

    They run in the task's worktree, which must have nothing uncommitted. With no ID, it is the
    task that this worktree holds. It exits 1 unless all pass.
    """
    return check_task(actor(), task_id, again=again, scratch=scratch)


@command(
    "run",
    schema="observed-evidence",
    text=lambda _run: [],  # Standard output is the command's.
    exit_status=lambda run: run.exit_status,
    example="fairway run T-1 -- make test",
)
@task_argument
@click.argument("argv", metavar="-- COMMAND...", nargs=-1, required=True)
@click.option(
    "--artifact",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="PATH",
    help="Copy the output to this file.",
)
@force_option
@click.option("--regression-pack", default="", metavar="ID", help="The pack that this covers.")
def run(
    task_id: str, argv: tuple[str, ...], artifact: Path | None, force: bool, regression_pack: str
) -> ObservedRun:
    """Run a command, and record its result as observed.

    It runs with no shell. Its output and exit status are passed through, and its output is never
    stored. With --json, its output goes to standard error.
    """
    row = observe(
        actor(),
        task_id,
        argv,
        artifact=artifact,
        force=force,
        regression_pack=regression_pack,
        output_to=STDERR if wants_json() else STDOUT,
    )
    if not wants_json():
        at = f" at {row.commit[:12]}" if row.commit else ""
        tree = ", with uncommitted changes" if row.dirty else ""
        said = f"Recorded observed evidence {row.id} on {row.task_id}: {row.result}{at}{tree}."
        click.echo(said, err=True)
    return row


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
