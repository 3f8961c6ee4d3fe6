"""Reading a client's lines of JSON for what a step used, and for why it stopped.

Nothing else of its output is kept. Any program may print the same lines. Why it stopped is read
only from fields that the client fills, and never from the model's words.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Annotated

from msgspec import DecodeError, Meta, Struct, field, json

from cli.crew.codex import record_of
from tasks.core import times
from tasks.core.text import MIB
from tasks.models.crew import StepEnding

_LONGEST_LINE = 4 * MIB
_MOST_REFUSED = 100
Count = Annotated[int, Meta(ge=0, le=10**12)]

_LIMIT = StepEnding.LIMITED, ""
_OUTAGE = StepEnding.LIMITED, "its API is overloaded or out of reach"
_SIGNED_OUT = StepEnding.UNUSABLE, "it is not signed in"
_UNPAID = StepEnding.UNUSABLE, "its account has no credit or quota left"
_NO_MODEL = StepEnding.UNUSABLE, "its API does not have its model"
_FORBIDDEN = StepEnding.UNUSABLE, "its API refuses its account"
_NO_SANDBOX = StepEnding.UNUSABLE, "its sandbox cannot start: on Linux it needs bwrap and socat"
_BY_STATUS = {
    401: _SIGNED_OUT,
    402: _UNPAID,
    403: _FORBIDDEN,
    404: _NO_MODEL,
    408: _OUTAGE,
    429: _LIMIT,
} | dict.fromkeys(range(500, 600), _OUTAGE)
_BY_CLAUDES_CODE = {
    "authentication_failed": _SIGNED_OUT,
    "billing_error": _UNPAID,
    "rate_limit": _LIMIT,
    "server_error": _OUTAGE,
    "sandbox_required_unavailable": _NO_SANDBOX,
}
# Codex gives only a message. Its own words are at the start, and a server's may follow.
_BY_CODEXS_WORDS = {
    r"You.ve hit your usage limit|(stream disconnected before completion: )?[Rr]ate limit": _LIMIT,
    r"Quota exceeded|To use Codex with your|Your workspace is out of credits": _UNPAID,
    r"You hit your spend cap": _UNPAID,
    r"Missing environment variable|Not logged in|Your access token could not be": _SIGNED_OUT,
    r"We.re currently experiencing high demand|Selected model is at capacity": _OUTAGE,
    r"Connection failed|stream disconnected|request timed out|Error while reading the": _OUTAGE,
}
_CODEXS_STATUS = re.compile(r"(?:unexpected status|exceeded retry limit, last status:) (\d{3})\b")
_CODEXS_TIME = re.compile(r"[Tt]ry again at (?:(\w{3} \d\d?)\w\w, (\d{4}) )?(\d\d?:\d\d [AP]M)")
# It tells of a refusal only on standard error.
_CODEXS_REFUSAL = re.compile(rb"\S+ ERROR codex_core::tools::router: error=(patch rej|approval)")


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
    startup_failure_reason: str = ""
    total_cost_usd: Annotated[float, Meta(ge=0, le=10**6)] | None = None
    models: dict[str, _ModelUsage] = field(default_factory=dict, name="modelUsage")
    permission_denials: list[_Denial] = field(default_factory=list)


class _Assistant(Struct, tag="assistant"):
    error: str | None = None  # if Claude Code wrote this message itself, for a request that failed


class _LimitInfo(Struct, rename="camel"):
    status: str = ""
    resets_at: Annotated[float, Meta(ge=0, le=10**10)] | None = None


class _RateLimit(Struct, tag="rate_limit_event"):
    rate_limit_info: _LimitInfo


class _ThreadStarted(Struct, tag="thread.started"):
    thread_id: Annotated[str, Meta(pattern=r"^[\w-]{1,100}\Z")]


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


class _Totals(Struct):
    total_token_usage: _TurnUsage


class _Payload(Struct):
    model: str = ""
    info: _Totals | None = None


class _Recorded(Struct):
    """A line of Codex's own record."""

    type: str
    payload: _Payload


