"""The demo."""

import shutil
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, redirect_stdout, suppress
from pathlib import Path
from typing import NoReturn

import click
from msgspec import Struct

from cli.command import command
from cli.crew.night import dry_run, serving_dashboard
from cli.demo import generated
from cli.demo.project import create_project, inside, run_quietly
from cli.global_options import given, wants_json
from cli.main import run
from cli.options import listen_option
from cli.output import print_text
from tasks.core.child import outliving_interrupts
from tasks.core.errors import Refusal, suggest
from tasks.models import Task
from tasks.store.connection import release_connection, watch
from tasks.workspace.current import current_config

_MADE_UP = "The demo's agents are scripts, and their costs are made up."
_INTERRUPTED = 130


class Demo(Struct):
    dir: str
    tasks: int
    url: str  # empty with --no-serve


def _text(demo: Demo) -> str:
    return (
        f"A sample project with {demo.tasks} tasks is in {demo.dir}.\n"
        "It has its own `fairway`, which works from any folder, as in:\n"
        f"  {suggest('tree').text()}"
    ) + (f"\n\nThe dashboard is at {demo.url} (Ctrl-C stops it)" if demo.url else "")


@command("demo", schema="demo", text=_text, store=False, example="fairway demo")
@click.option(
    "--dir",
    "folder",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    help="An empty folder to keep it in (default: a temporary one).",
)
@click.option("--fast", is_flag=True, help="Leave out the pauses in which agents seem to think.")
@click.option("--no-serve", is_flag=True, help="Start no dashboard, and end with the night.")
@click.option(
    "--tasks",
    type=click.IntRange(1, 1_000_000),
    metavar="N",
    help="Play no night, and generate a store of N tasks for benchmarks.",
)
@listen_option
def demo(
    folder: Path | None, fast: bool, no_serve: bool, tasks: int | None, listen: str | None
) -> Iterator[Demo]:
    """Watch the crew work through a short night, with scripted agents.

    It needs no client and no key. Its agents and their costs are made up, and the repository, the
    checks, the queue and the crew are real. You can answer the night's question, and land its work.
    """
    if given("db") or given("config"):
        raise click.UsageError("The demo has a store and a config of its own. See --dir.")
    if not shutil.which("git"):
        raise Refusal("no_git", "The demo needs git, which is not installed.")
    if folder and folder.exists() and any(folder.iterdir()):
        raise Refusal("folder_not_empty", f"{folder} is not empty.", suggest("demo"))
    with ExitStack() as stack:
        stack.enter_context(outliving_interrupts(_interrupt, (signal.SIGINT, signal.SIGTERM)))
        if not folder:
            folder = Path(tempfile.mkdtemp(prefix="fairway-demo-")).resolve()
            if not no_serve:
                stack.callback(_remove, folder)
        folder.mkdir(parents=True, exist_ok=True)
        stack.enter_context(inside(folder))
        create_project(folder, pauses=not fast, config=generated.CONFIG if tasks else "")
        if tasks:
            generated.generate(tasks)
        else:
            run_quietly("import", "plan.yaml")
        url = "" if no_serve else stack.enter_context(serving_dashboard(listen))
        yield Demo(str(folder), Task.objects.count(), url)

        stack.enter_context(redirect_stdout(sys.stderr if wants_json() else sys.stdout))
        if url:
            with suppress(KeyboardInterrupt):
                if tasks:
                    signal.pause()
                else:
                    _play_until_interrupted(url)
        elif not tasks:
            _play_a_night()


def _interrupt(_number: int) -> NoReturn:
    """End as Ctrl-C does, whatever the signal, so that the demo cleans up."""
    raise KeyboardInterrupt


def _remove(folder: Path) -> None:
    shutil.rmtree(folder)
    with suppress(OSError):  # The terminal may have closed.
        click.echo(f"\n{folder} is removed. To keep a sample project, give --dir.", err=True)


def _play_until_interrupted(url: str) -> NoReturn:
    """Run the crew, and again whenever the viewer has given it a step to take."""
    with watch() as watcher:
        while True:
            _play_a_night()
            print_text(
                f"The dashboard is still at {url}\n"
                "Paste one of its commands, or one from above, into another terminal.\n"
                "After an answer, the crew starts again by itself. Ctrl-C ends the demo."
            )
            while not dry_run(current_config().crew, None).first_steps:
                release_connection()
                watcher.wait(60)


def _play_a_night() -> None:
    print_text(f"\n{_MADE_UP} The rest is real.\n\n$ fairway crew")
    status = run(["crew", "--no-serve"])
    if status == _INTERRUPTED:
        raise KeyboardInterrupt
    if status:
        raise Refusal("demo_failed", "The demo's crew could not go on.")
    print_text(f"\n{_MADE_UP}")
