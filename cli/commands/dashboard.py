"""Serving the dashboard."""

from collections.abc import Iterator

import click
from msgspec import Struct

from cli.command import command
from cli.options import listen_option
from tasks.workspace import current_config


class Serving(Struct):
    url: str


@command(
    "dashboard",
    schema="dashboard",
    text=lambda serving: f"The dashboard is at {serving.url} (Ctrl-C stops it)",
    example="fairway dashboard --open",
)
@listen_option
@click.option("--open", "open_browser", is_flag=True, help="Open it in a browser.")
def dashboard(listen: str | None, open_browser: bool) -> Iterator[Serving]:
    """Serve the live, read-only dashboard until Ctrl-C.

    Only you and root can open it. To let in others, or a proxy, set FAIRWAY_DASHBOARD_TOKEN.
    """
    # Not at the top: `fairway --help` loads this module, and should not load uvicorn.
    from fairway_site.server import DashboardServer

    server = DashboardServer(listen or current_config().dashboard.listen)
    yield Serving(server.url)
    server.serve_until_interrupted(open_browser=open_browser)
