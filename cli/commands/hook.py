"""The command that agents' clients run at each of their events."""

import os
import sys
from collections.abc import Iterator
from contextlib import chdir

import click
from msgspec import Struct, json

from cli.command import command, open_store
from cli.global_options import actor
from cli.hooks.events import CLIENTS, Event
from cli.output import Verbatim
from tasks.errors import Refusal, warn
from tasks.files import read_bytes
from tasks.privacy import mask
from tasks.text import MIB

EVENT_LIMIT = 64 * MIB  # An event holds all that its tool read or wrote, even an image.


class HookAnswer(Struct):
    output: str  # what the client reads, which is JSON in its own format


@command(
    "hook",
    schema="hook",
    text=lambda answer: Verbatim(f"{answer.output}\n"),
    store=False,
    example="fairway hook claude < event.json",
)
@click.argument("client", metavar="CLIENT")
def hook(client: str) -> Iterator[HookAnswer]:
    """Answer an event of Claude Code or Codex.

    CLIENT is claude or codex, and `fairway setup` has them run this. It reads the event from
    standard input. Outside a workspace, and on any failure, it lets the agent go on.
    """
    if client not in CLIENTS:  # Not as a usage error, whose status would block the agent.
        raise Refusal("unknown_client", f"{client[:40]!r} is not one of {', '.join(CLIENTS)}.")
    try:
        yield from map(HookAnswer, _answers(client))
    except Exception as error:
        if not isinstance(error, Refusal) or error.code != "no_workspace":
            warn(mask(f"The hook did nothing: {error}"))


def _answers(client: str) -> Iterator[str]:
    event = json.decode(read_bytes(sys.stdin.buffer, "The event", EVENT_LIMIT), type=Event)
    # An agent is the one of the folder that it was started in, wherever its shell has gone since.
    with chdir((client == "claude" and os.environ.get("CLAUDE_PROJECT_DIR")) or event.cwd):
        open_store()
        from cli.hooks.agent import Agent  # Outside a workspace, none of this need be loaded.
        from cli.hooks.answers import ANSWERS

        if answer := ANSWERS.get(event.hook_event_name):
            yield from answer(Agent(client, event, actor()))
