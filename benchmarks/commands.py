"""Whole commands, from the start of the process to its exit, beside the floor and the peers."""

import json
from pathlib import Path

from benchmarks import peers
from benchmarks.harness import (
    FAIRWAY,
    SERVER,
    Figures,
    Work,
    beside_floor,
    fairway,
    floor,
    idle_cost,
    interleaved,
    run,
    serving,
)

ROUNDS = 15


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
    with serving(project, "up") as pid:
        taken = interleaved(works, lambda name: 3 if name.startswith(peers.BACKLOG) else ROUNDS)
        share, memory = idle_cost(pid)
    idle = {"`up`, idle (% of a core)": share, "`up`, idle (MB)": memory}
    return {"floor": taken["floor"]} | beside_floor(taken) | idle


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
