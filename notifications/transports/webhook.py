"""POSTing JSON, with a bearer token and a Standard Webhooks signature if they are configured."""

import asyncio
import hmac
from base64 import b64decode, b64encode
from contextlib import closing
from html import escape
from urllib.request import getproxies, proxy_bypass

import httpx
from msgspec import json
from socksio import SOCKSError

from notifications.transports.base import TransportError, variable
from tasks import times
from tasks.config import Notifier

DEADLINE_SECONDS = 10.0


def deliver(notifier: Notifier, payload: dict[str, str]) -> None:
    url = variable(notifier.target_env, "target_env")
    # Slack reads &, < and > in `text` as markup.
    body = json.encode(payload | {"text": escape(payload["text"], quote=False)})
    headers = {"Content-Type": "application/json"}
    if notifier.token_env:
        token = variable(notifier.token_env, "token_env")
        if not (token.isascii() and token.isprintable()):
            raise TransportError("token_invalid")
        headers["Authorization"] = f"Bearer {token}"
    if notifier.secret_env:
        headers |= _signed(variable(notifier.secret_env, "secret_env"), payload["id"], body)

    # Not asyncio.run(), which would wait past the deadline for a hung name look-up.
    with closing(asyncio.new_event_loop()) as loop:
        status = loop.run_until_complete(_post(url, body, headers))
    if not 200 <= status < 300:
        raise TransportError(f"http_{status}")


async def _post(url: str, body: bytes, headers: dict[str, str]) -> int:
    via = ""
    try:
        via, transport = _transport(httpx.URL(url))
        # httpx times each read by itself, so a receiver that drips bytes would outlast it.
        async with (
            asyncio.timeout(DEADLINE_SECONDS),
            httpx.AsyncClient(timeout=None, transport=transport) as client,
            client.stream("POST", url, content=body, headers=headers) as response,
        ):
            return response.status_code  # The body is never read, and no redirect is followed.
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
