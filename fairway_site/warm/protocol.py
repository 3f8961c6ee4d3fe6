"""Where the warm server listens, whom it serves, and the steps of a call.

1. The caller sends its arguments, environment and umask.
2. The server answers with the id of the process that would run them, or hangs up.
3. The caller sends its folder and its streams. Only this hands the call over.
4. The server answers with the exit status.
"""

import _socket
import os
import sys
from zlib import crc32

ROOT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
VARIABLE = "FAIRWAY_WARM"
LONGEST_REQUEST = 128 * 1024

_NAMESPACES = ("cgroup", "ipc", "mnt", "net", "pid", "user", "uts")
_STATUS = (b"Uid", b"Gid", b"Groups", b"Cap", b"NoNewPrivs", b"Seccomp")


def address() -> bytes | None:
    """An abstract socket, which needs no file and ends with its process. None if it is off."""
    name = os.environ.get(VARIABLE, "")
    if name == "0" or sys.platform != "linux":
        return None
    return b"\0fairway-%d-%x" % (os.getuid(), crc32(os.fsencode(f"{ROOT} {sys.prefix} {name}")))


def installation() -> str:
    """What decides which code runs and how, and cannot be changed after a process has started."""
    flags = sys.flags.optimize, sys.flags.utf8_mode
    return repr((ROOT, sys.prefix, sys.version, sys.getfilesystemencoding(), flags))


def peer_of(connection: _socket.socket) -> int:
    """The id of the other process. Raises OSError unless it is confined as this one is."""
    credentials = connection.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)
    pid, user, _group = memoryview(credentials).cast("I")
    if user != os.geteuid() or _confinement(f"/proc/{pid}") != _confinement("/proc/self"):
        raise PermissionError
    return pid


def _confinement(process: str) -> list[object]:
    root = os.stat(f"{process}/root")
    with open(f"{process}/status", "rb") as status:
        found: list[object] = [line for line in status if line.startswith(_STATUS)]
    try:
        with open(f"{process}/attr/current", "rb") as label:
            found.append(label.read())
    except OSError as error:  # There is no SELinux or AppArmor.
        found.append(error.errno)
    namespaces = [os.readlink(f"{process}/ns/{name}") for name in _NAMESPACES]
    return [*found, *namespaces, root.st_dev, root.st_ino]
