"""Whole commands, from the start of the process to its exit, beside the floor and the peers."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks import peers
from benchmarks.harness import (
    FAIRWAY,
    Figures,
    Work,
    beside_floor,
    cpu_seconds,
    fairway,
    floor,
    interleaved,
    run,
)

ROUNDS = 15
IDLE_SECONDS = 60
SERVER = f"bench-{os.getpid()}"


def commands(project: Path, size: int) -> Figures:
    tasks = json.loads(fairway(project, "list", "--status", "all", "--limit", 0, "--json"))["items"]
    todo = [task["id"] for task in json.loads(fairway(project, "ready", "--json"))["items"]]
    cold, warm = _works(project, size, todo, "0"), _works(project, size, todo[ROUNDS:], SERVER)
    works: dict[str, Work] = {"floor": floor(project)}
    for name in cold:  # A warm call follows a cold one, as an agent's follow a pause.
        works |= {f"cold: {name}": cold[name], f"warm: {name}": warm[name]}
    for peer, prepare in (
        (peers.BACKLOG, peers.backlog_md),
        (peers.TASKWARRIOR, peers.taskwarrior),
    ):
        found = prepare(project.parent / peer, tasks, todo)
        works |= {f"{peer}: {name}": work for name, work in found.items()}
    with _up(project) as pid:
        taken = interleaved(works, lambda name: 3 if name.startswith(peers.BACKLOG) else ROUNDS)
        return {"floor": taken["floor"]} | beside_floor(taken) | _idle(pid)


def _works(project: Path, size: int, todo: list[str], server: str) -> dict[str, Work]:
    def call(*args: object, stdin: str = "") -> str:
        return run(project, *FAIRWAY, *args, stdin=stdin, FAIRWAY_WARM=server)

    evidence = ("--command-text", "make test", "--result", "pass")
    event = json.dumps({"hook_event_name": "PostToolUse", "session_id": "a", "cwd": str(project)})
    return {
        "ready": lambda _: call("ready"),
        "task-detail": lambda n: call("task-detail", f"T-{size // 2 + n}"),
        "add": lambda n: call("add", f"{server}-{n}", "--title", "New"),
        "claim": lambda n: call("claim", todo[n]),
        "record evidence": lambda n: call("record", "evidence", todo[n], *evidence),
        "set-status": lambda n: call("set-status", f"{server}-{n}", "done"),
        "coordinator plan": lambda _: call("coordinator", "plan"),
        "audit notifications": lambda _: call("audit", "notifications"),
        "inbox": lambda _: call("inbox", "--as", "reviewer", "--peek"),
        "catch-up": lambda _: call("catch-up"),
        "a hook with nothing to say": lambda _: call("hook", "claude", stdin=event),
    }


@contextmanager
def _up(project: Path) -> Iterator[int]:
    command, own = (
        [*FAIRWAY, "up", "--listen", "127.0.0.1:0"],
        os.environ | {"FAIRWAY_WARM": SERVER},
    )
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, cwd=project, env=own, stdout=quiet, stderr=quiet) as up:
        try:
            time.sleep(10)  # Its first round sends what is waiting, and makes a backup.
            yield up.pid
        finally:
            up.send_signal(signal.SIGINT)


def _idle(pid: int) -> Figures:
    """Memory that its processes share is counted once."""
    time.sleep(2)  # The last call's worker has ended by then.
    family = [pid]
    for parent in family:
        family += map(int, Path(f"/proc/{parent}/task/{parent}/children").read_text().split())
    before = sum(map(cpu_seconds, family))
    time.sleep(IDLE_SECONDS)
    used = sum(map(cpu_seconds, family)) - before
    shares = (Path(f"/proc/{pid}/smaps_rollup").read_text().partition("Pss:")[2] for pid in family)
    return {
        "`up`, idle (% of a core)": used / IDLE_SECONDS * 100,
        "`up`, idle (MB)": sum(int(share.split()[0]) for share in shares) / 1024,
    }
