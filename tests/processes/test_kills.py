"""`kill -9` at random moments. With STRESS=1, each trial has many more rounds."""

import os
import random
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest
from django.db import connection

from tasks.models import Dependency, Event, StatusChange, Tag, Task
from tasks.store.connection import engine as store_engine
from tasks.store.connection import first_column
from tasks.store.version import applied_migrations, known_migrations
from tests.support.cli import ROOT, finish, spawn
from tests.support.release import LaterRelease
from tests.support.stores import backlog, contents

pytestmark = [pytest.mark.trial, pytest.mark.slow]

ROUNDS = 30 if os.environ.get("STRESS") == "1" else 2

# One process runs command after command, so that a kill finds it writing and not starting up.
WRITER = """
import itertools, os, sys
sys.path.insert(0, sys.argv[1])
os.environ["DJANGO_SETTINGS_MODULE"] = "fairway_site.settings"
from cli.main import run
for n in itertools.count():
    assert not run(["add", f"{sys.argv[2]}-{n}", "--title=x", "--tag=a,b", "--parent=T-1"])
"""


@pytest.fixture
def chance():
    return random.Random(7)


def locked():
    if connection.vendor == "postgresql":
        here = "database = (SELECT oid FROM pg_database WHERE datname = current_database())"
        return bool(first_column(f"SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND {here}"))
    with closing(sqlite3.connect(connection.settings_dict["NAME"], timeout=0, uri=True)) as store:
        try:
            store.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            return True
        return False


def wait_for_its_write(process):
    while not locked() and process.poll() is None:
        time.sleep(0.002)


def write_time(process):
    """How long the process takes from the start of its write to its exit."""
    wait_for_its_write(process)
    start = time.monotonic()
    assert finish(process).status == 0
    return time.monotonic() - start


def kill(process, after):
    wait_for_its_write(process)
    time.sleep(after)
    process.kill()
    outcome = finish(process)
    # A server may still be finishing what the process last sent it.
    with store_engine().write_lock():
        return outcome


def test_killed_writers_lose_nothing_that_they_reported(fairway, chance):
    fairway("add", "--title", "Parent")
    for round_ in range(ROUNDS):
        command = [sys.executable, "-c", WRITER, ROOT]
        writers = [
            subprocess.Popen([*command, f"{name}{round_}"], stdout=subprocess.PIPE, text=True)
            for name in "AB"
        ]
        lines = [writer.stdout.readline() for writer in writers]
        for writer in writers:
            time.sleep(chance.uniform(0, 0.1))
            writer.kill()
        for writer in writers:
            with writer:
                lines += writer.stdout.readlines()

        reported = {line.split()[1].rstrip(":") for line in lines}
        assert reported <= set(Task.objects.values_list("id", flat=True))
        assert fairway("db", "check")["ok"]
    tasks = Task.objects.count()
    assert (Event.objects.count(), StatusChange.objects.count()) == (tasks, tasks)
    assert Tag.objects.count() == 2 * (tasks - 1)


def test_a_killed_import_leaves_all_or_nothing(fairway, chance, tmp_path):
    size, left = 1000, []
    longest = write_time(spawn("import", backlog(tmp_path / "tasks.json", size)))
    for round_ in range(ROUNDS):
        before = Task.objects.count()
        source = backlog(tmp_path / "tasks.json", size, f"R{round_}")
        outcome = kill(spawn("import", source), after=round_ and chance.uniform(0, longest))

        left.append(Task.objects.count() - before)
        assert left[-1] in ([size] if outcome.status == 0 else [0, size])
        assert fairway("db", "check")["ok"]
    imports = Task.objects.count() // size
    assert (Event.objects.count(), Dependency.objects.count()) == (
        imports * size,
        imports * (size - 1),
    )
    assert 0 in left


def test_a_killed_upgrade_leaves_the_old_store_or_the_new(
    fairway, chance, new_store, engine, tmp_path, monkeypatch
):
    (tmp_path / "later").mkdir()
    later = LaterRelease(tmp_path / "later")
    source = backlog(tmp_path / "tasks.json", 200)

    def older_store(name):
        (tmp_path / name).mkdir()
        monkeypatch.setenv("FAIRWAY_DATABASE_URL", new_store(engine, tmp_path / name))
        fairway("import", source)
        return contents(tmp_path)

    older_store("timed")
    longest = write_time(later.spawn("list"))
    for round_ in range(ROUNDS):
        before = older_store(f"round{round_}")
        outcome = kill(later.spawn("list"), after=chance.uniform(0, longest))

        added = len(applied_migrations() - known_migrations())
        assert added in ([2] if outcome.status == 0 else [0, 2])
        assert added or (contents(tmp_path) == before and fairway("db", "check")["ok"])
        assert later.run("list").status == 0
        assert later.run("db", "check").status == 0
        assert first_column("SELECT COUNT(*) FROM tasks_task WHERE estimate > 0") == [200]
