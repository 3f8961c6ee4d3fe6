"""The MCP server's command."""

import signal
from collections.abc import Iterator

import click

from cli.command import command
from cli.global_options import actor
from cli.output import ErrorOutput


@command("mcp", schema="error", text=str, example="fairway mcp --as builder --allow-writes")
@click.option(
    "--allow-writes", is_flag=True, help="Add the tools that change things, such as next."
)
@click.option(
    "--allow-checks",
    is_flag=True,
    help="Let those run the project's checks and set-up, outside any sandbox.",
)
def mcp(allow_writes: bool, allow_checks: bool = False) -> Iterator[ErrorOutput]:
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
