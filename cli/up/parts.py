"""The entry of each process that `up` runs."""

import fcntl
import json
import os
import select
import signal
import sys
from datetime import timedelta
from typing import Any

from cli.warm.code import InstalledCode
from fairway_site.launch import configure, use_utf8


def main() -> None:
    name, settings = sys.argv[1], json.loads(sys.argv[2])
    _end_when_the_input_closes()
    code = InstalledCode()  # before any of it is loaded
    use_utf8()
    if name == "warm server":
        os.chdir("/")
    configure()

    from django.apps import apps
    from django.conf import settings as django_settings

    apps.populate(django_settings.INSTALLED_APPS)
    if name == "warm server":
        from cli.warm.server import serve

        serve(code)
    elif name == "queue test":
        from cli.main import run

        sys.exit(run(["queue", "test"]))
    else:
        _in_the_workspace(name, settings)


def _end_when_the_input_closes() -> None:
    """Have the kernel send SIGTERM, in place of SIGIO, when standard input closes."""
    if hasattr(fcntl, "F_SETSIG"):
        fcntl.fcntl(0, fcntl.F_SETSIG, signal.SIGTERM)
    else:  # Only Linux has that.
        signal.signal(signal.SIGIO, lambda _number, _frame: signal.raise_signal(signal.SIGTERM))
    fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)
    if select.select([0], [], [], 0)[0]:
        sys.exit()


def _in_the_workspace(name: str, settings: dict[str, Any]) -> None:
    from cli.main import explained
    from tasks.store.connection import connect
    from tasks.store.opening import reopen
    from tasks.workspace.current import find_workspace

    def work() -> int:
        connect(find_workspace())
        reopen()
        if name == "dashboard":
            from fairway_site.listening import Listening
            from fairway_site.server import DashboardServer

            listening = Listening.at(settings["listen"], settings["listener"])
            DashboardServer(listening).serve_until_interrupted()
        else:
            from cli.up.rounds import make_rounds

            make_rounds(timedelta(seconds=settings["every"]))
        return 0

    sys.exit(explained(work, as_json=False))
