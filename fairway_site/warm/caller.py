"""Handing a command to the warm server. `socket` and `signal` are too slow to import here."""

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import os
import sys

from fairway_site.warm.protocol import LONGEST_REQUEST, address, installation, peer_of

PATIENCE_SECONDS = 0.25
_PASSED_ON = (_signal.SIGINT, _signal.SIGTERM, _signal.SIGHUP, _signal.SIGQUIT)


def hand_over(args: list[str]) -> int | None:
    """The exit status, or None if the command has not been run."""
    if not (name := address()) or sys.stdin is None:
        return None
    try:
        connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
    except OSError:  # Claude Code's sandbox allows no such socket.
        return None
    # The worker may start before this process runs again, so signals wait until they can reach it.
    mask = _signal.pthread_sigmask(_signal.SIG_BLOCK, _PASSED_ON)
    try:
        worker = _offer(connection, name, args)
        return None if worker is None else _status_of(connection, worker, mask)
    finally:
        connection.close()
        _signal.pthread_sigmask(_signal.SIG_SETMASK, mask)


def _offer(connection: _socket.socket, name: bytes, args: list[str]) -> int | None:
    """The id of the process that has taken it."""
    opened = []
    try:
        connection.settimeout(PATIENCE_SECONDS)
        connection.connect(name)
        # Landlock shows in no status, but keeps a process from opening this.
        opened.append(os.open(f"/proc/{peer_of(connection)}/environ", os.O_RDONLY))
        opened.append(os.open(".", os.O_PATH))
        os.umask(umask := os.umask(0))
        request = marshal.dumps((installation(), args, dict(os.environb), umask))
        if len(request) > LONGEST_REQUEST:
            return None
        connection.send(request)
        if not (worker := connection.recv(32)):
            return None
        numbers = b"".join(number.to_bytes(4, sys.byteorder) for number in (*opened, 0, 1, 2))
        connection.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, numbers)])
        return int(worker)
    except OSError:
        return None
    finally:
        for descriptor in opened:
            os.close(descriptor)


def _status_of(connection: _socket.socket, worker: int, mask: set[int]) -> int:
    received = []

    def pass_on(number: int, _frame: object) -> None:
        received.append(number)
        os.kill(worker, number)

    for number in _PASSED_ON:
        if _signal.getsignal(number) != _signal.SIG_IGN:
            _signal.signal(number, pass_on)
    _signal.pthread_sigmask(_signal.SIG_SETMASK, mask)
    connection.settimeout(None)
    try:
        if status := connection.recv(32):
            return int(status)
    except OSError:
        pass
    if received:
        _signal.signal(received[-1], _signal.SIG_DFL)
        os.kill(os.getpid(), received[-1])
    os.write(2, b"error: The warm server died during this command. See whether it took effect.\n")
    return 1
