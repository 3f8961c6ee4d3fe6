"""Opening the store for a command, and again after each pause of a command that keeps running."""

import time
from collections.abc import Callable
from datetime import timedelta
from typing import NoReturn, TypeVar

from django.db import InterfaceError, OperationalError, connection

from tasks.core.errors import Refusal, warn
from tasks.core.files import locked
from tasks.store.connection import release_connection, store_failure, watch
from tasks.store.keeping import is_in_the_checkout, protect_workspace
from tasks.store.last_rules import note_first_rules
from tasks.store.version import needs_upgrade
from tasks.workspace.current import current_workspace

RETRY_SECONDS = 0.25
Item = TypeVar("Item")


def reopen(*, patience: float = 0) -> None:
    """Find the store as it is now, and upgrade it if an older release wrote it.

    A server that cannot be reached is tried again for `patience` seconds.
    """
    deadline = time.monotonic() + patience
    while True:
        release_connection()
        try:
            older = _is_older()
            break
        except (OperationalError, InterfaceError):
            if connection.vendor == "sqlite" or time.monotonic() >= deadline:
                raise
            time.sleep(RETRY_SECONDS)
    if older:
        from tasks.store.upgrade import upgrade

        upgrade()
    workspace = current_workspace()
    if fault := workspace.reading.fault:
        warn(f"{fault} Until that is corrected, its last settings hold.")
    protect_workspace(workspace)
    note_first_rules()


def _is_older() -> bool:
    if not is_in_the_checkout(workspace := current_workspace()):
        return needs_upgrade()
    with locked(workspace.home):  # Another command may be moving the store.
        if older := needs_upgrade():
            connection.close()
        return older


def wait_for(find: Callable[[], list[Item]], timeout: timedelta, every: float = 15.0) -> list[Item]:
    """Return what `find` finds, trying after each write and at least every `every` seconds."""
    deadline = time.monotonic() + timeout.total_seconds()
    with watch() as watcher:
        while True:
            try:
                reopen()
                found = find()
            except (OperationalError, InterfaceError):
                if time.monotonic() >= deadline:
                    raise
                warn("The store cannot be reached. Still waiting.")
                found = []
            if found or (left := deadline - time.monotonic()) <= 0:
                return found
            release_connection()
            watcher.wait(min(left, every))


def repeat(work: Callable[[], object], pause: timedelta, *, at_once: bool = False) -> NoReturn:
    """Do `work` after each pause. A failure may pass, so it is only warned of."""
    while True:
        release_connection()
        time.sleep(0 if at_once else pause.total_seconds())
        at_once = False
        try:
            reopen()
            work()
        except (OperationalError, InterfaceError) as error:
            warn(store_failure(error).message)
        except Refusal as refusal:  # such as a config that is being edited
            warn(refusal.message)
