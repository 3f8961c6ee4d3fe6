"""Pasting a prompt into a tmux pane, and submitting it once it is seen waiting there."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING

from notifications.delivery.transports import BUSY, TransportError
from tasks.core.child import ask
from tasks.core.context import setting
from tasks.core.files import locked
from tasks.core.text import printable
from tasks.workspace.actors import Pane

if TYPE_CHECKING:
    from notifications.delivery.transports.screen import Screen

TIMEOUT_SECONDS = 5
# Agents' interfaces take an Enter that comes with a paste for a part of it.
SETTLE_SECONDS = 0.2
# How long a pane has to become idle, and then to show the paste.
IDLE_SECONDS = 0.5
ECHO_SECONDS = 3.0

SHELLS = frozenset(
    {"sh", "ash", "bash", "rbash", "dash", "zsh", "fish", "ksh", "ksh93", "mksh", "oksh", "csh"}
    | {"tcsh", "nu", "pwsh", "elvish", "xonsh", "yash", "osh", "busybox"}
)
# These can pass keys on to a terminal of their own, whose program tmux does not see.
_RELAYS = frozenset({"su", "sudo", "runuser", "doas", "script", "login"})


# The server to talk to, if it is not the default one.
_socket: ContextVar[str] = ContextVar("socket", default="")


def deliver(
    target: str, text: str, recorded: Pane | None = None, *, spared: Sequence[Pane] = ()
) -> None:
    """Type `text` into the pane `target`, and submit it.

    `recorded` is given if the target is a session's pane, which only its own server has. Nothing is
    typed into a pane that is `spared`, whatever its screen shows.
    """
    with setting(_socket, recorded.socket if recorded else ""):
        # After a restart, the same socket and the same id would lead to somebody else's pane.
        if recorded and _tmux("display-message", "-p", "#{pid}").strip() != recorded.server_pid:
            raise TransportError("pane_not_found")
        _deliver(target, printable(text), spared)


def shows_folder(pane: Pane, folder: Path) -> bool:
    """Return whether the program in the pane runs in this folder, or below it."""
    asked = ("-S", pane.socket, "display-message", "-p", "-t", pane.id, "#{pane_current_path}")
    try:
        return Path(_run("tmux", "-u", *asked).rstrip("\n")).is_relative_to(folder)
    except TransportError:
        return False


def _deliver(target: str, text: str, spared: Sequence[Pane]) -> None:
    pane = find_pane(target)
    server = _tmux("display-message", "-p", "-t", pane, "#{pid} #{socket_path}").rstrip("\n")
    pid, socket = server.split(" ", 1)
    if any((other.id, other.server_pid) == (pane, pid) for other in spared):
        raise TransportError(BUSY)
    # Two ticks that both saw an empty input would both paste into it.
    with locked(Path(socket).parent) if Path(socket).exists() else nullcontext():
        empty = _wait_for_screen(
            pane, IDLE_SECONDS, lambda screen: screen.mark is not None or screen.holds(text)
        )
        if not empty.holds(text):
            _paste(pane, text, "-p")
            time.sleep(SETTLE_SECONDS)
        find_pane(pane)
        _wait_for_screen(
            pane, ECHO_SECONDS, lambda screen: screen.holds(text) or screen.took(text, empty)
        )
        # Not send-keys, which would press it in every pane of a synchronized window.
        _paste(pane, "\r")


def find_pane(target: str) -> str:
    """Return the id of the pane. Raise TransportError if no prompt may be pasted there."""
    target = _exact(target)
    # display-message falls back to some other pane when it cannot find one. send-keys does not.
    state = "#{pane_id} #{pane_dead}#{pane_input_off} #{pane_pid} #{pane_current_command}"
    found = _tmux("send-keys", "-t", target, ";", "display-message", "-p", "-t", target, state)
    pane, closed, pid, program = found.rstrip("\n").split(" ", 3)
    if closed != "00":
        raise TransportError("pane_closed")
    if _name(program) in SHELLS or (_name(program) in _RELAYS and _relays_to_a_shell(pid)):
        raise TransportError("pane_runs_shell")  # It would run the prompt as commands.
    return pane


def _exact(target: str) -> str:
    """Return the target with `=` before its names, or tmux would take `agents` for `agents-old`."""
    if target[0] in "@%":
        return target
    session, _, window = target.partition(":")
    session = session if session[:1] in "=$" else f"={session}"
    is_name = window and window[0] not in "=@%.{!^$+-"
    return f"{session}:={window}" if is_name else f"{session}:{window}"


def _relays_to_a_shell(pid: str) -> bool:
    """Return whether a shell reads the keys. A shell that the agent started does not count."""
    listed = _run("ps", "-A", "-o", "ppid=", "-o", "pid=", "-o", "tpgid=", "-o", "comm=")
    children = defaultdict(list)
    for line in listed.splitlines():
        parent, *columns = line.split(maxsplit=3)
        children[parent].append(columns)
    pending = children[pid]
    for child, foreground, program in pending:
        if _name(program) in SHELLS and child == foreground:
            return True
        if _name(program) in SHELLS | _RELAYS:
            pending += children[child]
    return False


def _name(program: str) -> str:
    return Path(program).name.lstrip("-")


def _wait_for_screen(pane: str, seconds: float, holds: "Callable[[Screen], bool]") -> "Screen":
    """Return the pane's screen, as soon as a condition holds for it."""
    from notifications.delivery.transports.screen import read_screen  # rich is slow to import.

    deadline = time.monotonic() + seconds
    cursor = ("display-message", "-p", "-t", pane, "#{cursor_x} #{cursor_y} #{cursor_flag}")
    while True:
        place, _, lines = _tmux(*cursor, ";", "capture-pane", "-epN", "-t", pane).partition("\n")
        column, row, shown = map(int, place.split())
        if holds(screen := read_screen(lines, column, row, cursor_shown=bool(shown))):
            return screen
        if time.monotonic() > deadline:
            raise TransportError(BUSY)
        time.sleep(0.05)


def _paste(pane: str, text: str, *options: str) -> None:
    buffer = f"fairway-{os.urandom(4).hex()}"
    _tmux(
        *("load-buffer", "-b", buffer, "-", ";"),
        *("copy-mode", "-q", "-t", pane, ";"),  # which would keep a paste from its brackets
        *("paste-buffer", "-d", *options, "-b", buffer, "-t", pane),
        text=text,
    )


def _tmux(*args: str, text: str = "") -> str:
    # Without -u, tmux prints `_` for what is not ASCII unless the locale is UTF-8.
    server = ["-S", _socket.get()] if _socket.get() else []
    return _run("tmux", "-u", *server, *args, text=text)


def _run(*argv: str, text: str = "") -> str:
    try:
        done = ask(argv, os.environ, text.encode(), TIMEOUT_SECONDS)
    except FileNotFoundError:
        raise TransportError(f"{argv[0]}_missing") from None
    except TimeoutError:
        raise TransportError("timeout") from None
    if done.returncode:
        raise TransportError("pane_not_found")
    return done.stdout.decode(errors="replace")
