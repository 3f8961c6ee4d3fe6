"""A whole night through `import`, `crew` and `land`, with scripted agents."""

import json
import shlex
import time
from collections import Counter
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.harness import (
    FAIRWAY,
    ROOT,
    Figures,
    fairway,
    floor_now,
    idle_cost,
    milliseconds,
    run,
    serving,
)
from benchmarks.simulation import SEATS, Planned, Step, delays, plan_of, simulate
from benchmarks.stores import new_store

SECONDS = {"builder": 20.0, "reviewer": 5.0}
GROWTH = 10
MOST_TRIES = 3  # of `crew` and `land`, before the night counts as stuck


class Note(NamedTuple):
    what: str
    task_id: str
    by: str  # an agent's role; for a check, `agent`, `crew` or `land`
    at: float


class Night:
    """A new repository with the plan imported, and the person who runs its night."""

    def __init__(self, folder: Path, size: int, seconds: dict[str, float]) -> None:
        self.plan, self.project = plan_of(size), folder / "project"
        self.log = folder / "notes.log"
        self.commands: list[tuple[str, float, float]] = []  # each with its start and its seconds
        _make_project(self.project, self.plan, seconds)
        (file := folder / "plan.json").write_text(json.dumps([*map(_as_json, self.plan)]))
        fairway(self.project, "import", file)

    def crew(self) -> None:
        self._type("crew", "--listen", "127.0.0.1:0")

    def land(self) -> None:
        """Land the work, and go on as a person would if any is left."""
        for _ in range(MOST_TRIES):
            self._type("land")
            if not json.loads(fairway(self.project, "list", "--json"))["total"]:
                return
            self.crew()
        raise SystemExit(f"The night is stuck:\n{fairway(self.project, 'coordinator', 'plan')}")

    def _type(self, name: str, *args: str) -> None:
        start, variables = time.time(), {"NIGHT_LOG": str(self.log), "NIGHT_PART": name}
        taken = milliseconds(lambda: run(self.project, *FAIRWAY, name, *args, **variables))
        self.commands.append((name, start, taken / 1000))

    def seconds_of(self, command: str) -> float:
        return sum(seconds for name, _start, seconds in self.commands if name == command)

    def notes(self, what: str) -> list[Note]:
        lines = (line.split() for line in self.log.read_text().splitlines())
        return [Note(kind, task, by, float(at)) for kind, task, by, at in lines if kind == what]

    def steps(self) -> list[Step]:
        """Return the steps as the agents timed them. A task has one at a time."""
        starts, ends = (sorted(self.notes(what), key=_by_task) for what in ("start", "end"))
        pairs = zip(starts, ends, strict=True)
        return [Step(start.at, end.at, start.task_id, start.by) for start, end in pairs]


def night(folder: Path, size: int) -> Figures:
    with new_store():
        timed = Night(folder, size, SECONDS)
        before = floor_now(timed.project)
        timed.crew()
        floor = (before + floor_now(timed.project)) / 2
        idle = _idle(timed)
        timed.land()
    ideal = simulate(timed.plan, SECONDS)
    limit, steps = max(step.end for step in ideal), timed.steps()
    waited = [1000 * delay / floor for delay in delays(timed.plan, steps, timed.commands[0][1])]
    calls = Counter(note.task_id for note in timed.notes("command") if note.by == "builder")
    checks = Counter(note.by for note in timed.notes("check"))
    return {
        "floor (ms)": floor,
        "the limit (s)": limit,
        "the night (s)": timed.seconds_of("crew"),
        "the night, over the limit": timed.seconds_of("crew") / limit,
        "from a step being possible to its agent, median (× floor)": median(waited),
        "from a step being possible to its agent, worst (× floor)": max(waited),
        "a person's commands after the import": float(len(timed.commands)),
        "agents started with nothing to do": float(len(steps) - len(ideal)),
        "most commands of a builder, for a task that is approved at once": float(
            max(calls[task.id] for task in timed.plan if not task.is_sent_back)
        ),
        "runs of the check in the queue, for each approval": checks["crew"] / size,
        "runs of the check in `land`": float(checks["land"]),
    } | idle


def growth(folder: Path, size: int) -> Figures:
    """Compare a night with one ten times as large. Their agents take no time."""
    figures, each = {}, {}
    for tasks in (size, GROWTH * size):
        with new_store():
            rushed = Night(folder / str(tasks), tasks, dict.fromkeys(SECONDS, 0))
            rushed.crew()
            rushed.land()
            figures[f"floor, after {tasks} tasks (ms)"] = floor_now(rushed.project)
        for command in ("crew", "land"):
            each[command, tasks] = 1000 * rushed.seconds_of(command) / tasks
            figures[f"`{command}` for each of {tasks} tasks (ms)"] = each[command, tasks]
    return figures | {
        f"growth of `{command}` for each task": each[command, GROWTH * size] / each[command, size]
        for command in ("crew", "land")
    }


def _idle(night: Night) -> Figures:
    """Measure a crew that waits beside `up`, while the night's work has yet to land."""
    variables = {"NIGHT_LOG": str(night.log), "NIGHT_PART": "crew"}
    with (
        serving(night.project, "up") as up,
        serving(night.project, "crew", "--wait", **variables) as crew,
    ):
        share, memory = idle_cost(up, crew)
    return {"the crew and `up`, idle (% of a core)": share, "the crew and `up`, idle (MB)": memory}


def _make_project(project: Path, plan: list[Planned], seconds: dict[str, float]) -> None:
    for name in ("README.md", "parts/README.md", *filter(None, (task.shared for task in plan))):
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text("The first line.\n")
    run(project, "git", "init", "--initial-branch", "main")
    settings = {"user.name": "bench", "user.email": "bench@example.com", "commit.gpgsign": "false"}
    for setting in settings.items():
        run(project, "git", "config", *setting)
    fairway(project, "init")
    (project / ".fairway" / "config.toml").write_text(_config(len(plan), seconds))
    run(project, "git", "add", "--all")
    run(project, "git", "commit", "--message", "Start")


def _config(size: int, seconds: dict[str, float]) -> str:
    check = 'echo check - $NIGHT_PART 0 >> "$NIGHT_LOG"'
    lines = ["[[checks]]", 'name = "test"', f"run = {json.dumps(check)}"]
    lines += ["[crew]", f"max_steps = {5 * size}"]
    for role, count in SEATS.items():
        command = shlex.join(["sh", str(ROOT / "benchmarks" / "agent.sh"), str(seconds[role])])
        lines += ["[[crew.agents]]", f'role = "{role}"', f"count = {count}"]
        lines.append(f"run = {json.dumps(command, ensure_ascii=False)}")
    return "\n".join(lines) + "\n"


def _as_json(task: Planned) -> dict[str, object]:
    paths = [f"parts/{task.id}.txt", *filter(None, [task.shared])]
    tries = "two tries" if task.is_sent_back else "one try"
    return {
        "id": task.id,
        "title": f"Build part {task.id}",
        "notes": f"Add a line to {' '.join(paths)}; nothing else. It takes {tries}.",
        "target_paths": paths,
        "depends_on": task.needs,
    }


def _by_task(note: Note) -> tuple[str, float]:
    return note.task_id, note.at
