"""Naming an agent's process, so that a later command can tell whether it has died.

psutil is slow to import, and most commands need none of this.
"""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from tasks.core.errors import Refusal
from tasks.core.keeper import signal_descendants

_KILL_SECONDS = 5
_START_TOLERANCE_SECONDS = 2
_caller: int | None = None


def stand_in_for(pid: int) -> None:
    """Record that this process runs a command for another, whose ancestors are what count."""
    global _caller
    _caller = pid


def declared_process() -> str:
    """Return the name of the process in `FAIRWAY_PID`, or "" if that cannot be seen from here."""
    pid = os.environ.get("FAIRWAY_PID", "")
    if pid and not (pid.isdecimal() and len(pid) < 10):
        raise Refusal("invalid_pid", f"FAIRWAY_PID is {pid[:40]!r}, which is not a process's id.")
    return process_name(int(pid)) if pid else ""


def ancestor_called(program: str) -> str:
    """Return the name of the nearest process above the command's that runs this program."""
    import psutil

    with suppress(psutil.Error):
        for process in psutil.Process(_caller).parents():
            if process.name() == program:
                return process_name(process.pid)
    return ""


def may_descend_from(name: str) -> bool:
    """Return whether that process started the command, or a sandbox hides whether it did."""
    pid, _then, place = name.split(" ", 2)
    if place != _place():
        return place.partition(" ")[0] == os.uname().nodename
    import psutil

    with suppress(psutil.Error):
        return int(pid) in (process.pid for process in psutil.Process(_caller).parents())
    return True


def kill_all_with(variable: str, value: str) -> None:
    """Kill each process that was started with this variable, and all that descends from it."""
    import psutil

    def has_it(process: psutil.Process) -> bool:
        with suppress(psutil.Error, OSError):
            return process.environ().get(variable) == value and process.pid != os.getpid()
        return False

    deadline = time.monotonic() + _KILL_SECONDS
    while (found := [*filter(has_it, psutil.process_iter())]) and time.monotonic() < deadline:
        for process in found:
            with suppress(psutil.Error):
                signal_descendants(process.pid, signal.SIGKILL)
                process.kill()


def process_name(pid: int) -> str:
    """Return a process's id, when it started and where, or "" if there is no such process."""
    started = _started(pid)
    return "" if started is None else f"{pid} {started:.0f} {_place()}"


def has_died(name: str) -> bool:
    """Return whether the process is certainly dead. Another machine or sandbox cannot tell."""
    pid, then, place = name.split(" ", 2)
    if place != _place():
        return False
    import psutil

    if not psutil.pid_exists(int(pid)):
        return True
    with suppress(psutil.Error):  # Another user's process may be hidden.
        if psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE:
            return True
    started = _started(int(pid))  # Its id may have passed to another process.
    return started is not None and abs(started - float(then)) > _START_TOLERANCE_SECONDS


def _started(pid: int) -> float | None:
    import psutil

    with suppress(psutil.Error):
        # Linux counts from the boot, whose time moves whenever the clock is set.
        return psutil.Process(pid).create_time() - (psutil.boot_time() if psutil.LINUX else 0)
    return None


def _place() -> str:
    """Return what processes must share to know each other by the same ids."""
    namespace = Path("/proc/self/ns/pid")
    return f"{os.uname().nodename} {namespace.readlink() if namespace.is_symlink() else ''}".strip()
