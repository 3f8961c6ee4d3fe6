"""The demo."""

import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click
from msgspec import Struct

from cli.command import command
from cli.demo.generated import generate
from cli.demo.live import playing
from cli.demo.project import CONFIG, create_project
from cli.demo.stage import Agent
from cli.demo.story import tell_story
from cli.global_options import given
from tasks.core.errors import Refusal, suggest, warn
from tasks.core.names import COORDINATOR
from tasks.models import Task
from tasks.workspace.actors import VARIABLES
from tasks.workspace.config import Dashboard


class Demo(Struct):
    dir: str
    tasks: int
    url: str  # empty with --no-serve


def _text(demo: Demo) -> str:
    return (
        f"A sample project with {demo.tasks} tasks is in {demo.dir}. Try:\n"
        f"  {suggest('coordinator', 'plan', folder=demo.dir)}"
    ) + (f"\nThe dashboard is at {demo.url} (Ctrl-C stops it)" if demo.url else "")


@command("demo", schema="demo", text=_text, store=False, example="fairway demo")
@click.option(
    "--dir",
    "folder",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    help="An empty folder to keep it in (default: a temporary one).",
)
@click.option("--tasks", type=click.IntRange(1, 1_000_000), metavar="N", help="Generate N tasks.")
@click.option("--no-serve", is_flag=True, help="Build it, and start no dashboard.")
@click.option("--listen", default=Dashboard().listen, metavar="HOST:PORT", show_default=True)
def demo(folder: Path | None, tasks: int | None, no_serve: bool, listen: str) -> Iterator[Demo]:
    """Build a sample project, and watch it move.

    It has a repository, worktrees and weeks of history. --tasks makes a large store for
    benchmarks, on which nothing is played out.
    """
    if given("db") or given("config"):
        raise click.UsageError("The demo has a store and a config of its own. See --dir.")
    if not shutil.which("git"):
        raise Refusal("no_git", "The demo needs git, which is not installed.")
    if folder and folder.exists() and any(folder.iterdir()):
        raise Refusal("folder_not_empty", f"{folder} is not empty.", suggest("demo"))
    with ExitStack() as stack:
        stack.enter_context(_own_workspace())
        if not folder:
            folder = Path(tempfile.mkdtemp(prefix="fairway-demo-")).resolve()
            if not no_serve:
                stack.callback(shutil.rmtree, folder)
        lead = Agent(COORDINATOR, folder)
        if tasks:
            # Generated tasks have no branches, so no gate of git could be met.
            create_project(lead, f"{CONFIG}\n[gates]\ngit = false\n")
            generate(tasks)
        else:
            if sys.stderr.isatty():
                click.echo("Acting out five weeks of work, with real branches and tests…", err=True)
            tell_story(lead)
        if no_serve:
            yield Demo(str(folder), Task.objects.count(), "")
            return

        from fairway_site.server import DashboardServer

        server = DashboardServer(listen)
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up
        yield Demo(str(folder), Task.objects.count(), server.url)
        if not tasks:
            stack.enter_context(playing(lead))
        server.serve_until_interrupted()


@contextmanager
def _own_workspace() -> Iterator[None]:
    """Hide the variables that name a store, which sample data must never reach."""
    names = ("FAIRWAY_DATABASE_URL", "FAIRWAY_CONFIG", "FAIRWAY_SESSION")
    hidden = {name: os.environ.pop(name) for name in names if name in os.environ}
    if hidden:
        warn(f"The demo has a workspace of its own, so it does not use {', '.join(hidden)}.")
    # Its builders and reviewers are not the one conversation that may have started it.
    hidden |= {name: os.environ.pop(name) for name in VARIABLES if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(hidden)
