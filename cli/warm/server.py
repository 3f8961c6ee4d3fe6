"""The warm server: it loads everything once, and has a forked process ready for the next call."""

import errno
import fcntl
import gc
import io
import marshal
import os
import re
import resource
import select
import signal
import socket
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout, suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

import click
from django.db import connections

from cli.main import fairway, run
from cli.warm.code import InstalledCode
from fairway_site.launch import use_utf8
from fairway_site.warm.protocol import LONGEST_REQUEST, address, installation, peer_of
from tasks.core.files import scratch_folder
from tasks.core.processes import stand_in_for
from tasks.store.prepared import prepare_all
from tasks.workspace.current import CONFIG, HOME, deactivate, is_postgres

RETRY_SECONDS = 2
PATIENCE_SECONDS = 5
# The commands that it takes.
# The others run the user's programs, last, or are too rare to matter.
WARM = frozenset(
    {"add", "update", "list", "tree", "search", "show", "task-detail", "ready", "claim", "release"}
    | {"set-status", "record", "checkpoint", "route", "review", "merge-ready", "scope", "lane"}
    | {"ask", "answer", "inbox", "wait", "live-window", "session", "memory", "packet", "hook"}
    | {"catch-up", "audit", "coordinator", "review-waits", "report", "conflicts", "agent-guide"}
)
_LONG_RUNNING = {"--wait", "--send", "tick"}
# Such a path leads somewhere else in another process, as a shell's `<(…)` does.
_OWN_TO_THE_CALLER = re.compile("/dev/(?:fd|tty)|/proc/")
_TAKE_A_VALUE = {"--as", "--session", "-C", "--config", "--db"}
_LIMITS = {value for name, value in vars(resource).items() if name.startswith("RLIMIT_")}
_LOADED_LATE = [
    "cli.hooks.answers",
    "recipes.context.packs.refresh",
    "tasks.actions.sync",
    "tasks.work.rounds",
    "difflib",
    "pathspec",
    "psutil",
    "re2",
]
_FOR_POSTGRES = ["dj_database_url", "django.db.backends.postgresql.base", "tasks.store.postgres"]
# Running them fills the caches of Django's fields and lookups, of templates and of patterns.
_REHEARSAL = [
    "init",
    "add --title One --must-not-touch db/",
    "add --title Two --dependencies T-1",
    "ready",
    "claim T-1 --as builder",
    "record evidence T-1 --command-text true --result pass",
    "ask T-1 Why --as builder",
    "route review T-1",
    "task-detail T-1",
    "task-detail T-1 --json",
    "coordinator plan",
    "audit notifications",
    "inbox --as reviewer",
    "catch-up",
    "report",
    "search One",
    "merge-ready T-1",
    "review T-1",
    "record review T-1 --reviewer reviewer --verdict approve",
    "set-status T-1 done",
]


def serve(code: InstalledCode) -> NoReturn:
    """Listen, and fork for each call.

    One server serves all of a user's workspaces, so this waits while another `up` runs one.
    """
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    while not _bind(listener):
        time.sleep(RETRY_SECONDS)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that its scratch folder goes
    for_postgres = is_postgres(os.environ.get("FAIRWAY_DATABASE_URL", ""))
    with _everything_loaded(for_postgres=for_postgres) as stage:
        gc.collect()
        gc.freeze()
        listener.listen(64)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # Nobody waits for a worker.
        while True:
            ours, theirs = socket.socketpair()
            if not os.fork():
                ours.close()
                _serve_one_call(listener, theirs, code, stage)
            theirs.close()
            with ours:
                ours.recv(1)  # The worker closes its end once it has a caller.


def _bind(listener: socket.socket) -> bool:
    try:
        listener.bind(address() or b"")
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        return False
    return True


def _serve_one_call(
    listener: socket.socket, server: socket.socket, code: InstalledCode, stage: Path
) -> NoReturn:
    """Take one call in a forked process, which becomes what a cold process would have been."""
    try:
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
            signal.signal(number, signal.SIG_DFL)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with listener, server:
            caller = _next_caller(listener, server, stage)
        args = _take_call(caller, code)
        status = _run(args)
        signal.signal(signal.SIGIO, signal.SIG_IGN)
        # The caller's reader sees the end of the output only when every copy is closed.
        os.closerange(0, 3)
        caller.send(b"%d" % status)
    finally:
        os._exit(0)


