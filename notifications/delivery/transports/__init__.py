"""Ways to really deliver a text. Each raises `TransportError` unless it saw the text arrive."""

import os
from datetime import datetime, timedelta

# The pane shows a dialog, somebody's draft or an agent at work. That soon passes.
BUSY = "pane_busy"
# The longest that a receiver can make Fairway wait.
LONGEST_RETRY = timedelta(days=1)


class TransportError(Exception):
    """A failed delivery. Its text is a fixed phrase to store: never a URL, token or response."""

    def __init__(self, *args: object, retry_at: datetime | None = None) -> None:
        super().__init__(*args)
        self.retry_at = retry_at  # when the receiver said to try again


def variable(name: str, setting: str) -> str:
    """Return the value of the environment variable that a notifier's `setting` names."""
    if value := os.environ.get(name, "").strip():
        return value
    raise TransportError(f"{setting}_unset")
