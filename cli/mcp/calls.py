"""One call of a tool: its arguments checked, and its refusal or warnings put in the reply."""

from functools import reduce
from logging.handlers import BufferingHandler
from operator import or_
from typing import Any

from django.db import Error as DatabaseError
from mcp import types
from msgspec import ValidationError, convert

from cli.mcp.tools import Call, Tool
from cli.verdicts import recording_verdicts
from tasks.errors import Refusal, io_failure, logger
from tasks.placeholders import refuse_placeholders
from tasks.privacy import mask
from tasks.store.connection import let_go, store_failure
from tasks.store.opening import reopen
from tasks.text import check_text

WARNINGS_LIMIT = 1500
ERROR_LIMIT = 14_000


def call_tool(tool: Tool, call: Call, arguments: dict[str, Any]) -> types.CallToolResult:
    warnings = BufferingHandler(capacity=10_000)
    logger.addHandler(warnings)
    try:
        reopen()  # It refuses a store that a newer release has upgraded meanwhile.
        with recording_verdicts():
            texts = [tool.run(call, _checked(tool, arguments))]
    except Refusal as refusal:
        return tool_error(refusal)
    except DatabaseError as error:
        return tool_error(store_failure(error))
    except OSError as error:
        return tool_error(io_failure(error))
    finally:
        logger.removeHandler(warnings)
        let_go()
    if said := dict.fromkeys(f"warning: {record.getMessage()}" for record in warnings.buffer):
        texts.append("\n".join(said)[:WARNINGS_LIMIT])
    return types.CallToolResult(content=[types.TextContent(text=text) for text in texts])


def tool_error(refusal: Refusal) -> types.CallToolResult:
    lines = (mask(text)[:ERROR_LIMIT] for text in (refusal.message, str(refusal.shown)) if text)
    text = f"{refusal.code}: " + "\n".join(lines)
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)


def _checked(tool: Tool, arguments: dict[str, Any]) -> Any:
    given = {name: value for name, value in arguments.items() if value is not None}
    for name, value in given.items():
        items = value if isinstance(value, list) else [value]
        refuse_placeholders(check_text(item, name) for item in items if isinstance(item, str))
    try:
        return convert(given, reduce(or_, tool.arguments), strict=False)
    except ValidationError as error:
        raise Refusal("usage", f"{error}.") from None
