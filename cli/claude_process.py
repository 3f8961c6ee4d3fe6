"""Which conversation a process of Claude Code is in now, as its hooks tell its MCP server.

The server's own variable is out of date after `/clear`, and wrong from the start after
`--continue`. A call of a tool does not name its conversation.
"""

import os
from contextlib import suppress
from pathlib import Path

from tasks.core.files import write_file
from tasks.workspace.current import current_workspace


def note_conversation(conversation_id: str) -> None:
    """Record that the hook's client has begun or resumed this conversation."""
    if note := _own_note_file():
        write_file(note, conversation_id)


def forget_conversation(conversation_id: str) -> None:
    """Record that this conversation is over, unless the client has begun another."""
    if (note := _own_note_file()) and _read_note(note) == conversation_id:
        note.unlink(missing_ok=True)


def conversation_of_parent() -> str:
    """Return the id that the hooks of this process's parent last gave, or nothing."""
    return _read_note(_note_file(os.getppid()))


def claude_pid() -> int | None:
    """Return the id of the Claude Code that runs this hook."""
    process = os.environ.get("CLAUDE_PID", "")
    return int(process) if process.isdecimal() else None


def _own_note_file() -> Path | None:
    return _note_file(process) if (process := claude_pid()) else None


def _note_file(process: int) -> Path:
    return current_workspace().safe_folder / "conversations" / str(process)


def _read_note(note: Path) -> str:
    with suppress(OSError, UnicodeDecodeError):
        return note.read_text()
    return ""
