"""A real `fairway up`, with a warm server that only its own test reaches."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager

from tests.support.cli import FAIRWAY, finish
from tests.support.waiting import eventually


class Up:
    def __init__(self, program, *options):
        self.program = program
        command = [*program, "--json", "up", "--listen", "127.0.0.1:0", *options]
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        self.url = json.loads(self.process.stdout.readline())["url"]

    def parts(self):
        """The id of each part's process."""
        command = ["ps", "-ww", "-o", "pid=,args=", "--ppid", str(self.process.pid)]
        listed = subprocess.run(command, capture_output=True, text=True).stdout
        return {
            name: int(pid) for pid, name in re.findall(r"(?m)^ *(\d+).*main\(\) (.*?) \{", listed)
        }

    def is_warm(self, *args, before=(), **options):
        """Whether this ran in the server, which is so if its own process never loaded Django."""
        command = [
            *before,
            sys.executable,
            "-X",
            "importtime",
            *self.program[1:],
            *map(str, args or ["list"]),
        ]
        return (
            " django"
            not in subprocess.run(command, capture_output=True, text=True, **options).stderr
        )

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        return finish(self.process)


def children_of(pid):
    listed = subprocess.run(["ps", "-o", "pid=", "--ppid", str(pid)], capture_output=True)
    return list(map(int, listed.stdout.split()))


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return bool(state) and not state.startswith(b"Z")


@contextmanager
def running(monkeypatch, *options, program=FAIRWAY):
    monkeypatch.setenv("FAIRWAY_WARM", os.urandom(8).hex())
    up = Up(program, *options)
    try:
        eventually(up.is_warm)
        yield up
    finally:
        if up.process.returncode is None:
            assert "Traceback" not in up.stop().err
