"""Appending a JSON line to a file."""

import os
from pathlib import Path

from msgspec import json

from notifications.delivery.transports import TransportError, variable
from tasks.core import times
from tasks.core.errors import Refusal
from tasks.core.modes import PRIVATE_FILE
from tasks.store.destinations import destination
from tasks.workspace.config import Notifier


def deliver(notifier: Notifier, payload: dict[str, str]) -> None:
    path = variable(notifier.target_env, "target_env")
    line = json.encode({"created_at": times.now(), **payload}) + b"\n"

    def without_blocking(file: str, flags: int) -> int:
        return os.open(file, flags | os.O_NONBLOCK, PRIVATE_FILE)  # A pipe may have no reader.

    try:
        destination(Path(path))
        with open(path, "ab", opener=without_blocking) as log:
            log.write(line)
    except (OSError, Refusal):
        raise TransportError("log_unwritable") from None
