"""Asking a tracker's GraphQL API: its token, a deadline, its rate limits and its errors."""

import json
import os
import re
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from notifications.delivery.transports import LONGEST_RETRY, TransportError, http
from notifications.trackers.memo import Memo
from notifications.waits.contact import explained
from tasks.core import times
from tasks.core.privacy import MASK, mask
from tasks.core.text import MIB, one_line
from tasks.workspace.config import Tracker

Node = dict[str, Any]

LARGEST_REPLY = 64 * MIB
LONGEST_TEXT = 70_000  # GitHub allows 65,536 characters
LONGEST_MESSAGE = 200_000  # to a task's holder, about what is new
MORE = "pageInfo { hasNextPage endCursor }"
# Each pair of headers says how much of a limit is left, and when that ends. GitHub has the first.
_LIMITS = (
    "x-ratelimit",
    "x-ratelimit-requests",
    "x-ratelimit-complexity",
    "x-ratelimit-endpoint-requests",
)
_PAUSE = timedelta(minutes=1)  # what GitHub asks for when it names no time
_LONGEST_PAUSE = timedelta(hours=1)


class Unread(Exception):
    """A tracker could not be read. The text is a sentence that names the cause, fit to store."""


class TooSlow(Unread):
    """The service gave up on a query. A smaller one may get through."""


class Forbidden(Unread):
    """The token is good, and may not read that."""


class Api:
    def __init__(self, settings: Tracker, seconds: float, memo: Memo) -> None:
        self._memo = memo  # It keeps the rate limit from one sync to the next.
        self._settings, self._deadline = settings, time.monotonic() + seconds

    def ask(self, query: str, **variables: object) -> Node:
        token = self._token()
        if self._memo.retry_at and self._memo.retry_at > times.now():
            raise _limited(self._memo.retry_at)
        # Linear takes an API key bare, and only an OAuth token as a bearer's.
        is_bare = token.startswith("lin_api_") or token.lower().startswith("bearer ")
        headers = {
            "Authorization": token if is_bare else f"Bearer {token}",
            "Content-Type": "application/json",
        }
        body = json.dumps({"query": query, "variables": variables}).encode()
        request = http.Request(self._settings.endpoint, body, headers)
        try:
            reply = http.post(request, self._deadline - time.monotonic(), read_up_to=LARGEST_REPLY)
        except TransportError as error:
            late = "It did not answer in time."
            raise Unread(late if str(error) == "timeout" else explained(str(error))) from None
        return self._data_of(reply, token.split()[-1])

    def _token(self) -> str:
        token = os.environ.get(name := self._settings.token_env, "").strip()
        if not token:
            raise Unread(f"{name} is not set.")
        if not (token.isascii() and token.isprintable()):
            raise Unread(f"{name} holds characters that no token has.")
        return token

    def _data_of(self, reply: http.Reply, token: str) -> Node:
        try:
            answer = _storable(json.loads(reply.body), token)
        except (ValueError, RecursionError):
            answer = None
        answer = answer if isinstance(answer, dict) else {}
        errors = answer.get("errors") or []
        messages = "; ".join(str(error.get("message", "")) for error in errors)
        said = one_line(messages or answer.get("message", ""))[:300]
        codes = {
            error.get("type") or (error.get("extensions") or {}).get("code") for error in errors
        }

        named = filter(None, (reply.retry_at, _exhausted_until(reply)))
        self._memo.retry_at = max(named, default=None)
        is_limited = reply.status == 429 or codes & {"RATELIMITED", "RATE_LIMITED", "RATE_LIMIT"}
        if is_limited or re.search("(?i)rate limit|abuse detection", said):
            raise _limited(self._back_off())
        if 300 <= reply.status < 400:
            raise Unread("It redirects, and the token is sent nowhere else. Check `api_url`.")
        if reply.status == 401 or "AUTHENTICATION_ERROR" in codes:
            raise Unread(f"It refuses the token in {self._settings.token_env}.")
        if reply.status in (502, 504) or "RESOURCE_LIMITS_EXCEEDED" in codes:
            raise TooSlow(f"It gave up on the request, with HTTP {reply.status}.")
        if errors:  # The data beside them has holes, which would read as things that have gone.
            kind = Forbidden if codes <= {"FORBIDDEN", "INSUFFICIENT_SCOPES"} else Unread
            raise kind(f"It answered with an error: “{said}”.")
        if reply.status != 200:
            raise Unread(
                f"It answered with HTTP {reply.status}" + (f": “{said}”." if said else ".")
            )
        if not isinstance(data := answer.get("data"), dict):
            raise Unread("Its answer is not GraphQL. Check `api_url`.")
        return data

    def _back_off(self) -> datetime:
        """Return when to ask again. The pause doubles each time, and outlasts any that is named."""
        memo = self._memo
        pause = min(_PAUSE * 2 ** min(memo.times_limited, 10), _LONGEST_PAUSE)
        if memo.times_limited or not memo.retry_at:
            memo.retry_at = max(memo.retry_at or times.now(), times.now() + pause)
        memo.times_limited += 1
        return memo.retry_at


def _limited(until: datetime) -> Unread:
    return Unread(f"Its rate limit is used up until {until.astimezone():%H:%M}.")


def to_the_end(page: Node, page_after: Callable[[str], Node]) -> list[Node]:
    """Return all the nodes of a connection, starting with a page that has been read already."""
    nodes = list(page["nodes"])
    while page["pageInfo"]["hasNextPage"]:
        page = page_after(page["pageInfo"]["endCursor"])
        nodes += page["nodes"]
    return nodes


def web_address(url: str | None) -> str:
    """Return the URL if it is http or https, or else nothing: pages link to it."""
    return url if url and re.fullmatch(r"https?://\S{1,2000}", url) else ""


def _exhausted_until(reply: http.Reply) -> datetime | None:
    used_up = (name for name in _LIMITS if reply.headers.get(f"{name}-remaining") == "0")
    stamps = (reply.headers.get(f"{name}-reset", "") for name in used_up)
    # GitHub counts in seconds, and Linear in milliseconds.
    ends = [datetime.fromtimestamp(int(at[:10]) + 1, UTC) for at in stamps if at.isdecimal()]
    return min(max(ends), times.now() + LONGEST_RETRY) if ends else None


def _storable(value: Any, token: str) -> Any:
    """Return the answer with its texts masked, mended and cut, so that all of it can be stored."""
    if isinstance(value, str):
        text = re.sub("[\0\ud800-\udfff]", "\ufffd", value.replace(token, MASK))
        text = mask(text[: 2 * LONGEST_TEXT])
        return text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]} [cut short]"
    if isinstance(value, list):
        return [_storable(item, token) for item in value]
    if isinstance(value, dict):
        return {
            k: item if k == "endCursor" else _storable(item, token) for k, item in value.items()
        }
    return value
