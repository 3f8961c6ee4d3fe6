"""Running a task's required checks."""

from textwrap import indent

import click

from cli.command import command
from cli.global_options import actor
from cli.output import checklist
from tasks.checks.services import check_task
from tasks.checks.structs import CheckReport, CheckRun
from tasks.models.facts import Result


def _run_text(run: CheckRun, commit: str) -> str:
    if run.result != Result.PASS:
        lines = [f"FAIL  {run.name}: {run.notes}", indent(run.tail, "  | "), f"  Log: {run.log}"]
        return "\n".join(filter(None, lines))
    when = f"in {run.duration_seconds:.1f}s" if run.ran else "on this tree before"
    if run.flaky:
        cause = "it, or a test in it, has also failed on this tree"
        return f"warn  {run.name} passed {when}, but is flaky: {cause}."
    return f"ok    {run.name} passed {when}, at {commit[:12]}."


def _text(report: CheckReport) -> str:
    lines = [_run_text(run, report.commit) for run in report.checks]
    if report.tests:
        lines.append(checklist("Held against its base:", report.tests))
    return "\n".join(lines) or f"No required check covers the files that {report.task_id} changed."


@command(
    "check",
    schema="check",
    text=_text,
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
