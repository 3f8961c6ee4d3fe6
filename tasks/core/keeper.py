"""The parent of one command, which ends all that the command started when Fairway says so, or dies.

`child.py` runs this file as a program. Each check waits for it to start, so it imports little.
"""

import _signal as signal  # type: ignore[import-not-found]  # `signal` would load `enum`.
import marshal
import os
import sys
import time
from select import select

# The time from SIGTERM to SIGKILL, in which git removes its locks and a script runs its trap.
GRACE_SECONDS = 2
# An order is one byte: this, or a signal for the command.
LEAVE = 0
_PR_SET_CHILD_SUBREAPER = 36


class _Command:
    def __init__(self, pid: int, reports: int) -> None:
        self.pid, self._reports, self.is_running = pid, reports, True

    def reap(self) -> bool:
        """Collect the children that have ended, and return whether any is left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if self.is_running and ended[0] == self.pid:
                    self.is_running = False
                    _report(self._reports, os.waitstatus_to_exitcode(ended[1]))
        except ChildProcessError:
            return False
        return True


def main(orders: int, reports: int, *held: int) -> None:
    """Report the command's process id, or a negated errno. Then report its exit code.

    The descriptors in `held` stay open until all that the command started has ended. A command
    that has any must not run without them, so it is killed if this process is.
    """
    try:
        argv, environment, attached, library = marshal.load(os.fdopen(os.dup(orders), "rb"))
    except EOFError:
        return
    sys.path += library
    adopts = _adopt_orphans()
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    tripwire = _new_tripwire() if held and not attached and sys.platform == "linux" else 0
    try:
        command = _Command(_spawn(argv, environment, attached, (orders, reports, *held)), reports)
    except OSError as error:
        _report(reports, -(error.errno or 1))
        return
    if tripwire:
        _arm(tripwire, command.pid)
    if attached:
        os.setsid()  # What kills Fairway's process group must not kill this process.
    _report(reports, command.pid)

    while command.is_running or attached:
        if woken in select([orders, woken], [], [])[0]:
            os.read(woken, 4096)
            command.reap()
        elif not (order := os.read(orders, 1)):
            break
        elif order[0] == LEAVE:
            return
        elif command.is_running:
            _signal(command.pid, order[0])
    _end_all(command, with_group=not (attached or adopts))


def _spawn(
    argv: list[bytes], environment: dict[bytes, bytes], attached: bool, own: tuple[int, ...]
) -> int:
    for descriptor in own:
        os.set_inheritable(descriptor, False)
    reset = (signal.SIGPIPE, signal.SIGXFSZ)  # Python ignores these.
    if attached:
        return os.posix_spawnp(argv[0], argv, environment, setsigmask=(), setsigdef=reset)
    return os.posix_spawnp(argv[0], argv, environment, setsigmask=(), setsigdef=reset, setpgroup=0)


def _new_tripwire() -> int:
    """Return the end of a pipe for the command to inherit. The other ends with this process."""
    inherited, _ours = os.pipe()
    os.set_inheritable(inherited, True)
    return inherited


def _arm(tripwire: int, group: int) -> None:
    """Have Linux kill the process group when the pipe's other end closes."""
    import fcntl

    try:
        fcntl.fcntl(tripwire, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(tripwire, fcntl.F_SETOWN, -group)
        fcntl.fcntl(tripwire, fcntl.F_SETFL, os.O_ASYNC)
    except OSError:  # A sandbox may not allow it.
        return


def _adopt_orphans() -> bool:
    """Become the parent of each descendant whose own parent ends. Only Linux can do that."""
    if sys.platform != "linux" or not _can_list_processes():
        return False
    try:
        import ctypes
    except ImportError:
        return False
    return not ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0)


def _can_list_processes() -> bool:
    """Return whether /proc has this process's ids. A sandbox may show its host's /proc."""
    try:
        return sys.platform != "linux" or os.readlink("/proc/self") == str(os.getpid())  # noqa: PTH115
    except OSError:
        return False


def _end_all(command: _Command, *, with_group: bool) -> None:
    def send(number: int) -> None:
        if not (command.reap() and signal_descendants(os.getpid(), number)) and command.is_running:
            _signal(command.pid, number)
        if with_group:
            _signal(-command.pid, number)

    def any_left() -> bool:
        return command.reap() or (with_group and _signal(-command.pid, 0))

    send(signal.SIGTERM)
    kill_at = time.monotonic() + GRACE_SECONDS
    # Give up on a process that cannot be killed, such as one that sudo started.
    while any_left() and time.monotonic() < kill_at + GRACE_SECONDS:
        if time.monotonic() > kill_at:
            send(signal.SIGKILL)
        time.sleep(0.005)


def signal_descendants(pid: int, number: int) -> bool:
    """Signal all that descends from `pid`, and return whether those processes could be listed."""
    from contextlib import suppress

    import psutil  # It checks that an id has not passed to another process, before it signals.

    if not _can_list_processes():
        return False
    with suppress(psutil.Error, OSError):
        for process in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                process.send_signal(number)
        return True
    return False


def _signal(pid: int, number: int) -> bool:
    try:
        os.kill(pid, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def _report(reports: int, number: int) -> None:
    try:
        os.write(reports, number.to_bytes(4, signed=True))
    except BrokenPipeError:  # Fairway has died.
        return


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
    os._exit(0)  # Python's own shutdown would only add to the wait.
