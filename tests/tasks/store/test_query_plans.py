"""The day's commands must not slow down as finished work piles up."""

import re

import pytest

from tests.support.plans import planned
from tests.support.proof import shop

__all__ = ["shop"]

WALKS_HISTORY = re.compile(
    r"SCAN .*\btasks_(task|event|review|evidence|statuschange)(?!.*task_open)"
)


@pytest.fixture
def engine():
    """A store this small would show nothing on PostgreSQL: see `test_postgres_plans`."""
    return "sqlite"


@pytest.mark.parametrize(
    "line",
    [
        "ready",
        "task-detail T-1",
        "claim T-2",
        "check",
        "worktree list",
        "review-waits list",
        "coordinator plan",
        "inbox --as reviewer",
        "queue",
        "submit --summary Done",
    ],
)
def test_a_command_reads_no_whole_table_of_tasks_or_facts(shop, monkeypatch, line):
    shop.submitted("--target-paths", "src/")
    shop("add T-2 --title Other --target-paths docs/")
    place = shop.tree if line.startswith(("check", "submit")) else shop.main

    steps = planned(monkeypatch, lambda: shop(line, role="builder", at=place))

    assert any("tasks_task" in step for step in steps)
    assert [step for step in steps if WALKS_HISTORY.match(step)] == []