def _next_caller(listener: socket.socket, server: socket.socket, stage: Path) -> socket.socket:
    """Wait for a caller, and rehearse meanwhile.

    A fork copies each page that it first writes to, which is a fifth of a call's time. Rehearsing
    copies those pages while nobody is waiting, once the call before has had time to end.
    """
    for pause, line in ((0.05, "task-detail T-1"), (0, "ready")):
        if not select.select([listener, server], [], [], pause)[0]:
            _rehearse(stage, line)
    if server in select.select([listener, server], [], [])[0]:
        raise ConnectionAbortedError  # The server has ended.
    return listener.accept()[0]


def _take_call(caller: socket.socket, code: InstalledCode) -> list[str]:
    """Take on the caller's streams, folder and environment, and return its arguments.

    Raise if the call is not for this server, or its caller has stopped waiting.
    """
    pid = peer_of(caller)
    caller.settimeout(PATIENCE_SECONDS)
    theirs, args, environment, umask = marshal.loads(caller.recv(LONGEST_REQUEST))
    if theirs != installation() or not runs_warm(args) or code.has_changed():
        raise ConnectionRefusedError
    for limit in _LIMITS:
        resource.setrlimit(limit, resource.prlimit(pid, limit))
    stand_in_for(pid)
    os.setsid()  # A Ctrl-C to `up` is not for this command.
    caller.send(b"%d" % os.getpid())

    proof, folder, *streams = socket.recv_fds(caller, 1, 5)[1]
    if not os.path.sameopenfile(proof, os.open(f"/proc/{os.getppid()}/environ", os.O_RDONLY)):
        raise PermissionError
    os.fchdir(folder)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.umask(umask)
    os.environb.clear()
    os.environb.update(environment)
    time.tzset()
    tempfile.tempdir = None
    # If the caller is killed, its end closes, and SIGIO ends this process too.
    fcntl.fcntl(caller, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(caller, fcntl.F_SETFL, os.O_ASYNC)
    return list(args)


def runs_warm(args: list[str]) -> bool:
    words = iter(args)
    for word in words:
        if word in _TAKE_A_VALUE:
            next(words, None)
        elif not word.startswith("-"):
            is_own = any(map(_OWN_TO_THE_CALLER.search, args))
            return word in WARM and not (_LONG_RUNNING & {*args} or is_own)
    return False


def _run(args: list[str]) -> int:
    sys.stdin = io.TextIOWrapper(io.BufferedReader(io.FileIO(0, "r", closefd=False)))
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(
            io.BufferedWriter(io.FileIO(number, "w", closefd=False)), line_buffering=True
        )
        for number in (1, 2)
    )
    use_utf8()
    try:
        return run(args)
    except SystemExit as ending:
        return ending.code if isinstance(ending.code, int) else 1
    except KeyboardInterrupt:
        return 130
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()


@contextmanager
def _everything_loaded(*, for_postgres: bool) -> Iterator[Path]:
    """Do all that a command does only the first time, and yield a scratch workspace."""
    for name in WARM:
        fairway.get_command(click.Context(fairway), name)
    for module in [*_LOADED_LATE, *(_FOR_POSTGRES if for_postgres else ())]:
        import_module(module)
    # A rehearsal must not find a real store.
    for name in [name for name in os.environ if name.startswith(("FAIRWAY_", "GIT_"))]:
        del os.environ[name]
    with scratch_folder() as stage:
        for line in _REHEARSAL:
            _rehearse(stage, line)
        prepare_all()
        connections.close_all()
        yield stage


def _rehearse(stage: Path, line: str) -> None:
    """Run a command in the scratch workspace, and then let go of its store and config."""
    with chdir(stage), redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        run(["--config", str(stage / HOME / CONFIG), *line.split()])
    connections.close_all()
    deactivate()
