"""Serving the tools over standard input and output."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

from anyio import AsyncFile, to_thread
from django.db import Error as DatabaseError
from django.db import connections
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from msgspec import json

from cli import __version__
from cli.claude_process import conversation_of_parent
from cli.mcp import loop  # noqa: F401  (It adds its tools to TOOLS.)
from cli.mcp.calls import call_tool, tool_error
from cli.mcp.definitions import definition
from cli.mcp.tools import TOOLS, Call
from tasks.actors import Actor
from tasks.conversations import current_conversation
from tasks.errors import Refusal, warn
from tasks.store.connection import let_go, store_failure
from tasks.text import MIB, too_large

MESSAGE_LIMIT = 8 * MIB


class _Requests(AsyncFile[str]):
    """Standard input, which ends at a message that is too long. That one may have no end."""

    def __init__(self) -> None:
        super().__init__(sys.stdin)
        self.was_too_long = False

    async def readline(self) -> str:
        line = await to_thread.run_sync(sys.stdin.buffer.readline, MESSAGE_LIMIT + 1)
        self.was_too_long = len(line) > MESSAGE_LIMIT
        return "" if self.was_too_long else line.decode(errors="replace")


class _Wire(AsyncFile[str]):
    """Standard output, which does what a call left for after its reply."""

    def __init__(self, worker: ThreadPoolExecutor) -> None:
        super().__init__(sys.stdout)
        self.worker = worker
        self.once_sent: dict[object, ExitStack] = {}

    async def write(self, line: Any) -> int:
        after = self.once_sent.pop(json.decode(line).get("id"), None) or ExitStack()
        # As one job, so that the client's next call finds it done.
        await asyncio.wrap_future(self.worker.submit(_send, line, after))
        return len(line)


def serve(actor: Actor, *, allow_writes: bool, allow_checks: bool) -> None:
    """Answer until the client closes standard input."""
    connections.close_all()
    # The ORM may not run in an event loop. One thread keeps one connection, and calls in order.
    with ThreadPoolExecutor(1) as worker:
        try:
            asyncio.run(_serve(actor, allow_writes, allow_checks, worker))
        finally:
            worker.submit(connections.close_all)


async def _serve(
    actor: Actor, allow_writes: bool, allow_checks: bool, worker: ThreadPoolExecutor
) -> None:
    tools = {tool.name: tool for tool in TOOLS if allow_writes or not tool.writes}
    listed = types.ListToolsResult(tools=[definition(tool) for tool in tools.values()])
    requests, wire = _Requests(), _Wire(worker)

    async def on_list(_context: object, _params: object) -> types.ListToolsResult:
        return listed

    async def on_call(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if params.name not in tools:
            hint = "" if allow_writes else "Tools that write need `fairway mcp --allow-writes`."
            return tool_error(Refusal("unknown_tool", f"There is no tool {params.name}.", hint))
        call = Call(actor._replace(conversation=_conversation(params)), ExitStack(), allow_checks)
        job = worker.submit(call_tool, tools[params.name], call, params.arguments or {})
        result = await asyncio.wrap_future(job)
        wire.once_sent[context.request_id] = call.once_sent
        return result

    server = Server("fairway", version=__version__, on_list_tools=on_list, on_call_tool=on_call)
    async with stdio_server(requests, wire) as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
    if requests.was_too_long:
        raise too_large("A message", MESSAGE_LIMIT)


def _conversation(params: types.CallToolRequestParams) -> str:
    """Return the conversation of this call. A server may outlive the one that started it."""
    meta: dict[str, Any] = dict(params.meta or {})
    # Codex gives its servers none of its variables, and sends both values with each call.
    codex = "threadId" in meta and (meta.get("sessionId") or meta["threadId"])
    return current_conversation(claude=conversation_of_parent(), codex=str(codex or ""))


def _send(line: str, after: ExitStack) -> None:
    sys.stdout.buffer.write(line.encode())
    sys.stdout.buffer.flush()
    try:
        after.close()
    except DatabaseError as error:
        warn(store_failure(error).message)
    except Refusal as refusal:
        warn(refusal.message)
    let_go()
