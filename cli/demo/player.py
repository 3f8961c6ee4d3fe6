"""Keeps the demo moving while it is served, from a process of its own."""

import itertools
import multiprocessing
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from random import Random

from django.db import connections

from cli.demo.loop import hire, one_task
from cli.demo.stage import HOUR, Agent, Storyline
from tasks.errors import Refusal

STEP_SECONDS = 3.0

_NEW_WORK = [
    "Warn when a part is nearly sold out",
    "Fix the weight of boxed sets",
    "Confirm a new address by email",
    "Filter by boat length",
    "Compress product photos",
    "Remember the last delivery choice",
]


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
    builder = hire(lead)
    for title in itertools.cycle(_NEW_WORK):
        # A visitor may take the task or change the repository. Then the player goes on.
        with suppress(Refusal):
            yield from one_task(lead, builder, title, chance)
        yield HOUR
