"""Listening, with a forked process always ready for the next call."""

import errno
import gc
import os
import signal
import socket
import sys
import time
from typing import NoReturn

from cli.warm.code import InstalledCode
from cli.warm.loading import everything_loaded
from cli.warm.worker import serve_one
from fairway_site.warm.protocol import address
from tasks.store.location import is_postgres

RETRY_SECONDS = 2


def serve(code: InstalledCode) -> NoReturn:
    """One server serves all of a user's workspaces, so another `up` may be running it."""
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    while not _bind(listener):
        time.sleep(RETRY_SECONDS)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that its scratch folder goes
    for_postgres = is_postgres(os.environ.get("FAIRWAY_DATABASE_URL", ""))
    with everything_loaded(for_postgres=for_postgres) as stage:
        gc.collect()
        gc.freeze()
        listener.listen(64)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # Nobody waits for a worker.
        while True:
            ours, theirs = socket.socketpair()
            if not os.fork():
                ours.close()
                serve_one(listener, theirs, code, stage)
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
