"""What `up` does at intervals: a sync, sending what is undelivered, and the day's backup."""

import sys
from collections.abc import Callable
from datetime import timedelta
from typing import NoReturn

from cli.up.supervisor import python_running
from notifications.delivery.tick import Outcome, send_everything
from notifications.trackers.sync import read_trackers
from tasks import git
from tasks.actions.sync import sync_if_possible
from tasks.core import times
from tasks.core.child import STDERR, Tethered
from tasks.core.text import printable
from tasks.git.branches import main_branch
from tasks.models.landing import Queued
from tasks.records.crew import running_crew
from tasks.store.connection import last_event_id
from tasks.store.keeping import backups_folder
from tasks.store.opening import repeat
from tasks.store.transaction import record_loosened_rules
from tasks.store.upgrade import back_up
from tasks.verdict.queue import approved_tasks, queue
from tasks.workspace.actors import Actor
from tasks.workspace.current import current_config, current_workspace

DAILY_BACKUPS = 7


class _QueueTester:
    """`[queue] auto_test`: runs `queue test` in its own process whenever the queue changes."""

    def __init__(self) -> None:
        self._process: Tethered | None = None
        self._looked_at: object = None
        self._tested: object = None

    def start_if_due(self) -> None:
        if self._process and self._process.has_ended():
            self._process.stop()
            self._process = None
        if self._process or not current_config().queue.auto_test or not approved_tasks():
            return
        # Asking git about each task is slow, so that waits until something has moved.
        main = main_branch().commit
        if (now := (main, git.branch_heads(), last_event_id())) == self._looked_at:
            return
        self._looked_at, found = now, queue()
        lineup = (
            main,
            [(item.task_id, item.commit) for item in found.items if item.state != Queued.HELD],
        )
        if not found.has_untested:
            self._tested = None  # The same tasks are due again if their pass lapses.
        elif lineup != self._tested:
            self._tested = lineup  # If main itself fails, they all stay untested.
            command = python_running("cli.up.parts", "queue test", "{}")
            self._process = Tethered(command, stdout=STDERR)


def make_rounds(every: timedelta) -> NoReturn:
    tester = _QueueTester()

    def round_and_test() -> None:
        one_round()
        if not running_crew():  # It tests the queue itself.
            tester.start_if_due()

    repeat(round_and_test, every, at_once=True)


def one_round() -> None:
    record_loosened_rules(Actor())
    news, _readings = read_trackers(for_a_tick=True)
    for change in (*news, *sync_if_possible(Actor())):
        say(f"{change.task_id} {change.change}: {change.detail}")
    send_what_is_due(say)
    _back_up_once_a_day()


def send_what_is_due(tell: Callable[[str], None]) -> None:
    """Send the messages and the wakes, and `tell` how each went."""
    # A coordinator with no target reads the plan, where each wait shows without a wake.
    for item in send_everything(Actor(), only_to_targets=True).items:
        if item.outcome != Outcome.SUPPRESSED:
            tell(f"{item.task_id} {item.kind} to {item.to}: {item.outcome} {item.reason}".rstrip())


def _back_up_once_a_day() -> None:
    folder, name = backups_folder(current_workspace()), f"daily-{times.now().astimezone():%Y-%m-%d}"
    if not any(folder.glob(f"{name}.*")):
        say(f"Backed up to {back_up(name)}")
        dated = folder.glob("daily-????-??-??.*")
        backups = sorted(file for file in dated if file.suffix in (".db", ".jsonl"))
        for old in backups[:-DAILY_BACKUPS]:
            old.unlink()


def say(news: str) -> None:
    print(f"{times.now().astimezone():%H:%M:%S} {printable(news)}".rstrip(), file=sys.stderr)
