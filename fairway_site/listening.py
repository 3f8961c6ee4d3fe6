"""The dashboard's socket."""

import errno
import ipaddress
import os
import re
import secrets
import socket
from typing import NamedTuple

from django.conf import settings

from fairway_site.socket_owners import can_tell_owners
from tasks.core.errors import Refusal

# How long the kernel keeps a connection whose other end takes no data.
UNREAD_MILLISECONDS = 60_000


class Listening(NamedTuple):
    listener: socket.socket
    address: str  # as it was asked for
    name: str  # the host, as a browser names it
    made_token: str  # empty if the user set one, or if none is needed

    @classmethod
    def at(cls, listen: str, descriptor: int | None = None) -> "Listening":
        """`descriptor` is a socket that listens there already."""
        host, port = _host_and_port(listen)
        name = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        listener = _listen(host, port) if descriptor is None else socket.socket(fileno=descriptor)
        return cls(listener, listen, name, _make_token_if_needed())

    @classmethod
    def preferably_at(cls, listen: str) -> "Listening":
        """Listen there or, if that port is taken, on a free one."""
        try:
            return cls.at(listen)
        except Refusal as refusal:
            if refusal.code != "port_in_use":
                raise
            return cls.at("127.0.0.1:0")

    @property
    def url(self) -> str:
        """Return the URL that lets its reader in, which only the user may see."""
        return self.public_url + (self.made_token and f"?token={self.made_token}")

    @property
    def public_url(self) -> str:
        return f"http://{self.name}:{self.listener.getsockname()[1]}/"


def dashboard_token() -> str:
    return os.environ.get(settings.DASHBOARD_TOKEN_VARIABLE, "").strip()


def _make_token_if_needed() -> str:
    if dashboard_token() or can_tell_owners():
        return ""
    # In the environment, it reaches each dashboard that `up` starts, and no other user sees it.
    token = os.environ[settings.DASHBOARD_TOKEN_VARIABLE] = secrets.token_hex(24)
    return token


def _host_and_port(listen: str) -> tuple[str, int]:
    found = re.fullmatch(r"(?:(?:\[([^]]+)\]|([^:/]*)):)?([0-9]{1,5})", listen.strip())
    if not found or int(found[3]) > 65535:
        raise Refusal(
            "invalid_address",
            f"{listen[:80]!r} is not an address to listen on, such as 127.0.0.1:7878.",
        )
    return found[1] or found[2] or "127.0.0.1", int(found[3])


def _listen(host: str, port: int) -> socket.socket:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda entry: entry[0])  # IPv4 first
        _require_token_beyond_loopback(str(address[0]))
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            message = f"Port {port} on {host} is in use, perhaps by another dashboard."
            message += " `--listen 127.0.0.1:0` takes a free one."
            raise Refusal("port_in_use", message) from None
        raise Refusal("invalid_address", f"Cannot listen on {host}:{port}: {error}.") from None
    # asyncio sets this only on sockets that it made. Without it, a response can wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, UNREAD_MILLISECONDS)
    return listener


def _require_token_beyond_loopback(address: str) -> None:
    variable = settings.DASHBOARD_TOKEN_VARIABLE
    if not ipaddress.ip_address(address).is_loopback and not dashboard_token():
        raise Refusal(
            "token_required",
            f"Other machines can reach {address}, so the dashboard needs {variable} to be set.",
            f"export {variable}=$(openssl rand -hex 24)",
        )
