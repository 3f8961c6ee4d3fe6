"""A client's lines of JSON, as a person would read them."""

import json
from collections.abc import Iterator

from tasks.core.privacy import mask
from tasks.core.text import counted

_OUTPUT_LINES = 8
_BOOKKEEPING = ("system", "rate_limit_event", "tool_progress", "turn.failed")
_STARTS = ("thread.started", "turn.started", "item.started", "item.updated")


def readable(log: str) -> str:
    """Return what the agent said and ran. A line that is not a client's stays as it is."""
    shown: list[str] = []
    for line in log.removesuffix("\n").split("\n"):
        try:
            shown += [*_told(json.loads(line))]
        except (ValueError, RecursionError):
            shown.append(line)
    return mask("\n".join(shown))  # An escape in the JSON may have hidden a secret.


def _told(line: object) -> Iterator[str]:
    match line:
        case {"type": "assistant" | "user", "message": {"content": list(blocks)}}:
            for block in blocks:
                yield from _told(block)
        case {"type": "item.completed", "item": item}:
            yield from _told(item)
        case {"type": "text" | "agent_message", "text": str(text)}:
            yield text
        case {"type": "tool_use", "input": {"command": str(command)}}:
            yield f"$ {command}"
        case {"type": "tool_use", "name": name, "input": dict(given)}:
            yield f"{name} {given.get('file_path') or given.get('pattern') or ''}"
        case {"type": "tool_result", "content": output}:
            yield from _end_of(str(output))
        case {"type": "command_execution", "command": command, "aggregated_output": str(output)}:
            yield f"$ {command}"
            yield from _end_of(output)
        case {"type": "file_change", "changes": list(changes)}:
            yield from (f"Edit {edit.get('path')}" for edit in changes if isinstance(edit, dict))
        case {"type": "error", "message": str(message)}:
            yield f"Error: {message}"
        case {"type": "result", "errors": list(errors)}:
            yield from (f"Error: {error}" for error in errors)
        case {"type": "thinking" | "reasoning" | "result" | "turn.completed"}:
            pass
        case {"type": kind} if kind in (*_BOOKKEEPING, *_STARTS):
            pass
        case _:
            raise ValueError("not a line of a client's")


def _end_of(output: str) -> Iterator[str]:
    lines = output.splitlines()
    if len(lines) > _OUTPUT_LINES:
        yield f"    [{counted(len(lines) - _OUTPUT_LINES, 'line')} left out]"
    yield from (f"    {line}" for line in lines[-_OUTPUT_LINES:])
