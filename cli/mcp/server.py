"""Serving the tools over standard input and output: the list, each call, and their schemas."""

import asyncio
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import reduce
from logging.handlers import BufferingHandler
from operator import or_
from typing import Any

from anyio import AsyncFile, to_thread
from django.db import Error as DatabaseError
from django.db import connections
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from msgspec import Struct, ValidationError, convert, json, structs

from cli import __version__
from cli.claude_process import conversation_of_parent
from cli.command import recording_verdicts
from cli.mcp import loop, tools
from cli.mcp.tools import Call, Tool
from cli.output import as_refusal
from tasks.core.errors import Refusal, logger, warn
from tasks.core.privacy import mask
from tasks.core.suggestions import refuse_placeholders
from tasks.core.text import MIB, check_text, too_large
from tasks.store.connection import release_connection
from tasks.store.opening import reopen
from tasks.workspace.actors import Actor, current_conversation

TOOLS = [
    tools.ade_get_pack,
    tools.fairway_ready,
    tools.fairway_task,
    tools.fairway_search,
    tools.fairway_plan,
    tools.fairway_packet,
    tools.fairway_claim,
    tools.fairway_record,
    tools.fairway_set_status,
    tools.fairway_inbox,
    loop.fairway_next,
    loop.fairway_submit,
    loop.fairway_review,
    loop.fairway_ask,
    loop.fairway_answer,
    loop.fairway_add,
]
MESSAGE_LIMIT = 8 * MIB
WARNINGS_LIMIT = 1500
ERROR_LIMIT = 14_000
# Each definition costs every agent context, so it leaves out what the protocol takes as given.
_READS = types.ToolAnnotations(read_only_hint=True)
_WRITES = types.ToolAnnotations(destructive_hint=False, open_world_hint=False)


class _Requests(AsyncFile[str]):
    """Standard input, which ends at a message that is too long, since that may never end."""

    def __init__(self) -> None:
        super().__init__(sys.stdin)
        self.was_too_long = False

    async def readline(self) -> str:
        line = await to_thread.run_sync(sys.stdin.buffer.readline, MESSAGE_LIMIT + 1)
        self.was_too_long = len(line) > MESSAGE_LIMIT
        return "" if self.was_too_long else line.decode(errors="replace")


class _Replies(AsyncFile[str]):
    """Standard output, which also does the work that a call left for after its reply."""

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
    offered = {tool.name: tool for tool in TOOLS if allow_writes or not tool.writes}
    listed = types.ListToolsResult(tools=[definition(tool) for tool in offered.values()])
    requests, replies = _Requests(), _Replies(worker)

    async def on_list(_context: object, _params: object) -> types.ListToolsResult:
        return listed

    async def on_call(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if params.name not in offered:
            hint = "" if allow_writes else "Tools that write need `fairway mcp --allow-writes`."
            return _tool_error(Refusal("unknown_tool", f"There is no tool {params.name}.", hint))
        call = Call(actor._replace(conversation=_conversation(params)), ExitStack(), allow_checks)
        job = worker.submit(_call_tool, offered[params.name], call, params.arguments or {})
        result = await asyncio.wrap_future(job)
        replies.once_sent[context.request_id] = call.once_sent
        return result

    server = Server("fairway", version=__version__, on_list_tools=on_list, on_call_tool=on_call)
    async with stdio_server(requests, replies) as (incoming, outgoing):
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
    except (Refusal, DatabaseError) as error:
        warn(as_refusal(error).message)
    release_connection()


def _call_tool(tool: Tool, call: Call, arguments: dict[str, Any]) -> types.CallToolResult:
    warnings = BufferingHandler(capacity=10_000)
    logger.addHandler(warnings)
    try:
        reopen()  # It refuses a store that a newer release has upgraded meanwhile.
        with recording_verdicts():
            texts = [tool.run(call, _checked_arguments(tool, arguments))]
    except (Refusal, DatabaseError, OSError) as error:
        return _tool_error(as_refusal(error))
    finally:
        logger.removeHandler(warnings)
        release_connection()
    if said := dict.fromkeys(f"warning: {record.getMessage()}" for record in warnings.buffer):
        texts.append("\n".join(said)[:WARNINGS_LIMIT])
    return types.CallToolResult(content=[types.TextContent(text=text) for text in texts])


def _tool_error(refusal: Refusal) -> types.CallToolResult:
    lines = (mask(text)[:ERROR_LIMIT] for text in (refusal.message, str(refusal.shown)) if text)
    text = f"{refusal.code}: " + "\n".join(lines)
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)


def _checked_arguments(tool: Tool, arguments: dict[str, Any]) -> Any:
    given = {name: value for name, value in arguments.items() if value is not None}
    for name, value in given.items():
        items = value if isinstance(value, list) else [value]
        refuse_placeholders(check_text(item, name) for item in items if isinstance(item, str))
    try:
        return convert(given, reduce(or_, tool.arguments), strict=False)
    except ValidationError as error:
        raise Refusal("usage", f"{error}.") from None


def definition(tool: Tool) -> types.Tool:
    kinds = map(_kind_line, tool.arguments) if len(tool.arguments) > 1 else []
    return types.Tool(
        name=tool.name,
        description="\n".join([tool.description, *kinds]),
        input_schema=_flat_schema(tool.arguments),
        annotations=_WRITES if tool.writes else _READS,
    )


def _kind_line(struct: type[Struct]) -> str:
    fields = [
        field.name if field.required else f"{field.name}?" for field in structs.fields(struct)[1:]
    ]
    return f"{struct.__struct_config__.tag}: {', '.join(fields)}"


def _flat_schema(alternatives: Sequence[type[Struct]]) -> dict[str, Any]:
    """Return one object schema with no reference or union, which is all some clients accept."""
    _, components = json.schema_components(alternatives, ref_template="{name}")
    schemas = [components[struct.__name__] for struct in alternatives]
    properties: dict[str, dict[str, Any]] = {}
    for name, described in (pair for schema in schemas for pair in schema["properties"].items()):
        # A union is `X | None` here, which a client says by leaving the field out.
        plain = next(
            choice for choice in described.get("anyOf", [described]) if choice.get("type") != "null"
        )
        plain = components[plain["$ref"]] if "$ref" in plain else plain
        known = properties.setdefault(name, {"type": plain.get("type", "string")})
        if "items" in plain:
            known["items"] = plain["items"]
        if "enum" in plain:
            known["enum"] = list(dict.fromkeys([*known.get("enum", []), *plain["enum"]]))
        if described.get("default") and len(schemas) == 1:
            known["default"] = described["default"]
    required = [
        name for name in properties if all(name in schema["required"] for schema in schemas)
    ]
    flat: dict[str, Any] = {"type": "object", "properties": properties}
    if required:
        flat["required"] = required
    return flat
