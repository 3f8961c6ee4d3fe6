"""PostgreSQL plans by the size of a table, so these use a store with some history."""

import json

import pytest
from django.db import connection

from notifications.waits.facts import summaries_of
from tasks.records.backlog import ids_of, unfinished
from tests.support.plans import planned


@pytest.fixture
def engine():
    return "postgres"


@pytest.fixture
def scanned(fairway, tmp_path, monkeypatch):
    """Does some work, and gives the tables that it read whole."""
    tasks = [
        {"id": f"T-{number}", "title": "Work", "status": "done" if number % 10 else "blocked"}
        for number in range(1, 2001)
    ]
    (backlog := tmp_path / "tasks.json").write_text(json.dumps({"tasks": tasks}))
    fairway("import", backlog)
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE")

    def tables(work):
        steps = planned(monkeypatch, work)
        assert any("tasks_event" in step for step in steps)
        return {step.split("Seq Scan on ")[1].split()[0] for step in steps if "Seq Scan" in step}

    return tables


def test_one_task_is_read_without_reading_the_others(fairway, scanned):
    tables = scanned(lambda: fairway("task-detail", "T-1"))

    assert tables & {"tasks_task", "tasks_statuschange", "tasks_event"} == set()


def test_the_open_tasks_are_read_without_reading_every_event(scanned):
    assert "tasks_event" not in scanned(lambda: summaries_of(ids_of(unfinished())))
