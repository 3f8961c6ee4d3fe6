"""What `up` does at intervals: a sync, sending what is undelivered, and the day's backup."""

import sys
from datetime import timedelta
from typing import NoReturn

from cli.up.queue_tester import QueueTester
from notifications.delivery.dispatch import Outcome
from notifications.delivery.tick import send_everything
from notifications.trackers.sync import read_trackers
from tasks import times
from tasks.actors import Actor
from tasks.store.keeping import backups_folder
from tasks.store.transaction import record_loosened_rules
from tasks.store.upgrade import back_up
from tasks.store.waiting import repeat
from tasks.sync import sync_if_possible
from tasks.text import printable
from tasks.workspace import current_workspace

DAILY_BACKUPS = 7


def make_rounds(every: timedelta) -> NoReturn:
    tester = QueueTester()
    repeat(lambda: _round(tester), every, at_once=True)


def _round(tester: QueueTester) -> None:
    record_loosened_rules(Actor())
    news, _readings = read_trackers(for_a_tick=True)
    for one in (*news, *sync_if_possible(Actor())):
        _say(f"{one.task_id} {one.change}: {one.detail}")
    # A coordinator with no target reads the plan, where each wait shows without a wake.
    for item in send_everything(Actor(), only_to_targets=True).items:
        if item.outcome != Outcome.SUPPRESSED:
            _say(f"{item.task_id} {item.kind} to {item.to}: {item.outcome} {item.reason}")
    _back_up_once_a_day()
    tester.start_if_due()


def _back_up_once_a_day() -> None:
    folder, name = backups_folder(current_workspace()), f"daily-{times.now().astimezone():%Y-%m-%d}"
    if not any(folder.glob(f"{name}.*")):
        _say(f"Backed up to {back_up(name)}")
        dated = folder.glob("daily-????-??-??.*")
        backups = sorted(one for one in dated if one.suffix in (".db", ".jsonl"))
        for old in backups[:-DAILY_BACKUPS]:
            old.unlink()


def _say(news: str) -> None:
    print(f"{times.now().astimezone():%H:%M:%S} {printable(news)}".rstrip(), file=sys.stderr)
