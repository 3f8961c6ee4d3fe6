"""Running a check, a set-up or a tear-down, with its time limit and its log."""

import os
import signal
from collections import deque
from contextlib import suppress
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

from django.conf import settings

from tasks.core import times
from tasks.core.child import Child, outliving_interrupts
from tasks.core.errors import Refusal
from tasks.core.files import scratch_folder
from tasks.core.git_process import without_hook_variables
from tasks.core.modes import PRIVATE, create_file, keep_private
from tasks.core.privacy import mask
from tasks.core.text import MIB
from tasks.store.keeping import LOGS
from tasks.workspace.actors import current_conversation, without_conversation
from tasks.workspace.config import GitHub, Linear
from tasks.workspace.current import current_config, current_workspace

LOGS_KEPT = timedelta(days=14)
TAIL_LINES = 40
LINE_LENGTH = 500
# A log has this much of the start of the output, and as much of its end.
LOG_BYTES = 4 * MIB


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
    variables: dict[str, str],
    wrapper: str | None = None,
) -> Ending:
    """Run a shell command under the `wrapper`, by default the config's `check_wrapper`.

    Nothing that it starts outlives it, such as a server for its tests.
    """
    wrapper = checked_wrapper() if wrapper is None else wrapper
    argv = ["/bin/sh", "-c", command]
    environment = environment_for_agents() | variables
    if wrapper:
        argv = ["/bin/sh", "-c", f'{wrapper} /bin/sh -c "$1"', "sh", command]
    with log_path.open("wb", buffering=0) as file, outliving_interrupts() as interrupts:
        log = Log(file)
        with Child(argv, cwd=folder, env=environment, stdout=log.add) as child:
            ended = child.wait(timeout.total_seconds(), unless=lambda: interrupts)
        # One that is stopped may tidy up and exit with 0, which is no pass.
        status = child.status if ended else 128 + signal.SIGKILL
        return Ending(status, not (ended or interrupts), bool(interrupts), log.finish())


def checked_wrapper() -> str:
    """Return the command to put before agents' code, or "". Refuse one that does not work."""
    wrapper = current_config().crew.check_wrapper.strip()
    if not wrapper or _is_in_a_clients_sandbox():  # A sandbox may not start inside another.
        return ""
    _try_the_wrapper(wrapper)
    return wrapper


def _is_in_a_clients_sandbox() -> bool:
    """Return whether an agent's client confines this process. Both close git's config to it."""
    git_dir = current_workspace().git_dir
    return bool(git_dir and current_conversation() and not os.access(git_dir / "config", os.W_OK))


@cache
def _try_the_wrapper(wrapper: str) -> None:
    """Refuse a wrapper that is not seen to run a command."""
    with scratch_folder() as folder:
        log = new_log("wrapper")
        ending = run_logged("exit 42", folder, log, timedelta(minutes=5), {}, wrapper)
    if ending.interrupted:
        raise KeyboardInterrupt
    if ending.status != 42:  # One that ran nothing, or hid a failure, would pass every task.
        raise Refusal(
            "invalid_config",
            "`crew.check_wrapper` must run the command that follows it, and exit with that "
            f"command's status. It did not. Its output is in {log}.",
        )
    log.unlink(missing_ok=True)


def environment_for_agents() -> dict[str, str]:
    """Return the environment in which agents and their code run, without Fairway's own tokens."""
    config = current_config()
    trackers = (config.github, config.linear, GitHub(), Linear())
    tokens = [settings.DASHBOARD_TOKEN_VARIABLE, *(own.token_env for own in trackers if own)]
    for notifier in config.external_notifiers:
        tokens += [notifier.target_env, notifier.token_env, notifier.secret_env]
    environment = without_conversation(without_hook_variables())
    return {name: value for name, value in environment.items() if name not in tokens}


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
