"""Long runs that wait on the store or come back to it, through restarts and replaced files."""

import time
from collections.abc import Callable
from datetime import timedelta
from typing import NoReturn, TypeVar

from django.db import InterfaceError, OperationalError

from tasks.errors import Refusal, warn
from tasks.store.connection import let_go, store_failure, watch
from tasks.store.opening import reopen

Item = TypeVar("Item")


def wait_for(look: Callable[[], list[Item]], timeout: timedelta, every: float = 15.0) -> list[Item]:
    """What `look` finds. It is called after each write, and at least `every` so many seconds."""
    deadline = time.monotonic() + timeout.total_seconds()
    with watch() as watcher:
        while True:
            try:
                reopen()
                found = look()
            except (OperationalError, InterfaceError):
                if time.monotonic() >= deadline:
                    raise
                warn("The store cannot be reached. Still waiting.")
                found = []
            if found or (left := deadline - time.monotonic()) <= 0:
                return found
            let_go()
            watcher.wait(min(left, every))


def repeat(work: Callable[[], object], pause: timedelta, *, at_once: bool = False) -> NoReturn:
    """Do `work` after each pause. A failure may pass, so it is only warned of."""
    while True:
        let_go()
        time.sleep(0 if at_once else pause.total_seconds())
        at_once = False
        try:
            reopen()
            work()
        except (OperationalError, InterfaceError) as error:
            warn(store_failure(error).message)
        except Refusal as refusal:  # such as a config that is being edited
            warn(refusal.message)
