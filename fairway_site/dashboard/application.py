"""The ASGI application: one set of checks in front of the stream, static files and Django."""

from contextlib import suppress
from functools import partial
from importlib.resources import files
from io import BytesIO
from pathlib import Path
from typing import Any

from django.core.exceptions import BadRequest, SuspiciousOperation
from django.core.handlers.asgi import ASGIRequest
from django.core.handlers.base import BaseHandler
from django.db import Error as DatabaseError
from django.urls import is_valid_path
from servestatic import ServeStaticASGI  # type: ignore[import-untyped]

from fairway_site.dashboard.access import SAFETY_HEADERS, plain, turn_away
from fairway_site.dashboard.stream import Receive, Send, Stream
from fairway_site.dashboard.threads import read
from tasks.core.errors import Refusal


class Dashboard:
    def __init__(self) -> None:
        self.stream = Stream()
        self.django = BaseHandler()
        self.django.load_middleware()
        self.static = ServeStaticASGI(None, allow_all_origins=False)
        self.static.add_files(Path(__file__).parent / "static", "static/")
        self.static.add_files(str(files("django_htmx") / "static"), "static/")

    async def __call__(self, scope: Any, receive: Receive, send: Send) -> None:
        send = _with_safety_headers(send)
        if not (request := _request(scope)):
            await _respond(plain("The request's headers or query cannot be read.", 400), send)
        elif refusal := await turn_away(request):
            await _respond(refusal, send)
        elif request.path in self.static.files:
            await self.static(scope, receive, send)
        elif request.path == "/events":
            try:
                await self.stream.serve(request, receive, send)
            except (DatabaseError, Refusal):
                await _respond(plain("The store or the config cannot be read.", 503), send)
        else:
            match = is_valid_path(request.path_info)
            slow = match and hasattr(match.func, "asks_git")
            respond = partial(self.django.get_response, request)
            await _respond(await read(respond, asks_git=bool(slow)), send)


def _request(scope: Any) -> ASGIRequest | None:
    """None if it cannot be read. Django decodes a header with any charset that it names."""
    with suppress(LookupError, ValueError, TypeError, BadRequest, SuspiciousOperation):
        request = ASGIRequest(scope, BytesIO())
        request.GET  # noqa: B018
        return request
    return None


def _with_safety_headers(send: Send) -> Send:
    async def sending(message: dict[str, Any]) -> None:
        if message["type"] == "http.response.start":
            message["headers"] = [*message["headers"], *_encoded(SAFETY_HEADERS)]
        await send(message)

    return sending


async def _respond(response: Any, send: Send) -> None:
    length = str(len(response.content))
    headers = _encoded({**response.headers, "content-length": length, "cache-control": "no-store"})
    for cookie in response.cookies.values():  # Django keeps these apart from the headers.
        headers += _encoded({"set-cookie": cookie.OutputString()})
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    await send({"type": "http.response.body", "body": response.content})


def _encoded(headers: dict[str, str]) -> list[tuple[bytes, bytes]]:
    return [(name.lower().encode(), value.encode("latin-1")) for name, value in headers.items()]
