"""Opening the store for a command, and again after each pause of one that lasts."""

import time

from django.db import InterfaceError, OperationalError, connection

from tasks.errors import warn
from tasks.files import locked
from tasks.store.connection import let_go
from tasks.store.keeping import is_in_the_checkout, keep
from tasks.store.last_rules import note_first_rules
from tasks.store.version import needs_upgrade
from tasks.workspace import current_workspace

RETRY_SECONDS = 0.25


def reopen(*, patience: float = 0) -> None:
    """Find the store as it is now, and upgrade it if an older release wrote it.

    A server that cannot be reached is tried again for `patience` seconds.
    """
    deadline = time.monotonic() + patience
    while True:
        let_go()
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
    keep(workspace)
    note_first_rules()


def _is_older() -> bool:
    if not is_in_the_checkout(workspace := current_workspace()):
        return needs_upgrade()
    with locked(workspace.home):  # Another command may be moving the store.
        if older := needs_upgrade():
            connection.close()
        return older
