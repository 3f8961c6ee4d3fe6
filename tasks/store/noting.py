"""Telling a command which tasks its writes changed. It imports no model, so it loads quickly."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from tasks.actors import Actor


class Written(NamedTuple):
    actor: Actor
    changed: dict[str, set[str]]  # by task, the kinds of event that were logged


_writes: ContextVar[list[Written] | None] = ContextVar("writes", default=None)


@contextmanager
def noting_writes() -> Iterator[list[Written]]:
    """Collect the writes of this block that changed a task."""
    writes: list[Written] = []
    token = _writes.set(writes)
    try:
        yield writes
    finally:
        _writes.reset(token)


def note(written: Written) -> None:
    if (writes := _writes.get()) is not None and written.changed:
        writes.append(written)
