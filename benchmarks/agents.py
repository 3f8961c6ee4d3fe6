"""What agents wait for, other than a command: MCP, an inbox, conflicts, a sync and an import."""

import asyncio
import json
import os
import subprocess
import time
from functools import partial
from pathlib import Path
from statistics import median

from mcp import Client, StdioServerParameters

from benchmarks.harness import (
    FAIRWAY,
    GIT,
    Figures,
    Work,
    beside_floor,
    fairway,
    floor,
    floor_now,
    interleaved,
    milliseconds,
    run,
)
from benchmarks.stores import new_store

LANES = 20
SYNCED_LANES = 100


def mcp(project: Path, size: int) -> Figures:
    async def calls() -> list[float]:
        args = [*FAIRWAY[1:], "mcp"]
        server = StdioServerParameters(
            command=FAIRWAY[0], args=args, cwd=project, env=dict(os.environ)
        )
        taken = []
        async with Client(server) as client:
            for number in range(100):
                start = time.perf_counter()
                result = await client.call_tool("fairway_task", {"id": f"T-{size // 2 + number}"})
                taken.append((time.perf_counter() - start) * 1000)
                assert not result.is_error, result
        return taken

    taken = median(asyncio.run(calls()))
    return beside_floor({"one task through MCP": taken, "floor": floor_now(project)})


def inbox(project: Path, _size: int) -> Figures:
    """From the exit of `route review` to the exit of the agent's `inbox --wait`."""
    fairway(project, "inbox", "--as", "reviewer", "--limit", 0)
    taken = []
    for _ in range(3):
        task = json.loads(fairway(project, "add", "--title", "To review", "--json"))["id"]
        command = [*FAIRWAY, "inbox", "--as", "reviewer", "--wait", "--timeout", "1m"]
        with subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE, text=True) as agent:
            time.sleep(3)
            fairway(project, "route", "review", task)
            taken.append(milliseconds(agent.wait))
            assert task in agent.communicate()[0]
    return {"a review reaching `inbox --wait`": median(taken)}


def conflicts(project: Path, _size: int) -> Figures:
    """The worst case: every lane changes the same line."""
    for number in range(LANES):
        worktree = _lane(project, f"lane-{number}")
        fairway(worktree, "lane", "set", worktree.name)
    assert json.loads(fairway(project, "conflicts", "--json"))["total"] == LANES * (LANES - 1) // 2
    taken = [milliseconds(lambda: fairway(project, "conflicts")) for _ in range(3)]
    return {f"`conflicts`, {LANES} lanes": median(taken)}


def sync(project: Path, _size: int) -> Figures:
    """Each lane is a claimed task with a commit."""
    for number in range(SYNCED_LANES):
        fairway(project, "add", f"SYNC-{number}", "--title", "Under way")
        fairway(_lane(project, f"sync-{number}"), "claim", f"SYNC-{number}")
    fairway(project, "sync")
    run(project, *GIT, "commit", "--allow-empty", "--no-gpg-sign", "--message", "Move main")
    moved = milliseconds(lambda: fairway(project, "sync"))
    works: dict[str, Work] = {"floor": floor(project), "sync": lambda _: fairway(project, "sync")}
    still = interleaved(works, lambda _name: 15)
    packs = milliseconds(lambda: fairway(project, "pack", "refresh", "lane"))
    return {
        f"`pack refresh lane`, {SYNCED_LANES} lanes or more (× floor)": packs / still["floor"],
        f"`sync`, {SYNCED_LANES} lanes, when nothing has moved (× floor)": still["sync"]
        / still["floor"],
        f"`sync` after main has moved, {SYNCED_LANES} lanes": moved,
    }


def _lane(project: Path, name: str) -> Path:
    run(project, *GIT, "worktree", "add", "-b", name, worktree := project.parent / name)
    (worktree / "README.md").write_text(f"Lane {name}\n")
    run(worktree, *GIT, "commit", "--all", "--no-gpg-sign", "--message", "Rewrite")
    return worktree


def importing(project: Path, size: int) -> Figures:
    """Into an empty store, with a chain of dependencies up to 10,000 long."""
    folder = project.parent / "import"
    folder.mkdir()
    tasks = [
        {
            "id": f"T-{number}",
            "title": f"Imported task {number}",
            "notes": "A sentence or two about what is to be done, and why.",
            "status": "done" if number > size // 10 else "todo",
            "tags": ["imported"],
            "depends_on": [f"T-{number - 1}"] if 1 < number <= 10_000 else [],
        }
        for number in range(1, size + 1)
    ]
    (folder / "tasks.json").write_text(json.dumps(tasks))
    (folder / "plan.md").write_text("".join(map(_plan_item, range(1, size + 1))))
    taken = {}
    for name, arguments in {
        "import": ["../tasks.json"],
        "import a plan": ["../plan.md"],
        "import a plan in order": ["../plan.md", "--in-order"],
    }.items():
        (empty := folder / name).mkdir()
        with new_store():
            fairway(empty, "init")
            taken[name] = milliseconds(partial(fairway, empty, "import", *arguments))
    return beside_floor(taken | {"floor": floor_now(project)})


def _plan_item(number: int) -> str:
    """Phases of 100 items, four in five of them parallel."""
    heading = f"\n## Phase {number // 100 + 1}\n\n" if number % 100 == 1 else ""
    label = " [P]" if number % 5 else ""
    return f"{heading}- [ ] T{number:03}{label} Planned task {number}\n  - A sentence about it.\n"
