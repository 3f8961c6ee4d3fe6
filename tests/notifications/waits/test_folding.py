"""A real-sized imported backlog buries nothing."""

import re

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from notifications.waits.plan import coordinator_plan


def import_backlog(team, folder, count):
    """One task in twenty is blocked, and one in twenty is started with no holder."""
    states = ["blocked", "in progress", *["todo"] * 9, *["done"] * 9]
    lines = [f"OLD-{n},Old task {n},{states[n % 20]},2025-06-01" for n in range(count)]
    (sheet := folder / "backlog.csv").write_text("\n".join(["id,title,status,created", *lines]))
    team("import", sheet)


@pytest.mark.slow
def test_one_question_is_first_among_two_thousand_tasks(clock, team, tmp_path, hours):
    team("add", "MINE", "--title", "Blocked here")
    team("set-status", "MINE", "blocked", "--reason", "No key")
    team("route", "review", "T-1")
    hours(1)
    import_backlog(team, tmp_path, 2000)
    question = team("ask", "OLD-2", "Per user or per key?", "--option", "Per key")["id"]

    page = Client().get("/").text
    rows = re.findall(r'<li id="plan-([a-z_]+)-([A-Z]+)', page)
    assert rows[0] == ("question", "OLD")
    assert page.index(f"fairway answer {question} &#x27;Per key&#x27;") < page.index("plan-blocked")
    assert {("blocked", "MINE"), ("review_wait", "T")} <= {*rows}
    assert len(rows) == 8
    assert '<a class="link" href="/?kind=blocked">Blocked: 98 more</a>' in page
    assert Client().get("/?kind=blocked&page=3").text.count('id="plan-blocked') == 1

    plan = team("coordinator", "plan")
    assert (plan["total"], [item["folded"] for item in plan["items"]].index(True)) == (203, 8)
    assert {fold["kind"]: fold["count"] for fold in plan["folds"]} == {
        "blocked": 98,
        "unattended": 97,
    }
    text = team.text("coordinator", "plan").out
    assert "98 more of the kind blocked: fairway coordinator plan --kind blocked" in text
    assert len(text.splitlines()) < 40
    assert len(team.text("catch-up").out.splitlines()) < 50
    assert team.text("coordinator", "plan", "--limit", 0).out.count("  blocked  ") == 101


@pytest.mark.slow
@pytest.mark.parametrize("count", [1, 12])
def test_the_plan_takes_a_fixed_number_of_queries_with_every_table_in_use(team, count):
    team("add", "GONE", "--title", "x")
    for number in range(count):
        team("add", f"A-{number}", "--title", "x", "--depends-on", "GONE", "--due", "2020-01-01")
        team("add", task := f"B-{number}", "--title", "x")
        team("claim", task, "--as", "builder")
        team("ask", task, "Which?")
        team(
            "record",
            "completion-handback",
            task,
            "--to",
            "reviewer",
            "--next-action",
            "Go",
            "--state",
            "failed",
            "--reason",
            "x",
        )
    team("set-status", "GONE", "cancelled")
    with CaptureQueriesContext(connection) as captured:
        assert coordinator_plan().total == 4 * count
    assert sum(query["sql"].lstrip("(").startswith("SELECT") for query in captured) == 25
