"""One POST, under a deadline that covers all of it. No redirect is followed."""

import asyncio
import re
from collections.abc import Mapping
from contextlib import closing
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import cache
from typing import NamedTuple
from urllib.request import getproxies, proxy_bypass

import httpx
from socksio import SOCKSError

from notifications.delivery.transports import LONGEST_RETRY, TransportError
from tasks.core import times

# Loading them takes longer than a request to a nearby server.
_certificates = cache(httpx.create_ssl_context)


class Request(NamedTuple):
    url: str
    body: bytes
    headers: Mapping[str, str]
    query: Mapping[str, str] | None = None


class Reply(NamedTuple):
    status: int
    headers: httpx.Headers
    body: bytes

    @property
    def retry_at(self) -> datetime | None:
        """Return the time in Retry-After, which holds a number of seconds or a date."""
        retry_after, now = self.headers.get("Retry-After", "").strip(), times.now()
        try:
            if re.fullmatch(r"[0-9]+(\.[0-9]+)?", retry_after):
                seconds = min(float(retry_after), LONGEST_RETRY.total_seconds())
                return now + timedelta(seconds=seconds)
            date = parsedate_to_datetime(retry_after)
            return min(date.replace(tzinfo=date.tzinfo or UTC), now + LONGEST_RETRY)
        except (ValueError, OverflowError):
            return None


def post(request: Request, seconds: float, *, read_up_to: int = 0) -> Reply:
    """Send the request. The reply's body is read only if `read_up_to` gives a limit in bytes."""
    # Not asyncio.run(), which would wait past the deadline for a hung name look-up.
    with closing(asyncio.new_event_loop()) as loop:
        try:
            return loop.run_until_complete(_post(request, seconds, read_up_to))
        finally:
            loop.run_until_complete(loop.shutdown_asyncgens())


async def _post(request: Request, seconds: float, limit: int) -> Reply:
    via, body = "", bytearray()
    try:
        url = httpx.URL(request.url)
        url = url.copy_merge_params(request.query) if request.query else url
        via, transport = _transport(url)
        # httpx times each read by itself, so a server that drips bytes would outlast it.
        async with (
            asyncio.timeout(seconds),
            httpx.AsyncClient(timeout=None, transport=transport) as client,
            client.stream("POST", url, content=request.body, headers=request.headers) as response,
        ):
            if limit:
                async for chunk in response.aiter_bytes():
                    body += chunk
                    if len(body) > limit:
                        raise TransportError("reply_too_large")
            return Reply(response.status_code, response.headers, bytes(body))
    except TimeoutError:
        raise TransportError("timeout") from None
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, ValueError):
        raise TransportError("target_invalid") from None
    except (httpx.HTTPError, OSError, ExceptionGroup, SOCKSError):
        raise TransportError(f"{via}_failed" if via else "connection_failed") from None


def _transport(url: httpx.URL) -> tuple[str, httpx.AsyncHTTPTransport]:
    """Return the name of the proxy variable that applies, if any, and the transport to use.

    httpx would refuse to start over any variable that it cannot read, even one that does not apply.
    """
    proxies = getproxies()
    kind = next((scheme for scheme in (url.scheme, "all") if scheme in proxies), "")
    if not kind or proxy_bypass(url.host) or proxy_bypass(url.netloc.decode()):
        return "", httpx.AsyncHTTPTransport(verify=_certificates())
    address = proxies[kind] if "://" in proxies[kind] else f"http://{proxies[kind]}"
    try:
        return f"{kind}_proxy", httpx.AsyncHTTPTransport(verify=_certificates(), proxy=address)
    except (httpx.InvalidURL, ValueError):
        raise TransportError(f"{kind}_proxy_invalid") from None
