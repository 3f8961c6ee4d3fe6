"""The process entry of the `fairway` script and of `manage.py fairway`.

A warm call ends here, so this imports nothing that Python has not loaded already.
"""

import atexit
import gc
import io
import os
import sys

from fairway_site.warm.caller import hand_over
from fairway_site.warm.protocol import ROOT


def main(args: list[str] | None = None) -> None:
    """It does not return."""
    # Importing Django makes many objects and no garbage. The command turns collection back on.
    gc.disable()
    args = sys.argv[1:] if args is None else args
    use_utf8()
    if (status := hand_over(args)) is not None:
        os._exit(status)
    # Registered before any other handler, so that it runs after them all.
    atexit.register(lambda: _end_at_once(status))
    configure()

    from cli.main import run

    sys.exit(status := run(args))


def _end_at_once(status: int | None) -> None:
    """End the process without freeing each module, which adds a thirtieth to a short command."""
    if status is None:  # The command did not return.
        return
    from django.db import connections

    connections.close_all()
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    except (OSError, ValueError):
        return  # Python's own shutdown deals with output that is closed.
    os._exit(status)


def use_utf8() -> None:
    """JSON is UTF-8, and so is all other output, whatever the locale says."""
    for stream in (sys.stdout, sys.stderr):
        if not isinstance(stream, io.TextIOWrapper):
            sys.exit("error: Standard output and standard error must be open.")
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def configure() -> None:
    # A PYTHONPATH that names the user's project must not shadow our `tasks` or `cli`.
    sys.path.insert(0, ROOT)

    from fairway_site.late_imports import put_off_imports

    put_off_imports()

    from django.conf import settings

    from fairway_site import settings as values

    # Not through DJANGO_SETTINGS_MODULE, which belongs to the project that the agent works on.
    settings.configure(**{name: value for name, value in vars(values).items() if name.isupper()})


if __name__ == "__main__":
    main()
