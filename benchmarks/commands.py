"""Whole commands, from the start of the process to its exit, beside the floor and the peers."""

import json
from pathlib import Path

from benchmarks import peers
from benchmarks.harness import Figures, Work, fairway, floor, interleaved

ROUNDS = 15


def commands(project: Path, size: int) -> Figures:
    tasks = json.loads(fairway(project, "list", "--status", "all", "--limit", 0, "--json"))["items"]
    todo = [task["id"] for task in json.loads(fairway(project, "ready", "--json"))["items"]]
    evidence = ("--command-text", "make test", "--result", "pass")
    works: dict[str, Work] = {
        "floor": floor(project),
        "ready": lambda _: fairway(project, "ready"),
        "task-detail": lambda n: fairway(project, "task-detail", f"T-{size // 2 + n}"),
        "add": lambda _: fairway(project, "add", "--title", "New"),
        "claim": lambda n: fairway(project, "claim", todo[n]),
        "record evidence": lambda n: fairway(project, "record", "evidence", todo[n], *evidence),
        "set-status": lambda n: fairway(project, "set-status", f"T-{size + 1 + n}", "done"),
        "coordinator plan": lambda _: fairway(project, "coordinator", "plan"),
        "audit notifications": lambda _: fairway(project, "audit", "notifications"),
        "inbox": lambda _: fairway(project, "inbox", "--as", "reviewer", "--peek"),
        "catch-up": lambda _: fairway(project, "catch-up"),
    }
    for peer, prepare in (
        (peers.BACKLOG, peers.backlog_md),
        (peers.TASKWARRIOR, peers.taskwarrior),
    ):
        found = prepare(project.parent / peer, tasks, todo)
        works |= {f"{peer}: {name}": work for name, work in found.items()}
    return interleaved(works, lambda name: 3 if name.startswith(peers.BACKLOG) else ROUNDS)
