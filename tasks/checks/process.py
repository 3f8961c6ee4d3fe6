"""Running one check: its process group, its time limit and its log."""

import os
import signal
import subprocess
import time
from collections import deque
from contextlib import ExitStack, suppress
from datetime import timedelta
from pathlib import Path
from select import select
from threading import current_thread, main_thread
from typing import BinaryIO, NamedTuple

from tasks import times
from tasks.child import INTERRUPTS
from tasks.conversations import without_conversation
from tasks.git import without_hook_variables
from tasks.privacy import mask
from tasks.text import MIB
from tasks.workspace import current_workspace

LOGS_KEPT = timedelta(days=14)
TAIL_LINES = 40
LINE_LENGTH = 500
# A log has this much of the start of the output, and as much of its end.
LOG_BYTES = 4 * MIB
_POLL_SECONDS = 0.05


class Ending(NamedTuple):
    status: int  # as a shell reports it
    timed_out: bool
    interrupted: bool
    tail: str


class _Log:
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
        """Returns the last lines."""
        end = b"".join(self._end)[-LOG_BYTES:]
        if (unwritten := self._size - LOG_BYTES) > 0:
            gap = f"\n[{unwritten - len(end):,} bytes are left out here.]\n"
            with suppress(OSError):
                self._file.write(gap.encode() + end if unwritten > len(end) else end[-unwritten:])
        lines = mask(end[-MIB // 8 :].decode(errors="replace")).splitlines()[-TAIL_LINES:]
        return "\n".join(line[:LINE_LENGTH] for line in lines)


def run_check(
    command: str,
    folder: Path,
    log_path: Path,
    timeout: timedelta,
    variables: dict[str, str] | None = None,
) -> Ending:
    interrupts: list[int] = []
    with ExitStack() as stack:
        log = _Log(stack.enter_context(log_path.open("wb", buffering=0)))
        # Only the main thread gets signals. The MCP server runs this in another.
        for number in INTERRUPTS if current_thread() is main_thread() else ():
            if signal.getsignal(number) != signal.SIG_IGN:
                before = signal.signal(number, lambda number, _frame: interrupts.append(number))
                stack.callback(signal.signal, number, before)
        process = stack.enter_context(
            subprocess.Popen(
                ["/bin/sh", "-c", command],
                cwd=folder,
                env=without_conversation(without_hook_variables()) | (variables or {}),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        )
        stack.callback(_end_group, process)
        deadline = time.monotonic() + timeout.total_seconds()
        while process.poll() is None and not interrupts and time.monotonic() < deadline:
            _read(process, log)
        stopped = process.returncode is None
        _end_group(process)
        _read(process, log)
        code = process.wait()
        status = code if code >= 0 else 128 - code
        return Ending(status, stopped and not interrupts, bool(interrupts), log.finish())


def _read(process: subprocess.Popen[bytes], log: _Log) -> None:
    assert process.stdout
    for pipe in select([process.stdout], [], [], _POLL_SECONDS)[0]:
        if data := os.read(pipe.fileno(), MIB):
            log.add(data)
        else:  # It has closed its output, and is about to end or goes on in silence.
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)


def _end_group(process: subprocess.Popen[bytes]) -> None:
    """Nothing that a check starts outlives it, such as a server that its tests use."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)


def new_log(name: str) -> Path:
    """A path for one more log. Those that are two weeks old are deleted."""
    folder, now = current_workspace().safe_folder / "logs", times.now()
    folder.mkdir(parents=True, exist_ok=True)
    for old in folder.glob("*.log"):
        with suppress(OSError):
            if old.stat().st_mtime < (now - LOGS_KEPT).timestamp():
                old.unlink()
    return folder / f"{name}-{now:%Y%m%dT%H%M%S.%f}.log"
