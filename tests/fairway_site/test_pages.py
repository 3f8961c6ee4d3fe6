import re
from datetime import timedelta
from html import unescape
from pathlib import Path

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from fairway_site.dashboard.page import NAVIGATION
from notifications.waits.contact import explained
from tests.fairway_site.project import PAGES, fill, run


def ids(text):
    return re.findall(r"T-\d+", text)


def test_every_empty_page_gives_a_command(read):
    for name in (name for group in NAVIGATION.values() for name in group):
        assert " fairway " in read("/" if name == "overview" else f"/{name}/"), name


def test_the_overview_puts_the_worst_first_with_its_command(fairway, clock, read):
    run(fairway, "add --title Late\nroute review T-1")
    clock.shift(timedelta(hours=30))
    run(
        fairway,
        """
        add --title Fresh
        route review T-2
        add --title Lost
        route review T-3
        record notification T-3 --domain reviewer --state failed --reason 'No such pane'
        add --title Held
        claim T-4 --as builder
        """,
    )
    plan, _, beside = read("/").partition("Who is working")

    assert plan.startswith("2 waits are stuck")
    assert re.findall("Lost|Late|Fresh", plan) == ["Lost", "Late", "Fresh"]
    assert "on reviewer stale, 1d 6h" in plan
    for item in fairway.items("coordinator", "plan"):
        assert item["command"] in plan
    assert "T-4 Held builder seen just now Recent activity T-4 Held Now in progress" in beside
    assert set(ids(read("/?show=stale").partition("Who is working")[0])) == {"T-1"}


def test_the_overview_counts_the_tasks_that_need_you_as_catch_up_does(fairway, read):
    run(fairway, "add --title Pay\nask T-1 Which? --as builder\nask T-1 When? --as builder")
    assert read("/").startswith("Nothing is stuck, but 1 task needs you")
    assert "2 Waits on you" in read("/")
    assert fairway("catch-up")["tally"]["need_you"] == 1


def test_review_waits_show_proof_and_filter_by_domain_and_state(fairway, clock, read):
    run(
        fairway,
        """
        add --title Pay --review-domains reviewer,builder
        route review T-1
        record notification T-1 --domain reviewer --state sent --provider codex --target pane
        record review T-1 --reviewer builder --verdict approve
        """,
    )
    clock.shift(timedelta(hours=3))
    row = "reviewer Pending Sent, no proof of delivery 3h ago via codex pane 3h due in 21h"

    assert row in read("/review-waits/")
    assert row in read("/review-waits/?domain=Reviewer&state=pending")
    assert row not in read("/review-waits/?domain=builder")
    assert "builder Approved" in read("/review-waits/?state=resolved")
    assert "No wait matches" in read("/review-waits/?state=stale")


def test_recording_proof_is_never_offered_as_a_fix(fairway, read):
    run(
        fairway,
        """
        add --title Pay
        route review T-1
        record handoff T-1 --to builder --payload Look
        record completion-handback T-1 --to coordinator --completion-state done --next-action Merge
        """,
    )
    for path in ("/", "/review-waits/", "/notifications/", "/tasks/T-1/"):
        labels = re.findall("(.{23}) fairway record notification", read(path))
        assert set(labels) == {"Only once they are told"}, path


@pytest.mark.parametrize(
    ("reason", "said"),
    [
        ("pane_not_found", "The tmux pane was not found."),
        ("http_502", "The webhook answered with HTTP 502."),
        ("my_own_words", "my_own_words"),
    ],
)
def test_a_failure_reads_as_words(fairway, read, reason, said):
    run(fairway, "add --title Pay\nroute review T-1")
    run(fairway, f"record notification T-1 --domain reviewer --state failed --reason {reason}")
    for path in ("/", "/review-waits/", "/tasks/T-1/"):
        assert said in read(path)
        assert reason not in read(path).replace(said, "")


def test_every_failure_in_the_manual_has_words():
    manual = (Path(__file__).parents[2] / "docs/reference/waits.md").read_text()
    table = manual.partition("| Cause | Reasons |")[2].partition("\n\n")[0]
    reasons = re.findall(r"`(\w+)`", table)

    assert "pane_closed" in reasons
    assert [reason for reason in reasons if explained(reason) == reason] == []


def test_the_audit_hides_settled_rows_until_asked(fairway, read):
    run(
        fairway,
        """
        add --title Pay
        route review T-1
        record notification T-1 --domain reviewer --state thread_steered
        """,
    )
    assert "No delivery needs action" in read("/notifications/")
    assert "reviewer Delivered Delivered to the thread" in read("/notifications/?all=1")


@pytest.mark.slow
def test_tasks_are_searched_filtered_sorted_and_paged(fairway, read):
    for number in range(1, 53):
        fairway("add", "--title", f"Task about {'tax' if number < 3 else 'shipping'}")
    run(fairway, "update T-9 --priority 0 --role builder --tag urgent\nset-status T-2 done")

    assert ids(read("/tasks/"))[:3] == ["T-9", "T-1", "T-3"]
    assert ids(read("/tasks/?page=2")) == ids(read("/tasks/?page=99")) == ["T-52"]
    assert ids(read("/tasks/?sort=-id"))[:2] == ["T-52", "T-51"]
    assert ids(read("/tasks/?role=builder&tag=urgent")) == ["T-9"]
    assert sorted(ids(read("/tasks/?q=tax"))) == ["T-1", "T-2"]
    assert ids(read("/tasks/?q=tax&status=open")) == ["T-1"]
    assert ids(read("/tasks/?q=tax&sort=-id")) == ["T-2", "T-1"]
    assert len({*ids(read("/tasks/?q=about")), *ids(read("/tasks/?q=about&page=2"))}) == 52
    assert "No task matches" in read("/tasks/?q=%22(*")
    assert "Showing 25 of 51" in read("/board/")