_Line = _Result | _Assistant | _RateLimit | _ThreadStarted | _TurnCompleted | _TurnFailed
_decoder: json.Decoder[_Line] = json.Decoder(_Line)
_MALFORMED = (DecodeError, UnicodeError, RecursionError)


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
        self.cause = ""  # in Fairway's words
        self.resets_at: datetime | None = None
        self._thread_id = self._error_code = ""
        self._output, self._errors = bytearray(), bytearray()  # the unfinished line of each

    def add(self, data: bytes) -> None:
        """Take in a piece of standard output."""
        for line in _whole_lines(self._output, data):
            if line.startswith(b"{"):
                with suppress(*_MALFORMED):
                    self._read(_decoder.decode(line))

    def add_errors(self, data: bytes) -> None:
        """Take in a piece of standard error."""
        for found in filter(None, map(_CODEXS_REFUSAL.match, _whole_lines(self._errors, data))):
            self.refused.append("exec_command" if found[1] == b"approval" else "apply_patch")
        del self.refused[_MOST_REFUSED:]

    def finish(self) -> None:
        """Read the last line. Codex prints no model, and no tokens for a turn that did not end."""
        self.add(b"\n")
        has_tokens = self.output_tokens is not None
        for line in record_of(self._thread_id) if self._thread_id else ():
            with suppress(*_MALFORMED):
                match json.decode(line, type=_Recorded):
                    case _Recorded("turn_context", payload) if payload.model:
                        self.model = _name(payload.model)
                    case _Recorded("event_msg", _Payload(info=_Totals(used))) if not has_tokens:
                        self._read_turn(used)

    def _read(self, line: _Line) -> None:
        match line:
            case _Result():
                self._read_result(line)
            case _Assistant(error=code):
                self._error_code = code or ""
            case _RateLimit(rate_limit_info=info):
                moment = info.resets_at if info.status == "rejected" else None
                self.resets_at = datetime.fromtimestamp(moment, UTC) if moment else None
            case _ThreadStarted(thread_id=thread_id):
                self._thread_id = thread_id
            case _TurnCompleted(usage=usage):
                self._read_turn(usage)
            case _TurnFailed(error=error):
                self._read_failure(error.message)

    def _read_turn(self, usage: _TurnUsage) -> None:
        self.input_tokens = max(0, usage.input_tokens - usage.cached_input_tokens)
        self.cached_tokens, self.output_tokens = usage.cached_input_tokens, usage.output_tokens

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
        self.ending, self.cause = None, ""
        if result.subtype == "error_max_budget_usd":
            self.ending = StepEnding.CAPPED
        elif result.is_error:
            by_code = _BY_CLAUDES_CODE.get(result.startup_failure_reason or self._error_code)
            if stop := by_code or _BY_STATUS.get(result.api_error_status or 0):
                self.ending, self.cause = stop

    def _read_failure(self, message: str) -> None:
        stops = (stop for words, stop in _BY_CODEXS_WORDS.items() if re.match(words, message))
        status = _CODEXS_STATUS.match(message)
        if stop := _BY_STATUS.get(int(status[1])) if status else next(stops, None):
            self.ending, self.cause = stop
            self.resets_at = _time_in(message) if stop == _LIMIT else None


def _whole_lines(unfinished: bytearray, data: bytes) -> list[bytes]:
    """Return the lines that `data` completes, and leave the rest in `unfinished`."""
    *lines, rest = (bytes(unfinished) + data).split(b"\n")
    unfinished[:] = rest if len(rest) <= _LONGEST_LINE else b"cut"
    return lines


def _time_in(message: str) -> datetime | None:
    """Return the end of the minute that Codex names. It is local, and has no date if today's."""
    if found := _CODEXS_TIME.search(message):
        day = f"{found[1]} {found[2]}" if found[1] else f"{times.now().astimezone():%b %d %Y}"
        with suppress(ValueError, OverflowError):
            named = datetime.strptime(f"{day} {found[3]}", "%b %d %Y %I:%M %p").astimezone(UTC)
            return named + timedelta(minutes=1)
    return None


def _name(text: str) -> str:
    """Return the name of a tool or a model. Other text might be from the conversation."""
    return text if re.fullmatch(r"[\w.:/@\[\]-]{1,100}", text) else "unknown"
