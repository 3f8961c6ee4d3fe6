"""The tmux pane that an agent's session runs in."""

import os
from typing import NamedTuple


class Pane(NamedTuple):
    id: str  # such as %3, which the next server will use again
    server: str  # the machine, the server's process and its socket

    @property
    def is_on_this_machine(self) -> bool:
        return self._parts[0] == os.uname().nodename

    @property
    def server_pid(self) -> str:
        return self._parts[1]

    @property
    def socket(self) -> str:
        return self._parts[2]

    @property
    def _parts(self) -> list[str]:
        return self.server.split(" ", 2)


def current_pane() -> Pane | None:
    """tmux tells what it runs where that is: `$TMUX` is the socket, the pid and a number."""
    pane, server = os.environ.get("TMUX_PANE", ""), os.environ.get("TMUX", "").rsplit(",", 2)
    if not pane or len(server) != 3:
        return None
    return Pane(pane, f"{os.uname().nodename} {server[1]} {server[0]}")
