"""The process that `up` becomes. It starts each part again when that dies, or the code changes.

It opens no store and loads no library, so it is small, and an upgrade cannot make it wrong.
"""

import json
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

from cli.warm.code import InstalledCode
from fairway_site.warm.protocol import ROOT
from tasks.core.child import GRACE_SECONDS, Tethered, outliving_interrupts

LOOK_SECONDS = 0.5
LOOKS_AT_THE_CODE = 4  # One look in this many.
LONGEST_PAUSE_SECONDS = 30


def python_running(module: str, *args: str) -> list[str]:
    """Return a command that runs a module of this installation, whatever PYTHONPATH has."""
    start = f"import sys; sys.path.insert(0, {ROOT!r}); from {module} import main; main()"
    return [sys.executable, "-P", "-c", start, *args]


class Part:
    def __init__(self, name: str, settings: str, passed: list[int]) -> None:
        self.name, self._passed = name, passed
        self._command = python_running("cli.up.parts", name, settings)
        self._process: Tethered | None = None
        self._pause, self._started, self._due = LOOK_SECONDS, 0.0, 0.0

    def keep_running(self) -> None:
        now = time.monotonic()
        if self._process and self._process.has_ended():
            print(f"warning: The {self.name} stopped, and is started again.", file=sys.stderr)
            # One that dies at once is tried less and less often.
            is_quick = now - self._started < self._pause + GRACE_SECONDS
            self._pause = min(2 * self._pause, LONGEST_PAUSE_SECONDS) if is_quick else LOOK_SECONDS
            self.stop()
            self._due = now + self._pause - LOOK_SECONDS
        if not self._process and now >= self._due:
            self._process = Tethered(self._command, passed=self._passed, own_group=True)
            self._started = now

    def stop(self) -> None:
        if self._process:
            self._process.stop()
        self._process = None


def main() -> None:
    settings, listener, *names = sys.argv[1:]
    parts = [Part(name, settings, [int(listener)] if name == "dashboard" else []) for name in names]
    code, looks = InstalledCode(), 0
    folders, gone = {folder: _inode(folder) for folder in json.loads(settings)["folders"]}, None
    with outliving_interrupts(even_if_ignored=(signal.SIGINT, signal.SIGTERM)) as endings:
        while not endings and not (gone := _first_gone(folders)):
            if (looks := looks + 1) % LOOKS_AT_THE_CODE == 0 and code.has_changed():
                print(
                    "Fairway has changed on disk, so every part is started again.", file=sys.stderr
                )
                for part in parts:
                    part.stop()
                code = InstalledCode()
            for part in parts:
                part.keep_running()
            time.sleep(LOOK_SECONDS)
        for part in parts:
            part.stop()
    if gone:
        sys.exit(
            f"error: {gone} has been moved or deleted, so Fairway has stopped. "
            "Run `fairway up` where the repository is now."
        )


def _first_gone(folders: dict[str, int | None]) -> str | None:
    """Return a folder that is gone or replaced. A part may have made a new one of that name."""
    return next((name for name, inode in folders.items() if _inode(name) != inode), None)


def _inode(folder: str) -> int | None:
    with suppress(OSError):
        return Path(folder).stat().st_ino
    return None
