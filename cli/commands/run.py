"""Running a command as observed evidence."""

from pathlib import Path

import click

from cli.command import command
from cli.global_options import actor, wants_json
from cli.options import force_option, task_argument
from tasks.child import STDERR, STDOUT
from tasks.facts.observing import ObservedRun, observe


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
