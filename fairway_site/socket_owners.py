"""Which user is at the other end of a connection on this machine.

Linux lists each socket with its owner. psutil leaves that column out, and can name only a process
that it may inspect, which root's and a sandboxed browser's are not.
"""

import os
import socket
import struct
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path

Address = tuple[str, int]

TABLES = Path("/proc/net")
_ESTABLISHED = "01"
# In a user namespace, every user from outside it is listed as this one.
_NOBODY = 65534


def owner_of(client: Address, server: Address) -> int | None:
    """Return the id of the user who made the client's socket, or None if it is not open here."""
    # A table is read in pieces, so a row can be missed while other sockets close.
    for _attempt in range(3):
        for table, ends in _listings(client, server):
            with suppress(OSError), (TABLES / table).open() as rows:
                if row := next((row for row in rows if f": {ends} {_ESTABLISHED} " in row), ""):
                    user, _timeout, inode = row.split()[7:10]
                    # A socket that no process holds is listed as root's, with no inode.
                    return int(user) if int(inode) else None
    return None


def can_tell_owners() -> bool:
    """Return whether this system names the right owner for a connection of our own."""
    with (
        suppress(OSError),
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()) as client,
    ):
        return owner_of(client.getsockname(), server.getsockname()) == os.geteuid() != _NOBODY
    return False


def _listings(client: Address, server: Address) -> Iterator[tuple[str, str]]:
    """Yield each table that may list the client's socket, and how it would spell the two ends."""
    ends = [(_as_ipv6(host), port) for host, port in (client, server)]
    if all(host.ipv4_mapped for host, _port in ends):
        yield "tcp", " ".join(_spelled(host.packed[-4:], port) for host, port in ends)
    yield "tcp6", " ".join(_spelled(host.packed, port) for host, port in ends)


def _as_ipv6(host: str) -> IPv6Address:
    address = ip_address(host)
    return IPv6Address(f"::ffff:{address}") if isinstance(address, IPv4Address) else address


def _spelled(packed: bytes, port: int) -> str:
    return "".join(f"{word:08X}" for (word,) in struct.iter_unpack("=I", packed)) + f":{port:04X}"
