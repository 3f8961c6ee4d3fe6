"""`/events`: server-sent events, fanned out from one watcher to every client."""

import asyncio
import re
import zlib
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from threading import Thread
from typing import Any

from django.http import HttpRequest

from fairway_site.dashboard.threads import read
from fairway_site.dashboard.watcher import REPLACED, Frame, LogWatcher, frames_after
from tasks.store.connection import last_event_id
from tasks.workspace.current import current_workspace

Receive = Callable[[], Awaitable[Any]]
Send = Callable[[Any], Awaitable[None]]

# A client is dropped once it is this many batches behind.
BACKLOG = 256
PULSE_SECONDS = 2

_HEADERS = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-store"),
    (b"x-accel-buffering", b"no"),  # nginx would hold events back
]


class Client:
    def __init__(self) -> None:
        self.batches: asyncio.Queue[list[Frame]] = asyncio.Queue(BACKLOG)
        self.gone = asyncio.Event()


class Stream:
    def __init__(self) -> None:
        self._clients: set[Client] = set()
        self._watching = False
        self._starting = asyncio.Lock()

    async def serve(self, request: HttpRequest, receive: Receive, send: Send) -> None:
        await self._watch()
        client = Client()
        self._clients.add(client)
        try:
            # The client is given every event after this one, and perhaps a few before it.
            head = await read(last_event_id)
            await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
            if request.method == "HEAD":
                await send({"type": "http.response.body"})
                return
            tasks = [
                asyncio.create_task(_send_events(request, head, client, send)),
                asyncio.create_task(_until_disconnected(receive)),
            ]
            if "pulse" in request.GET:
                tasks.append(asyncio.create_task(_send_pulses(send)))
            for task in tasks:
                task.add_done_callback(lambda _task: client.gone.set())
            await client.gone.wait()
            for task in tasks:
                task.cancel()
        finally:
            self._clients.discard(client)

    def publish(self, frames: list[Frame]) -> None:
        for client in self._clients:
            if client.batches.full():
                client.gone.set()
            else:
                client.batches.put_nowait(frames)

    async def _watch(self) -> None:
        async with self._starting:
            if not self._watching:
                soon = asyncio.get_running_loop().call_soon_threadsafe
                watcher = await read(partial(LogWatcher, lambda news: soon(self.publish, news)))
                Thread(target=watcher.run, name="watcher", daemon=True).start()
                self._watching = True


async def _send_events(request: HttpRequest, head: int, client: Client, send: Send) -> None:
    # A browser's EventSource hears a named event only if it listens for that very name.
    named = "unnamed" not in request.GET

    def write(body: bytes) -> Awaitable[None]:
        return send({"type": "http.response.body", "body": body, "more_body": True})

    def encoded(frames: list[Frame]) -> bytes:
        return b"".join([frame.name + frame.body if named else frame.body for frame in frames])

    await write(b"retry: 1000\n\n")
    sent = min(_resume_after(request, head), head)
    while sent < head and (missed := await read(partial(frames_after, sent))):
        await write(encoded(missed))
        sent = missed[-1].id
    while True:
        news = [frame for frame in await client.batches.get() if not 0 < frame.id <= sent]
        sent = 0 if REPLACED in news else sent
        await write(encoded(news) or b":\n\n")


async def _send_pulses(send: Send) -> None:
    """They show a page that the server is awake, and when the config has changed."""
    while True:
        body = b"event: pulse\ndata: %d\n\n" % await read(_config_version, asks_git=True)
        await send({"type": "http.response.body", "body": body, "more_body": True})
        await asyncio.sleep(PULSE_SECONDS)


def _config_version() -> int:
    """Return a number that changes when the config is saved, or committed on the main branch."""
    with suppress(OSError):
        workspace = current_workspace()
        committed = workspace.config_place.committed()
        checksum = zlib.crc32(committed.text.encode()) if committed else 0
        return workspace.config_path.stat().st_mtime_ns + checksum
    return 0


def _resume_after(request: HttpRequest, head: int) -> int:
    given = request.headers.get("Last-Event-ID", "")
    return int(given) if re.fullmatch("[0-9]{1,30}", given) else head


async def _until_disconnected(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
