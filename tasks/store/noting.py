"""Telling a command which tasks its writes changed. It imports no model, so it loads quickly."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from tasks.actors import Actor


class Written(NamedTuple):
    actor: Actor
    changed: dict[str, set[str]]  # by task, the kinds of event that were logged
    judged: str = ""  # a task whose verdict was recorded afterwards, and is up to date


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


def note_judged(task_id: str) -> None:
    """Say that the task's recorded verdict is up to date with git and with the writes so far."""
    if writes := _writes.get():
        writes[-1] = writes[-1]._replace(judged=task_id)
