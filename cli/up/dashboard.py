"""A dashboard in a process of its own, for a command that forks and so can have no threads."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from cli.up.supervisor import python_running
from fairway_site.listening import Listening
from tasks.core.child import Tethered
from tasks.workspace.current import current_config


@contextmanager
def serving_dashboard(listen: str | None) -> Iterator[str]:
    """Serve the dashboard, and yield its URL. If the config's port is taken, it uses a free one."""
    usual = current_config().dashboard.listen
    listening = Listening.at(listen) if listen else Listening.preferably_at(usual)
    with listening.listener as listener:
        settings = json.dumps({"listen": listening.address, "listener": listener.fileno()})
        command = python_running("cli.up.parts", "dashboard", settings)
        process, url = Tethered(command, passed=[listener.fileno()], own_group=True), listening.url
    try:
        yield url
    finally:
        process.stop()
