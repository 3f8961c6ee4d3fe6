"""The commands that keep running: `up`, the dashboard and the MCP server."""

import fcntl
import json
import os
import signal
from collections.abc import Iterator
from datetime import timedelta

import click
from django.db import connections
from msgspec import Struct

from cli.command import command
from cli.global_options import actor, pass_on_workspace
from cli.options import DURATION, check_interval, listen_option
from cli.output import ErrorOutput
from cli.up.supervisor import python_running
from fairway_site.listening import Listening
from fairway_site.warm.protocol import address
from tasks.core.errors import Refusal
from tasks.store.keeping import up_lock
from tasks.workspace.current import current_config, current_workspace


class Up(Struct):
    url: str
    pid: int
    warm: bool  # whether it runs the warm server


@command(
    "up",
    schema="up",
    text=lambda up: f"Fairway is up. The dashboard is at {up.url} (Ctrl-C stops it all)",
    example="fairway up",
)
@listen_option
@click.option("--every", type=DURATION, default="15s", help="The pause between rounds (15s).")
def up(listen: str | None, every: timedelta) -> Iterator[Up]:
    """Run the dashboard, and keep the plan moving, until Ctrl-C.

    Each round runs `sync` and `coordinator tick --send`, and once a day makes a backup. Meanwhile
    a warm server makes most commands several times faster. A part that dies is started again.
    """
    check_interval(every)
    workspace, lock = current_workspace(), _lock_out_others()
    listen = listen or workspace.config.dashboard.listen
    listening = Listening.at(listen)
    os.ftruncate(lock, 0)
    os.write(lock, f"at {listening.public_url}, as process {os.getpid()}".encode())
    yield Up(listening.url, os.getpid(), address() is not None)

    connections.close_all()
    pass_on_workspace()
    listener = listening.listener.fileno()
    folders = [str(workspace.root), str(workspace.safe_folder), str(workspace.worktree)]
    settings = json.dumps(
        {"listen": listen, "listener": listener, "every": every.total_seconds(), "folders": folders}
    )
    parts = ["dashboard", "ticker", *(["warm server"] if address() else [])]
    for descriptor in (lock, listener):
        os.set_inheritable(descriptor, True)
    supervisor = python_running("cli.up.supervisor", settings, str(listener), *parts)
    os.execv(supervisor[0], supervisor)


def _lock_out_others() -> int:
    """Take the lock of `up`. It lasts as long as this process, whatever program that runs."""
    lock = os.open(file := up_lock(), os.O_RDWR | os.O_CREAT, 0o666)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(lock)
        raise Refusal("already_up", f"Fairway is up already, {file.read_text()}.") from None
    return lock


class Serving(Struct):
    url: str


@command(
    "dashboard",
    schema="dashboard",
    text=lambda serving: f"The dashboard is at {serving.url} (Ctrl-C stops it)",
    example="fairway dashboard --open",
)
@listen_option
@click.option(
    "--open",
    "open_browser",
    is_flag=True,
    help="Open it in a browser, on a free port if the config's is taken.",
)
def dashboard(listen: str | None, open_browser: bool) -> Iterator[Serving]:
    """Serve the live, read-only dashboard until Ctrl-C.

    Only you and root can open it. To let in others, or a proxy, set FAIRWAY_DASHBOARD_TOKEN.
    """
    # Not at the top: `fairway --help` loads this module, and should not load uvicorn.
    from fairway_site.server import DashboardServer

    listen_at = Listening.preferably_at if open_browser and not listen else Listening.at
    server = DashboardServer(listen_at(listen or current_config().dashboard.listen))
    yield Serving(server.url)
    server.serve_until_interrupted(open_browser=open_browser)


@command("mcp", schema="error", text=str, example="fairway mcp --as builder --allow-writes")
@click.option(
    "--allow-writes", is_flag=True, help="Add the tools that change things, such as next."
)
@click.option(
    "--allow-checks",
    is_flag=True,
    help="Let those run the project's checks and set-up, outside any sandbox.",
)
def mcp(allow_writes: bool, allow_checks: bool) -> Iterator[ErrorOutput]:
    """Serve packs and tasks to an agent, over MCP on stdio.

    The agent's client starts it, in the agent's worktree. It prints nothing but the protocol.
    """
    if allow_checks and not allow_writes:
        raise click.UsageError("--allow-checks goes with --allow-writes.")
    from cli.mcp.server import serve  # The SDK is slow to import, and --help loads this module.

    # Python's own handler would wait for the thread that reads standard input.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    serve(actor(), allow_writes=allow_writes, allow_checks=allow_checks)
    yield from ()
