"""POSTing a message, with a bearer token and a Standard Webhooks signature if those are set."""

import asyncio
import hmac
import re
from base64 import b64decode, b64encode
from contextlib import closing
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from urllib.request import getproxies, proxy_bypass

import httpx
from socksio import SOCKSError

from notifications.transports.base import LONGEST_RETRY, TransportError, variable
from notifications.transports.chat import Post, post_for
from tasks import times
from tasks.config import Notifier
from tasks.workspace import current_workspace

DEADLINE_SECONDS = 10.0


def deliver(notifier: Notifier, payload: dict[str, str]) -> None:
    url = variable(notifier.target_env, "target_env")
    post = post_for(notifier.format, payload, current_workspace().name)
    headers = {"Content-Type": post.content_type}
    if notifier.token_env:
        token = variable(notifier.token_env, "token_env")
        if not (token.isascii() and token.isprintable()):
            raise TransportError("token_invalid")
        headers["Authorization"] = f"Bearer {token}"
    if notifier.secret_env:
        headers |= _signed(variable(notifier.secret_env, "secret_env"), payload["id"], post.body)

    # Not asyncio.run(), which would wait past the deadline for a hung name look-up.
    with closing(asyncio.new_event_loop()) as loop:
        response = loop.run_until_complete(_post(url, post, headers))
    if not response.is_success:
        retry_at = _retry_at(response.headers.get("Retry-After", "").strip())
        raise TransportError(f"http_{response.status_code}", retry_at=retry_at)


def _retry_at(retry_after: str) -> datetime | None:
    """The header has a number of seconds, or a date."""
    now = times.now()
    try:
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", retry_after):
            return now + timedelta(seconds=min(float(retry_after), LONGEST_RETRY.total_seconds()))
        date = parsedate_to_datetime(retry_after)
        return min(date.replace(tzinfo=date.tzinfo or UTC), now + LONGEST_RETRY)
    except (ValueError, OverflowError):
        return None


async def _post(url: str, post: Post, headers: dict[str, str]) -> httpx.Response:
    via = ""
    try:
        address = httpx.URL(url).copy_merge_params(post.query) if post.query else httpx.URL(url)
        via, transport = _transport(address)
        # httpx times each read by itself, so a receiver that drips bytes would outlast it.
        async with (
            asyncio.timeout(DEADLINE_SECONDS),
            httpx.AsyncClient(timeout=None, transport=transport) as client,
            client.stream("POST", address, content=post.body, headers=headers) as response,
        ):
            return response  # The body is never read, and no redirect is followed.
    except TimeoutError:
        raise TransportError("timeout") from None
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, ValueError):
        raise TransportError("target_invalid") from None
    except (httpx.HTTPError, OSError, ExceptionGroup, SOCKSError):
        raise TransportError(f"{via}_failed" if via else "connection_failed") from None


def _transport(url: httpx.URL) -> tuple[str, httpx.AsyncHTTPTransport]:
    """The name of the proxy variable that applies, if one does, and the way there.

    httpx would refuse to start over any variable that it cannot read, even one that does not apply.
    """
    proxies = getproxies()
    kind = next((one for one in (url.scheme, "all") if one in proxies), "")
    if not kind or proxy_bypass(url.host) or proxy_bypass(url.netloc.decode()):
        return "", httpx.AsyncHTTPTransport()
    address = proxies[kind] if "://" in proxies[kind] else f"http://{proxies[kind]}"
    try:
        return f"{kind}_proxy", httpx.AsyncHTTPTransport(proxy=address)
    except (httpx.InvalidURL, ValueError):
        raise TransportError(f"{kind}_proxy_invalid") from None


def _signed(secret: str, message_id: str, body: bytes) -> dict[str, str]:
    encoded = secret.removeprefix("whsec_").rstrip("=")
    try:
        key = b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        raise TransportError("secret_invalid") from None
    timestamp = str(int(times.now().timestamp()))
    digest = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return {
        "webhook-id": message_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{b64encode(digest).decode()}",
    }
