"""What the demo plays out while it is served, from a process of its own."""

import itertools
import multiprocessing
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from random import Random

from django.db import connections

from cli.demo.stage import HOUR, MINUTE, Agent, Storyline
from tasks.core.errors import Refusal

STEP_SECONDS = 3.0
_NEW_WORK = [
    "Warn when a part is nearly sold out",
    "Fix the weight of boxed sets",
    "Confirm a new address by email",
    "Filter by boat length",
    "Compress product photos",
    "Remember the last delivery choice",
]
BUILDER = "builder"


@contextmanager
def playing(lead: Agent) -> Iterator[None]:
    connections.close_all()  # A connection must not cross a fork.
    player = multiprocessing.get_context("fork").Process(target=_play, args=(lead, os.getpid()))
    player.start()
    try:
        yield
    finally:
        player.kill()
        player.join()


def _play(lead: Agent, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for _step in _steps(lead, Random(11)):
        time.sleep(STEP_SECONDS)
        if os.getppid() != parent:
            return


def _steps(lead: Agent, chance: Random) -> Storyline:
    builder = Agent(BUILDER, Path(lead(f"worktree add {BUILDER} --role {BUILDER}")["path"]))
    for title in itertools.cycle(_NEW_WORK):
        # A visitor may take the task or change the repository. Then the player goes on.
        with suppress(Refusal):
            yield from _play_task(lead, builder, title, chance)
        yield HOUR


def _play_task(lead: Agent, builder: Agent, title: str, chance: Random) -> Storyline:
    lead(f"add --role {BUILDER} --priority 1 --acceptance 'The suite passes' --title", title)
    yield MINUTE
    if not (task := builder("next")["task_id"]):
        return
    reviewer, module = (
        Agent("reviewer", lead.folder),
        f"shop/features/live_{task.lower().replace('-', '')}.py",
    )
    yield MINUTE
    if chance.random() < 0.4:
        question = builder(
            f"ask {task} 'For every customer at once?' --option Yes --option 'Staff first'"
        )
        yield from (MINUTE, MINUTE, MINUTE)
        lead(f"answer {question['id']} Yes", may_fail=True)  # A visitor may have answered it.
        builder("next")
        yield MINUTE
    code = f'"""{title}."""\n\nENABLED = True\nLIMIT = 1000\n'
    builder.commit(title, {module: code})
    builder("submit --summary", f"Adds {module}, switched on.")
    yield MINUTE
    reviewer(f"review {task}")
    yield MINUTE
    if chance.random() < 0.5:
        reviewer(f"review {task} --changes --at {module}:4 'That is too many for one page.'")
        yield MINUTE
        builder("next")
        builder.commit("Lower the limit", {module: code.replace("1000", "100")})
        builder("submit --summary 'The limit is 100 now.'")
        yield MINUTE
    reviewer(f"review {task} --approve -m 'Does what it says.'")
    yield MINUTE
    lead.git(
        "merge", "--no-ff", "--message", f"{title} ({task})", lead(f"show {task}")["task"]["branch"]
    )
    lead("sync")
