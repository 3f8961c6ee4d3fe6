"""A dashboard in a process of its own, for a command that forks and so can have no threads."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from cli.up.supervisor import python_running
from fairway_site.listening import Listening
from tasks.core.child import Tethered
from tasks.core.errors import Refusal
from tasks.workspace.current import current_config


@contextmanager
def serving_dashboard(listen: str | None) -> Iterator[str]:
    """Serve the dashboard, and yield its URL. If the config's port is taken, it uses a free one."""
    address = listen or current_config().dashboard.listen
    try:
        listening = Listening.at(address)
    except Refusal as refusal:
        if listen or refusal.code != "port_in_use":
            raise
        listening = Listening.at(address := "127.0.0.1:0")
    with listening.listener as listener:
        settings = json.dumps({"listen": address, "listener": listener.fileno()})
        command = python_running("cli.up.parts", "dashboard", settings)
        process, url = Tethered(command, passed=[listener.fileno()], own_group=True), listening.url
    try:
        yield url
    finally:
        process.stop()
