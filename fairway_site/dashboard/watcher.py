"""Following the event log and the clock, on one thread for the whole process."""

import time
from collections.abc import Callable
from typing import NamedTuple

from django.db import Error as DatabaseError
from django.db import connection
from msgspec import json

from fairway_site.dashboard.wait_news import WaitNews
from tasks.core.errors import Refusal
from tasks.records.activity import events_after, latest_event
from tasks.store.connection import release_connection, snapshot, watch

BATCH = 500
CLOCK_SECONDS = 1
RETRY_SECONDS = 0.25
# Proxies close a connection that is silent for a minute. The log is read then too, in case a
# change signal was lost.
HEARTBEAT_SECONDS = 30


class Frame(NamedTuple):
    """An event, encoded once for all clients. Its id is 0 if it is not in the log."""

    id: int
    task_id: str | None
    name: bytes
    body: bytes


def frame(kind: str, task_id: str | None, subject: str, event_id: int = 0) -> Frame:
    data = json.encode({"kind": kind, "task_id": task_id, "subject": subject})
    numbered = b"id: %d\n" % event_id if event_id else b""
    return Frame(event_id, task_id, f"event: {kind}\n".encode(), numbered + b"data: %s\n\n" % data)


# The log is another one now, such as a backup's, in which the ids sent so far mean nothing.
REPLACED = frame("store.replaced", None, "")


def frames_after(event_id: int) -> list[Frame]:
    return [
        frame(event.kind, event.task_id, event.subject, event.id)
        for event in events_after(event_id, limit=BATCH)
    ]


class LogWatcher:
    """Publishes all that happens after it is made. An empty list is a heartbeat."""

    def __init__(self, publish: Callable[[list[Frame]], object]) -> None:
        self._publish = publish
        self._last = latest_event()
        self._waits = WaitNews()
        self._changed: set[str] = set()
        self._next_heartbeat = time.monotonic() + HEARTBEAT_SECONDS

    def run(self) -> None:
        while True:
            try:
                with watch() as changes:
                    self._read_log()
                    while True:
                        self._read_waits()
                        release_connection()
                        changed = changes.wait(CLOCK_SECONDS)
                        if self._heartbeat() or changed:
                            self._read_log()
            except (DatabaseError, Refusal):
                # The server is restarting, or the config is being edited. Pages say which.
                connection.close()
                time.sleep(RETRY_SECONDS)

    def _read_log(self) -> None:
        with snapshot():
            if latest_event(up_to=self._last[0]) != self._last:
                self._waits = WaitNews()
                self._publish([REPLACED])
            else:
                position = self._last[0]
                while frames := frames_after(position):
                    self._publish(frames)
                    position = frames[-1].id
                    self._changed.update(frame.task_id for frame in frames if frame.task_id)
            self._last = latest_event()

    def _read_waits(self) -> None:
        if news := self._waits.since_last(self._changed):
            self._publish([frame(f"review_wait.{state}", w.task_id, w.domain) for state, w in news])
        self._changed.clear()

    def _heartbeat(self) -> bool:
        if due := time.monotonic() > self._next_heartbeat:
            self._publish([])
            self._next_heartbeat = time.monotonic() + HEARTBEAT_SECONDS
        return due
