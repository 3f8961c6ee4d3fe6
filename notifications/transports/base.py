"""What all transports share."""

import os

# The pane shows a dialog, somebody's draft or an agent at work. That soon passes.
BUSY = "pane_busy"


class TransportError(Exception):
    """Its text is a fixed phrase, fit to store: never a URL, a token or a response."""


def variable(name: str, setting: str) -> str:
    """The value of the environment variable that a notifier's `setting` names."""
    if value := os.environ.get(name, "").strip():
        return value
    raise TransportError(f"{setting}_unset")
