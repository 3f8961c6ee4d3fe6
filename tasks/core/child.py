"""Running other programs, so that nothing they start outlives them or Fairway by accident."""

import marshal
import os
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from math import inf
from pathlib import Path
from selectors import EVENT_READ, PollSelector
from shutil import which
from tempfile import TemporaryFile
from threading import Thread, current_thread, main_thread
from typing import IO, BinaryIO, ClassVar, NamedTuple, NoReturn, Self

from tasks.core import keeper
from tasks.core.errors import Refusal, warn
from tasks.core.modes import PRIVATE, create_file, narrow
from tasks.core.text import MIB

STDIN, STDOUT, STDERR = 0, 1, 2
_INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_LINGER_SECONDS = 0.1
GRACE_SECONDS = 5

Arguments = Sequence[str | Path]
# A descriptor to give to the command, or a function that is called with each piece of its output.
Output = int | Callable[[bytes], object]


class Child:
    """A command and all that it starts, which end with the `with` block or with this process.

    An `attached` command shares this process's terminal and process group. Any other has neither,
    and what it started is ended as soon as it ends itself. The `locks` are held until it has all
    ended, even if this process is killed.
    """

    def __init__(
        self,
        argv: Arguments,
        *,
        stdin: int | IO[bytes] = subprocess.DEVNULL,
        stdout: Output,
        stderr: Output = subprocess.STDOUT,
        cwd: Path | None = None,
        env: Mapping[str, str] = os.environ,
        attached: bool = False,
        locks: Sequence[int] = (),
    ) -> None:
        self.code: int | None = None  # negative for a signal, as in `subprocess`
        self._attached, self._pid = attached, 0
        self._pipes = PollSelector()
        with ExitStack() as ours, ExitStack() as theirs:
            orders, self._orders = _pipe(theirs, ours)
            self._reports, reports = _pipe(ours, theirs)
            passed = (orders.fileno(), reports.fileno(), *locks)
            # The keeper inherits this mask and keeps it, so no interrupt ends it.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, (*_INTERRUPTS, signal.SIGQUIT))
            theirs.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
            self._keeper = ours.enter_context(
                subprocess.Popen(
                    [sys.executable, "-I", "-S", keeper.__file__, *map(str, passed)],
                    stdin=stdin,
                    stdout=subprocess.PIPE if callable(stdout) else stdout,
                    stderr=subprocess.PIPE if callable(stderr) else stderr,
                    cwd=cwd,
                    env=env,
                    pass_fds=passed,
                    start_new_session=not attached,
                )
            )
            ours.callback(self._orders.close)  # The keeper waits for that, and we for the keeper.
            theirs.close()
            self._start(argv, env)
            self._pipes.register(self._reports, EVENT_READ, self._take_code)
            for pipe, output in ((self._keeper.stdout, stdout), (self._keeper.stderr, stderr)):
                if pipe:
                    self._pipes.register(pipe, EVENT_READ, output)
            self._open = ours.pop_all()

    def _start(self, argv: Arguments, env: Mapping[str, str]) -> None:
        # The environment is sent, since Python adds to its own in the C locale.
        variables = {os.fsencode(name): os.fsencode(value) for name, value in env.items()}
        library = [folder for folder in sys.path if Path(folder).is_absolute()]
        request = marshal.dumps(([*map(os.fsencode, argv)], variables, self._attached, library))
        _write_all(self._orders.fileno(), request)
        self._pid = int.from_bytes(self._reports.read(4), signed=True)
        if self._pid <= 0:
            cause = os.strerror(-self._pid) if self._pid else "It could not be started"
            raise OSError(-self._pid, cause, str(argv[0]))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        with self._open:
            self._orders.close()
            while self._reports in self._pipes.get_map():
                self._read()
            # What was left in the background may keep the pipes open, and full, for ever.
            deadline = time.monotonic() + _LINGER_SECONDS
            while self._pipes.get_map() and time.monotonic() < deadline:
                self._read()

    @property
    def status(self) -> int:
        """Return the exit status as a shell reports it, once the command has ended."""
        code = -signal.SIGKILL if self.code is None else self.code
        return code if code >= 0 else 128 - code

    def wait(self, seconds: float = inf, unless: Callable[[], object] = bool) -> bool:
        """Pass on the command's output until it ends, and return whether it did so in time."""
        deadline = time.monotonic() + seconds
        while self.code is None and not unless() and time.monotonic() < deadline:
            self._read()
        return self.code is not None

    def send_signal(self, number: int) -> None:
        """Signal the command itself, if it is still running."""
        if not self._orders.closed:
            with suppress(BrokenPipeError):
                self._orders.write(bytes([number]))

    def leave_background(self) -> None:
        """Let what an attached command left in the background live on."""
        self.send_signal(keeper.LEAVE)

    def _read(self) -> None:
        for pipe, _events in self._pipes.select(_LINGER_SECONDS / 2):
            if data := os.read(pipe.fd, MIB):  # all that a pipe can hold
                pipe.data(data)
                continue
            self._pipes.unregister(pipe.fileobj)
            if pipe.fileobj is self._reports and self.code is None:  # The keeper was killed.
                self.code = -signal.SIGKILL
                with suppress(ProcessLookupError, PermissionError):
                    (os.kill if self._attached else os.killpg)(self._pid, signal.SIGKILL)

    def _take_code(self, report: bytes) -> None:
        self.code = int.from_bytes(report, signed=True)


