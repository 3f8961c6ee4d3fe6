"""The command that agents' clients run at each of their events."""

import os
import sys
from collections.abc import Iterator
from contextlib import chdir

import click
from msgspec import Struct, json

from cli.command import command, open_store
from cli.global_options import actor, home_from
from cli.hooks.events import HookEvent
from cli.output import Verbatim
from tasks.core.errors import Refusal, warn
from tasks.core.files import read_bytes
from tasks.core.privacy import mask
from tasks.core.text import MIB
from tasks.git.unsaved import clear_leftovers
from tasks.workspace.actors import STEP_SECRET
from tasks.workspace.config import ClientName
from tasks.workspace.current import current_workspace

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
    if client not in list(ClientName):  # Not as a usage error, whose status would block the agent.
        raise Refusal("unknown_client", f"{client[:40]!r} is not one of {', '.join(ClientName)}.")
    try:
        yield from map(HookAnswer, _answers(client))
    except Exception as error:
        code = error.code if isinstance(error, Refusal) else ""
        is_fresh_clone = code == "no_store" and not current_workspace().db
        if code != "no_workspace" and not is_fresh_clone:
            warn(mask(f"The hook did nothing: {error}"))


def _answers(client: str) -> Iterator[str]:
    event = json.decode(read_bytes(sys.stdin.buffer, "The event", EVENT_LIMIT), type=HookEvent)
    if not (event.hook_event_name and event.session_id and event.cwd):
        return
    if os.environ.get(STEP_SECRET):  # The crew gives a step its context, and watches it.
        return
    with chdir(_folder_of_agent(client, event)):
        open_store()
        clear_leftovers(current_workspace().worktree)
        from cli.hooks.agent import Agent  # Outside a workspace, none of this need be loaded.
        from cli.hooks.answers import ANSWERS

        if answer := ANSWERS.get(event.hook_event_name):
            yield from answer(Agent(client, event, actor())) or ()


def _folder_of_agent(client: str, event: HookEvent) -> str:
    """Return the event's folder or, if Claude Code has left its workspace, where it was started."""
    start = os.environ.get("CLAUDE_PROJECT_DIR") if client == "claude" else None
    if not start or start == event.cwd:
        return event.cwd
    home = home_from(start)
    return start if home and home != home_from(event.cwd) else event.cwd
