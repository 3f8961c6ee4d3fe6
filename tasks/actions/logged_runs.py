"""Running a check, a set-up or a tear-down, with its time limit and its log."""

import signal
from collections import deque
from contextlib import AbstractContextManager, suppress
from contextvars import ContextVar
from datetime import timedelta
from pathlib import Path
from typing import BinaryIO, NamedTuple

from tasks.core import times
from tasks.core.child import Child, outliving_interrupts
from tasks.core.context import setting
from tasks.core.git_process import without_hook_variables
from tasks.core.modes import PRIVATE, create_file, keep_private
from tasks.core.privacy import mask
from tasks.core.text import MIB
from tasks.store.keeping import LOGS
from tasks.workspace.actors import without_conversation
from tasks.workspace.current import current_workspace

LOGS_KEPT = timedelta(days=14)
TAIL_LINES = 40
LINE_LENGTH = 500
# A log has this much of the start of the output, and as much of its end.
LOG_BYTES = 4 * MIB

_wrapper = ContextVar("wrapper", default="")


class Ending(NamedTuple):
    status: int  # as a shell reports it
    timed_out: bool
    interrupted: bool
    tail: str


def run_logged(
    command: str,
    folder: Path,
    log_path: Path,
    timeout: timedelta,
    variables: dict[str, str] | None = None,
) -> Ending:
    """Run a shell command. Nothing that it starts outlives it, such as a server for its tests."""
    environment = without_conversation(without_hook_variables()) | (variables or {})
    with log_path.open("wb", buffering=0) as file, outliving_interrupts() as interrupts:
        log = Log(file)
        with Child(_in_a_shell(command), cwd=folder, env=environment, stdout=log.add) as child:
            ended = child.wait(timeout.total_seconds(), unless=lambda: interrupts)
        # One that is stopped may tidy up and exit with 0, which is no pass.
        status = child.status if ended else 128 + signal.SIGKILL
        return Ending(status, not (ended or interrupts), bool(interrupts), log.finish())


def running_under(wrapper: str) -> AbstractContextManager[None]:
    """Put a command, such as a sandbox's, before each that the block runs."""
    return setting(_wrapper, wrapper.strip())


def _in_a_shell(command: str) -> list[str]:
    if wrapper := _wrapper.get():
        return ["/bin/sh", "-c", f'{wrapper} /bin/sh -c "$1"', "sh", command]
    return ["/bin/sh", "-c", command]


def logs_folder() -> Path:
    return current_workspace().safe_folder / LOGS


def new_log(name: str) -> Path:
    """Create a private log, and delete the logs that are two weeks old."""
    folder, now = logs_folder(), times.now()
    keep_private(folder)
    for old in folder.glob("*.log"):
        with suppress(OSError):
            if old.stat().st_mtime < (now - LOGS_KEPT).timestamp():
                old.unlink()
    create_file(log := folder / f"{name}-{now:%Y%m%dT%H%M%S.%f}.log", PRIVATE)
    return log


class Log:
    """Writes the start and the end of a command's output to a file."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._size = 0
        self._end: deque[bytes] = deque()  # the latest output, also what is already in the file
        self._end_size = 0

    def add(self, data: bytes) -> None:
        with suppress(OSError):  # A full disk costs the log, and not the result.
            self._file.write(data[: max(0, LOG_BYTES - self._size)])
        self._size += len(data)
        self._end.append(data)
        self._end_size += len(data)
        while self._end_size - len(self._end[0]) >= LOG_BYTES:
            self._end_size -= len(self._end.popleft())

    def finish(self) -> str:
        """Write the end of the output, and return its last lines."""
        end = b"".join(self._end)[-LOG_BYTES:]
        if (unwritten := self._size - LOG_BYTES) > 0:
            gap = f"\n[{unwritten - len(end):,} bytes are left out here.]\n"
            with suppress(OSError):
                self._file.write(gap.encode() + end if unwritten > len(end) else end[-unwritten:])
        lines = mask(end[-MIB // 8 :].decode(errors="replace")).splitlines()[-TAIL_LINES:]
        return "\n".join(line[:LINE_LENGTH] for line in lines)
