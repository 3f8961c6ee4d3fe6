"""Running a user's command as if it had been typed: its output, signals and exit status."""

import os
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from math import inf
from pathlib import Path
from select import select
from shutil import which
from typing import BinaryIO, NamedTuple

from tasks.errors import Refusal, warn
from tasks.text import MIB

STDIN, STDOUT, STDERR = 0, 1, 2
INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
LINGER_SECONDS = 0.1


class Ending(NamedTuple):
    status: int  # as a shell reports it
    interrupted: bool


def run_child(argv: Sequence[str], copy: Path | None, output_to: int) -> Ending:
    """Run `argv` with no shell. With no `copy` to write, it gets the real streams and terminal."""
    if not which(argv[0]):
        raise Refusal(
            "command_not_run",
            f"{argv[0]!r} is not a program that can be run. "
            "There is no shell: for pipes or variables, run sh -c '…'.",
        )
    out, err = (subprocess.PIPE, subprocess.PIPE) if copy else (output_to, STDERR)
    with ExitStack() as stack:
        if copy:
            copy.parent.mkdir(parents=True, exist_ok=True)
        log = stack.enter_context(copy.open("wb", buffering=0)) if copy else None
        started: list[subprocess.Popen[bytes]] = []
        received = stack.enter_context(_passing_interrupts_to(started))
        process = stack.enter_context(subprocess.Popen(argv, stdout=out, stderr=err))
        started.append(process)
        for number in received:  # One may have come while it was starting.
            process.send_signal(number)
        if log:
            _tee(process, log, output_to)
        code = process.wait()
    if received:
        code = code or -received[0]
    interrupted = bool(received) or -code in (*INTERRUPTS, signal.SIGKILL, signal.SIGPIPE)
    return Ending(code if code >= 0 else 128 - code, interrupted)


@contextmanager
def _passing_interrupts_to(processes: list[subprocess.Popen[bytes]]) -> Iterator[list[int]]:
    """Outlive an interrupt, so that it can be recorded. Yields the signals that arrive."""
    received = []

    def pass_on(number: int, _frame: object) -> None:
        received.append(number)
        with suppress(OSError):
            if number == signal.SIGINT and os.tcgetpgrp(STDIN) == os.getpgrp():
                return  # The terminal sent Ctrl-C to the command too.
        for process in processes:
            process.send_signal(number)

    with ExitStack() as stack:
        for number in INTERRUPTS:
            if (number, signal.getsignal(number)) != (signal.SIGHUP, signal.SIG_IGN):  # nohup
                stack.callback(signal.signal, number, signal.signal(number, pass_on))
        yield received


def _tee(process: subprocess.Popen[bytes], log: BinaryIO, output_to: int) -> None:
    pipes = zip((process.stdout, process.stderr), (output_to, STDERR), strict=True)
    targets = {pipe.fileno(): target for pipe, target in pipes if pipe}
    deadline = inf
    # What the command left in the background may keep its pipes open, and full, for ever.
    while targets and time.monotonic() < deadline:
        if process.poll() is not None:
            deadline = min(deadline, time.monotonic() + LINGER_SECONDS)
        for pipe in select(list(targets), [], [], LINGER_SECONDS)[0]:
            if not (data := os.read(pipe, MIB)):  # all that a pipe can hold
                del targets[pipe]
                continue
            with suppress(BrokenPipeError):
                _write_all(targets[pipe], data)
            try:
                _write_all(log.fileno(), data)
            except OSError as error:
                warn(f"{log.name} is incomplete: {error.strerror}.")


def _write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]