def test_the_board_has_columns_or_lanes_and_marks_what_is_stuck(fairway, clock, read):
    run(fairway, "add --title Old\nset-status T-1 done\nadd --title Pay --role builder")
    fairway("route", "review", "T-2")
    clock.shift(timedelta(days=8))
    run(fairway, "add --title Tax\nadd --title Ship\nset-status T-4 done")

    assert "To do 1 In progress 0 In review 1 Blocked 0 Done 1 T-3" in read("/board/")
    assert ids(read("/board/")) == ["T-3", "T-2", "T-4"]
    assert "builder T-2 P2 Pay Stuck For any role T-3" in read("/board/?lanes=role")
    assert ids(read("/board/?q=tax")) == ["T-3"]


def test_reports_have_tables_and_csv(fairway, clock, read):
    run(fairway, "add --title Pay\nclaim T-1")
    clock.shift(timedelta(hours=2))
    fairway("set-status", "T-1", "done")

    assert "1 Finished 0 Open at the end 2h Median cycle time" in read("/reports/")
    response = Client().get("/reports/cycle_time.csv?since=2026-03-01&until=2026-03-01")
    assert response.text == "tasks,median_seconds,p90_seconds\r\n"
    response = Client().get("/reports/cycle_time.csv?since=7d")
    assert response.text == "tasks,median_seconds,p90_seconds\r\n1,7200,7200\r\n"
    assert response["Content-Disposition"].startswith('attachment; filename="cycle_time_2026-02')
    assert "'soon' is not a time" in read("/reports/?since=soon")
    refused = Client().get("/reports/?since=2026-03-09&until=2d").text
    assert 'type="date" name="since" value="2026-03-09"' in refused
    assert 'type="text" name="until" value="2d"' in refused
    assert "The CSV has all" in read("/reports/?since=2020-01-01")


@pytest.mark.slow
def test_recipes_memory_and_packs(fairway, repo, read):
    fill(fairway, repo)

    for page in ("/recipes/", "/reports/"):
        assert "From OLD source facts: 1 evidence fairway add --recipe" in read(page)
        assert "Only in the body" not in read(page)
    memory = read("/memory/")
    assert "Owner builder review due in 6d" in memory
    assert "No source facts It cites no checkpoint" in memory
    assert "History: 2 revisions" in memory

    assert "feat-pay with feat-tax README.md" in read("/context/conflicts/")
    assert "section: touched-files" in read("/context/?type=lane&id=feat-pay")
    assert "section: touched-files" not in read("/context/?type=lane&id=feat-pay&level=lite")
    assert "fairway pack refresh lane feat-tax" in read("/context/?type=lane&id=feat-tax")
    download = Client().get("/context/pack.md?type=lane&id=feat-pay&level=deep").text
    assert download == fairway("pack", "show", "lane", "feat-pay", "--level", "deep")["text"]

    repo.git("update-ref", "refs/heads/feat/pay", "main")
    assert "feat-pay Not checked" in read("/context/")
    assert "the branch feat/pay moved" in read("/context/freshness/")
    chosen = "type=lane&id=feat-pay&level=deep"
    assert "Download Not checked Version 1" in read(f"/context/?{chosen}")
    assert re.search("Stale Version 1.* moved$", read(f"/context/freshness/?{chosen}&only=chosen"))
    for page in (f"now/?{chosen}", "stack/?lane=feat-pay&level=deep"):
        assert f'"/context/?{chosen}#viewer">Back' in unescape(
            Client().get(f"/context/{page}").text
        )


@pytest.mark.slow
def test_queries_do_not_grow_with_the_work_and_no_page_runs_git(fairway, repo, read, monkeypatch):
    fill(fairway, repo)

    def counts():
        found = {}
        with monkeypatch.context() as patch:
            patch.delattr("subprocess.Popen")
            for page in PAGES:
                with CaptureQueriesContext(connection) as queries:
                    read(page)
                found[page] = len(queries)
        return found

    few = counts()
    for number in range(3):
        run(
            fairway,
            f"""
            add N{number} --title More --dependencies PAY --track t{number} --tag t{number}
            route review N{number}
            record handoff N{number} --to builder --payload More
            record evidence PAY --command-text more --result pass
            memory update --track t{number} --owner builder --review-by 7d
            recipe extract --task OLD --name r{number}
            """,
        )
    assert counts() == few


@pytest.mark.parametrize(
    ("path", "status", "said"),
    [
        ("/tasks/T-404/", 404, "There is no task T-404. fairway list --status all Search for"),
        ("/tasks/a b/", 404, "That is not a task's id."),
        ("/nowhere", 404, "There is no page at this address."),
        ("/reports/nothing.csv", 404, "The report has no such figure."),
        ("/context/pack.md", 404, "No project pack is stored"),
        ("/context/?level=all", 400, "'all' is not one of lite, standard, deep."),
        ("/tasks/?status=nearly", 400, "'nearly' is not a state."),
        ("/tasks/?tag=%00", 400, "The address holds a NUL."),
        ("/tasks/?q=" + "a" * 501, 400, "A search is at most 500 characters."),
        ("/tasks/?page=-x&sort=notes", 200, "No tasks yet"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_address_says_what_is_wrong(read, path, status, said):
    assert said in read(path, status)


def test_a_missing_slash_is_added(workspace):
    assert Client().get("/tasks/T-1?page=2")["Location"] == "/tasks/T-1/?page=2"


def test_a_broken_config_is_explained(read, configure):
    configure("[gates]\nallow_self_review = 3")
    assert "allow_self_review" in read("/", 503)
