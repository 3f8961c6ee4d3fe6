"""What a client says to a hook, and what it takes for an answer. Both clients use one shape."""

import re
from pathlib import Path
from typing import Any

from msgspec import Struct, json

# Both show the model only a part of anything whose `shown_length` is over 10,000.
CONTEXT_LIMIT = 9_500
# Options may come before `next` or after it, and each that comes before has one value.
_NEXT_AS = re.compile(
    r"(?m)(?:^|[;&] *)fairway(?=(?: --json| -[\w-]+[ =]\S+){0,5} next\b)"
    r"[^;&|\n]{0,200}? --as[ =](\w[\w.-]*)"
)
_PATCHED = re.compile(r"(?m)^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)\s*$")


class HookEvent(Struct):
    """An event of a client. Prompts, transcripts and tools' output are not even decoded."""

    # Other clients read Claude Code's settings too, and their events may lack any of these.
    hook_event_name: str = ""
    session_id: str = ""
    cwd: str = ""
    source: str = ""  # why a session starts
    tool_name: str = ""
    tool_input: Any = None
    stop_hook_active: bool = False  # It has been sent back already, in this turn.
    error: Any = None  # At `StopFailure` it is a code, such as `rate_limit`.
    agent_id: str | None = None  # of a subagent, whose context its parent never sees

    @property
    def goes_on(self) -> bool:
        """Whether the session that starts is a conversation that has had a start before."""
        return self.source in ("resume", "compact")

    @property
    def role_taken(self) -> str:
        """The role that the agent has just given to `fairway next`."""
        command = self.tool_input.get("command") if isinstance(self.tool_input, dict) else ""
        found = self.hook_event_name == "PostToolUse" and _NEXT_AS.search(str(command)[:10_000])
        return found[1] if found else ""

    @property
    def error_code(self) -> str:
        """The code of the error that ended the turn. Other text might quote the conversation."""
        is_a_code = isinstance(self.error, str) and re.fullmatch(r"[a-z_]{1,40}", self.error)
        return str(self.error) if is_a_code else "unknown"

    @property
    def edited(self) -> list[Path]:
        given = self.tool_input if isinstance(self.tool_input, dict) else {}
        names = [given.get("file_path"), given.get("notebook_path")]
        if self.tool_name == "apply_patch":
            names = _PATCHED.findall(str(given.get("command", "")))
        return [Path(self.cwd, name) for name in names if isinstance(name, str)]


def shown_length(client: str, text: str) -> int:
    """Return a text's length as the client counts it: in bytes, or in UTF-16 units."""
    return len(text.encode()) if client == "codex" else len(text.encode("utf-16-le")) // 2


def with_context(event: HookEvent, text: str) -> str:
    return _hook_output(event, additionalContext=text)


def denial(event: HookEvent, reason: str) -> str:
    return _hook_output(event, permissionDecision="deny", permissionDecisionReason=reason)


def send_back(reason: str) -> str:
    return json.encode({"decision": "block", "reason": reason}).decode()


def _hook_output(event: HookEvent, **fields: str) -> str:
    answer = {"hookSpecificOutput": {"hookEventName": event.hook_event_name, **fields}}
    return json.encode(answer).decode()