class Tethered:
    """A program that stops itself when its input closes, as it does when this process dies."""

    def __init__(
        self,
        argv: Arguments,
        *,
        stdout: int | None = None,
        passed: Sequence[int] = (),
        own_group: bool = False,
    ) -> None:
        group = 0 if own_group else None
        self._process = subprocess.Popen(
            argv, stdin=subprocess.PIPE, stdout=stdout, pass_fds=passed, process_group=group
        )

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def stop(self) -> None:
        """Close the program's input, and kill the program if it does not end soon."""
        try:
            self._process.communicate(timeout=GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


class Forked:
    """A function in a copy of this process. It is interrupted when told to stop, or orphaned."""

    _tethers: ClassVar[set[int]] = set()  # Only the parent may keep these open.

    def __init__(self, work: Callable[[], object], without: Sequence[int] = ()) -> None:
        """Start the copy. `without` are descriptors that it must not hold."""
        self.failed: bool | None = None  # once it has ended
        orphaned, self._tether = os.pipe()
        self._tethers.add(self._tether)
        sys.stdout.flush()
        self._pid = os.fork()
        if not self._pid:
            self._become(work, orphaned, without)
        os.close(orphaned)

    def _become(
        self, work: Callable[[], object], orphaned: int, without: Sequence[int]
    ) -> NoReturn:
        def interrupt_when_orphaned() -> None:
            os.read(orphaned, 1)
            while True:  # Python drops an interrupt that comes during a finalizer.
                signal.pthread_kill(main_thread().ident or 0, signal.SIGTERM)
                time.sleep(2 * GRACE_SECONDS)

        status = 1
        try:
            os.setsid()  # Ctrl-C is for the parent, which stops this in its own time.
            for descriptor in (*self._tethers, *without):
                os.close(descriptor)
            for number in _INTERRUPTS:
                signal.signal(number, signal.default_int_handler)
            Thread(target=interrupt_when_orphaned, daemon=True).start()
            work()
            status = 0
        except KeyboardInterrupt:
            status = 0
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(status)

    def has_ended(self) -> bool:
        if self.failed is None and (ended := os.waitpid(self._pid, os.WNOHANG))[0]:
            self.failed = ended[1] != 0
            self.interrupt()
        return self.failed is not None

    def interrupt(self) -> None:
        if self._tether in self._tethers:
            self._tethers.remove(self._tether)
            os.close(self._tether)
            self._tether = -1


@contextmanager
def outliving_interrupts(
    on_signal: Callable[[int], object] = bool, even_if_ignored: Sequence[int] = ()
) -> Iterator[list[int]]:
    """Yield the interrupts that arrive. They do not end this process, so it can record them."""
    received = []

    def receive(number: int, _frame: object) -> None:
        received.append(number)
        on_signal(number)

    with ExitStack() as stack:
        # Only the main thread gets signals. The MCP server runs checks in another.
        for number in _INTERRUPTS if current_thread() is main_thread() else ():
            if number in even_if_ignored or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                stack.callback(signal.signal, number, signal.signal(number, receive))
        yield received


class Ending(NamedTuple):
    status: int  # as a shell reports it
    interrupted: bool


def run_as_typed(argv: Sequence[str], copy: Path | None, output_to: int) -> Ending:
    """Run `argv` with no shell, and write its output to the file `copy` too, if there is one.

    With no `copy`, the command gets the real streams and terminal. What it leaves in the
    background lives on, as after a shell, unless it is interrupted.
    """
    if not which(argv[0]):
        raise Refusal(
            "command_not_run",
            f"{argv[0]!r} is not a program that can be run. "
            "There is no shell: for pipes or variables, run sh -c '…'.",
        )
    child: Child | None = None

    def pass_on(number: int) -> None:
        with suppress(OSError):
            if number == signal.SIGINT and os.tcgetpgrp(STDIN) == os.getpgrp():
                return  # The terminal sent Ctrl-C to the command too.
        if child:
            child.send_signal(number)

    with ExitStack() as stack:
        out: Output = output_to
        err: Output = STDERR
        if copy:
            copy.parent.mkdir(parents=True, exist_ok=True)
            create_file(copy.resolve(), PRIVATE)
            if copy.is_file():
                narrow(copy, PRIVATE)
            log = stack.enter_context(copy.open("wb", buffering=0))
            out, err = partial(_tee, log, output_to), partial(_tee, log, STDERR)
        received = stack.enter_context(
            outliving_interrupts(pass_on, (signal.SIGINT, signal.SIGTERM))
        )
        child = stack.enter_context(Child(argv, stdin=STDIN, stdout=out, stderr=err, attached=True))
        for number in received:  # One may have come while it was starting.
            child.send_signal(number)
        child.wait()
        killed = -(child.code or 0) in (*_INTERRUPTS, signal.SIGKILL, signal.SIGPIPE)
        if not (received or killed):
            child.leave_background()
    return Ending(child.status or (128 + received[0] if received else 0), bool(received) or killed)


class Answer(NamedTuple):
    returncode: int
    stdout: bytes
    stderr: bytes


class _QuickProgram(subprocess.Popen[bytes]):
    """A program that has as good as ended once its output has."""

    def wait(self, timeout: float | None = None) -> int:
        # With a timeout Python would poll, and its first pause adds a third to a run of git.
        return super().wait()


def ask(
    argv: Arguments, env: Mapping[str, str], stdin: bytes = b"", seconds: float | None = None
) -> Answer:
    """Return the output of a quick program, which is not worth a keeper. Raises TimeoutError."""
    pipe = subprocess.PIPE
    with _QuickProgram(argv, env=env, stdin=pipe, stdout=pipe, stderr=pipe) as process:
        try:
            out, err = process.communicate(stdin, None if seconds == inf else seconds)
        except subprocess.TimeoutExpired:
            raise TimeoutError from None
        finally:
            if process.poll() is None:
                keeper.signal_descendants(process.pid, signal.SIGKILL)
                process.kill()
    return Answer(process.returncode, out, err)


def ask_with_keeper(
    argv: Arguments, env: Mapping[str, str], stdin: bytes, seconds: float
) -> Answer:
    """Return the output of a program that starts others. Raises TimeoutError.

    If it ends by itself, its daemons live on: git's `gc` and its cache of credentials, say.
    """
    out, err = bytearray(), bytearray()
    with TemporaryFile() if stdin else Path(os.devnull).open("r+b") as source:
        source.write(stdin)
        source.seek(0)
        with Child(
            argv, stdin=source, stdout=out.extend, stderr=err.extend, env=env, attached=True
        ) as child:
            if not child.wait(seconds):
                raise TimeoutError
            if (child.code or 0) >= 0:
                child.leave_background()
    return Answer(child.status, bytes(out), bytes(err))


def _pipe(reader: ExitStack, writer: ExitStack) -> tuple[BinaryIO, BinaryIO]:
    read, write = os.pipe()
    return (
        reader.enter_context(os.fdopen(read, "rb", buffering=0)),
        writer.enter_context(os.fdopen(write, "wb", buffering=0)),
    )


def _tee(log: BinaryIO, target: int, data: bytes) -> None:
    with suppress(BrokenPipeError):
        _write_all(target, data)
    try:
        _write_all(log.fileno(), data)
    except OSError as error:
        warn(f"{log.name} is incomplete: {error.strerror}.")


def _write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]
