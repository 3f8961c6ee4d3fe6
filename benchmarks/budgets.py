"""What each row may cost at 10,000 tasks, or in a night."""

from benchmarks.harness import RATIO, Figures
from benchmarks.peers import TASKWARRIOR

_SINGLE = ("ready", "task-detail", "add", "claim", "record evidence", "set-status")
_SURVEYS = ("coordinator plan", "audit notifications", "inbox", "catch-up")
# Both are by how a row's name starts.
TIMES_THE_FLOOR = {
    **{f"warm: {name}": 0.2 for name in _SINGLE},
    **{f"warm: {name}": 0.4 for name in _SURVEYS},
    "warm: a hook": 0.15,
    **{f"cold: {name}": 1.1 for name in _SINGLE},
    **{f"cold: {name}": 1.4 for name in _SURVEYS},
    "one task through MCP": 0.04,
    "task page": 0.08,
    "page": 0.25,
    "diff": 0.6,
    "import": 14,
}
LIMITS = {
    "the night, over": 1.15,
    "from a step being possible to its agent, median": 4,
    "from a step being possible to its agent, worst": 15,
    "a person's commands": 2,
    "agents started with nothing": 0,
    "most commands of a builder": 1,
    "runs of the check in the queue": 1,
    "runs of the check in `land`": 0,
    "the crew and `up`, idle (%": 2,
    "the crew and `up`, idle (MB": 250,
    "growth of": 1.5,
    "`up`, idle (%": 2,
    "`up`, idle (MB": 200,
    "dashboard memory": 100,
    "commit to event": 150,
    "idle clients (%": 1,
    "idle clients (MB": 20,
    "a review reaching": 1000,
    "`conflicts`": 2000,
    "`sync`,": 1.5,
    "`pack refresh": 20,
    "`next`": 2,
    "`submit`": 2,
    "a builder's commands, with no": 2,
    "a builder's commands, with one": 4,
    "characters that it reads, with no": 2500,
    "characters that it reads, with one": 4000,
}
FASTER_THAN_TASKWARRIOR = ("warm: ready", "warm: task-detail", "warm: set-status")


def verdict(name: str, figures: Figures) -> str:
    if name not in figures:
        return ""
    holds = {
        f"{limit} ×": figures[name + RATIO] <= limit
        for start, limit in TIMES_THE_FLOOR.items()
        if name.startswith(start)
    }
    holds |= {
        f"{limit:,}": figures[name] <= limit
        for start, limit in LIMITS.items()
        if name.startswith(start)
    }
    peer = figures.get(name.replace("warm", TASKWARRIOR))
    if peer and name in FASTER_THAN_TASKWARRIOR:
        holds[f"under {TASKWARRIOR}"] = figures[name] < peer
    return "; ".join(f"{label}: {'holds' if ok else '**missed**'}" for label, ok in holds.items())
