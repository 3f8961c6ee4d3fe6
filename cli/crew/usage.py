"""Reading a client's lines of JSON for what a step used, and for why it stopped.

Nothing else of its output is kept. Any program may print the same lines.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated

from msgspec import DecodeError, Meta, Struct, field, json

from tasks.core.text import MIB
from tasks.models.crew import StepEnding

_LONGEST_LINE = 4 * MIB
_MOST_REFUSED = 100
Count = Annotated[int, Meta(ge=0, le=10**12)]


class _ModelUsage(Struct, rename="camel"):
    input_tokens: Count = 0
    output_tokens: Count = 0
    cache_read_input_tokens: Count = 0
    cache_creation_input_tokens: Count = 0


class _Denial(Struct):
    tool_name: str = ""


class _Result(Struct, tag="result"):
    """Claude Code's last line. Its `usage` leaves out subagents, so `modelUsage` is read."""

    subtype: str = ""
    is_error: bool = False
    api_error_status: int | None = None
    result: str = ""
    total_cost_usd: Annotated[float, Meta(ge=0, le=10**6)] | None = None
    models: dict[str, _ModelUsage] = field(default_factory=dict, name="modelUsage")
    permission_denials: list[_Denial] = field(default_factory=list)


class _LimitInfo(Struct, rename="camel"):
    status: str = ""
    resets_at: Annotated[float, Meta(ge=0, le=10**10)] | None = None


class _RateLimit(Struct, tag="rate_limit_event"):
    rate_limit_info: _LimitInfo


class _TurnUsage(Struct):
    input_tokens: Count = 0  # with the cached ones
    cached_input_tokens: Count = 0
    output_tokens: Count = 0


class _TurnCompleted(Struct, tag="turn.completed"):
    usage: _TurnUsage


class _Error(Struct):
    message: str = ""


class _TurnFailed(Struct, tag="turn.failed"):
    error: _Error


_Line = _Result | _RateLimit | _TurnCompleted | _TurnFailed
_decoder: json.Decoder[_Line] = json.Decoder(_Line)


class Usage:
    """What a client has said so far. A figure that it has not given is None."""

    def __init__(self) -> None:
        self.model = ""
        self.input_tokens: int | None = None
        self.cached_tokens: int | None = None
        self.output_tokens: int | None = None
        self.cost_usd: float | None = None
        self.refused: list[str] = []
        self.ending: StepEnding | None = None  # if the client said why it stopped
        self.cause = ""  # for a client that cannot be used, in Fairway's words
        self.resets_at: datetime | None = None
        self._unfinished = b""

    def add(self, data: bytes) -> None:
        *lines, self._unfinished = (self._unfinished + data).split(b"\n")
        if len(self._unfinished) > _LONGEST_LINE:
            self._unfinished = b"cut"
        for line in lines:
            if line.startswith(b"{"):
                with suppress(DecodeError, UnicodeError, RecursionError):
                    self._read(_decoder.decode(line))

    def _read(self, line: _Line) -> None:
        match line:
            case _Result():
                self._read_result(line)
            case _RateLimit(rate_limit_info=info) if info.status == "rejected" and info.resets_at:
                self.resets_at = datetime.fromtimestamp(info.resets_at, UTC)
            case _TurnCompleted(usage=usage):
                self.cached_tokens, self.output_tokens = (
                    usage.cached_input_tokens,
                    usage.output_tokens,
                )
                self.input_tokens = max(0, usage.input_tokens - usage.cached_input_tokens)
            case _TurnFailed(error=error):
                self._read_failure(error.message)

    def _read_result(self, result: _Result) -> None:
        self.cost_usd = result.total_cost_usd
        self.refused = [_name(denial.tool_name) for denial in result.permission_denials]
        del self.refused[_MOST_REFUSED:]
        if used := list(result.models.values()):
            self.model = _name(
                max(result.models, key=lambda name: result.models[name].output_tokens)
            )
            self.input_tokens = sum(u.input_tokens + u.cache_creation_input_tokens for u in used)
            self.cached_tokens = sum(usage.cache_read_input_tokens for usage in used)
            self.output_tokens = sum(usage.output_tokens for usage in used)
        if result.subtype == "error_max_budget_usd":
            self.ending = StepEnding.CAPPED
        elif result.is_error:
            self._read_failure(f"{result.api_error_status} {result.result}")

    def _read_failure(self, message: str) -> None:
        if re.search(r"(?i)\b429\b|usage limit|rate limit", message):
            self.ending = StepEnding.LIMITED
        elif re.search(r"(?i)\b401\b|not logged in|/login", message):
            self.ending, self.cause = StepEnding.UNUSABLE, "it is not signed in"


def _name(text: str) -> str:
    """Return the name of a tool or a model. Other text might be from the conversation."""
    return text if re.fullmatch(r"[\w.:/@\[\]-]{1,100}", text) else "unknown"
