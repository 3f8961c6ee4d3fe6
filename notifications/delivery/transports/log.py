"""Appending a JSON line to a file."""

import os
from pathlib import Path

from msgspec import json

from notifications.transports.base import TransportError, variable
from tasks import times
from tasks.config import Notifier
from tasks.errors import Refusal
from tasks.modes import PRIVATE_FILE
from tasks.store.files import destination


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
