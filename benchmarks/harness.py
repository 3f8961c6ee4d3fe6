"""Running and timing things."""

import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median

import psutil

ROOT = Path(__file__).resolve().parent.parent
FAIRWAY = [sys.executable, str(ROOT / "manage.py"), "fairway"]
STORE = "FAIRWAY_DATABASE_URL"  # It is set only in a run on PostgreSQL.
GIT = ("git", "-c", "user.name=bench", "-c", "user.email=bench@example.com")
SERVER = f"bench-{os.getpid()}"  # the name of the warm server that `serving` starts
IDLE_SECONDS = 60

# By the name of a row: milliseconds, unless the name gives another unit.
Figures = dict[str, float]
RATIO = " / floor"  # It ends the name of a row's ratio to the floor that took turns with it.
# Something to time, given the number of its round.
Work = Callable[[int], object]


def run(folder: Path, *command: object, stdin: str = "", **variables: str) -> str:
    words = list(map(str, command))
    done = subprocess.run(
        words, cwd=folder, input=stdin, env=os.environ | variables, capture_output=True, text=True
    )
    if done.returncode:
        raise SystemExit(f"{' '.join(words)} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


def fairway(folder: Path, *args: object) -> str:
    return run(folder, *FAIRWAY, *args)


def floor(project: Path) -> Work:
    script = ROOT / "benchmarks" / "floor.py"
    store = os.environ.get(STORE, ".fairway/state.db")
    return lambda _round: run(project, sys.executable, "-P", script, store)


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def interleaved(works: Mapping[str, Work], rounds: Callable[[str], int]) -> Figures:
    """The median of each. They take turns, so a slow spell of the machine hits all alike."""
    samples = defaultdict(list)
    for number in range(max(map(rounds, works))):
        for name, work in works.items():
            if number < rounds(name):
                samples[name].append(milliseconds(partial(work, number)))
    return {name: median(taken) for name, taken in samples.items()}


def beside_floor(taken: Figures) -> Figures:
    """The figures without the floor, and the ratio of each to it."""
    rest = {name: value for name, value in taken.items() if name != "floor"}
    return rest | {name + RATIO: value / taken["floor"] for name, value in rest.items()}


def cpu_seconds(pid: int) -> float:
    """With that of the processes that it has waited for."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def floor_now(project: Path) -> float:
    """For work that cannot take turns with it."""
    return interleaved({"floor": floor(project)}, lambda _name: 5)["floor"]


def memory_mb(pid: int) -> float:
    return int(run(ROOT, "ps", "-o", "rss=", "-p", pid)) / 1024


@contextmanager
def serving(project: Path, *args: str, **variables: str) -> Iterator[int]:
    """Run `up` or `crew` in the background, and yield the id of its process."""
    command = [*FAIRWAY, *args, "--listen", "127.0.0.1:0"]
    own, quiet = os.environ | {"FAIRWAY_WARM": SERVER} | variables, subprocess.DEVNULL
    with subprocess.Popen(command, cwd=project, env=own, stdout=quiet, stderr=quiet) as process:
        try:
            time.sleep(10)  # Its first round sends what is waiting, and makes a backup.
            yield process.pid
            if process.poll() is not None:
                raise SystemExit(f"`{args[0]}` ended by itself, with status {process.returncode}.")
        finally:
            process.send_signal(signal.SIGINT)


def idle_cost(*pids: int) -> tuple[float, float]:
    """Return the percentage of a core and the MB that these processes use, with all below them.

    Memory that they share is counted once.
    """

    def family() -> list[psutil.Process]:
        tops = [*map(psutil.Process, pids)]
        return [*tops, *(child for top in tops for child in top.children(recursive=True))]

    time.sleep(2)  # The last call's worker has ended by then.
    before = sum(cpu_seconds(process.pid) for process in family())
    time.sleep(IDLE_SECONDS)
    used = sum(cpu_seconds(process.pid) for process in family()) - before
    memory = sum(process.memory_full_info().pss for process in family())
    return used / IDLE_SECONDS * 100, memory / 1024**2
