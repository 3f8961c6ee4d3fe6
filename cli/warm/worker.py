"""A forked process that takes one call, and becomes what a cold process would have been."""

import fcntl
import io
import marshal
import os
import resource
import select
import signal
import socket
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from cli.main import run
from cli.warm.code import InstalledCode
from cli.warm.commands import runs_warm
from cli.warm.loading import rehearse
from fairway_site.launch import use_utf8
from fairway_site.warm.protocol import LONGEST_REQUEST, installation, peer_of

PATIENCE_SECONDS = 5
_LIMITS = {value for name, value in vars(resource).items() if name.startswith("RLIMIT_")}


def serve_one(
    listener: socket.socket, server: socket.socket, code: InstalledCode, stage: Path
) -> NoReturn:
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
    """A fork copies each page that it first writes to, which is a fifth of a call's time.

    So it has those copied while nobody is waiting, and the call before has had time to end.
    """
    for pause, line in ((0.05, "task-detail T-1"), (0, "ready")):
        if not select.select([listener, server], [], [], pause)[0]:
            rehearse(stage, line)
    if server in select.select([listener, server], [], [])[0]:
        raise ConnectionAbortedError  # The server has ended.
    return listener.accept()[0]


def _take_call(caller: socket.socket, code: InstalledCode) -> list[str]:
    """Raises if the call is not for this server, or its caller has stopped waiting."""
    pid = peer_of(caller)
    caller.settimeout(PATIENCE_SECONDS)
    theirs, args, environment, umask = marshal.loads(caller.recv(LONGEST_REQUEST))
    if theirs != installation() or not runs_warm(args) or code.has_changed():
        raise ConnectionRefusedError
    for limit in _LIMITS:
        resource.setrlimit(limit, resource.prlimit(pid, limit))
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


def _run(args: list[str]) -> int:
    sys.stdin = io.TextIOWrapper(io.BufferedReader(io.FileIO(0, "r", closefd=False)))
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(io.BufferedWriter(io.FileIO(one, "w", closefd=False)), line_buffering=True)
        for one in (1, 2)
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
