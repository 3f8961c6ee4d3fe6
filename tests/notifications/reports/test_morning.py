"""The morning's summary: its sentence, what is to decide, and what is ready to land."""

import re
from datetime import timedelta

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tasks.actions.claim import claim
from tasks.actions.crew import end_run
from tasks.core import times
from tasks.models import Submission
from tasks.models.crew import Ended
from tasks.store.transaction import write
from tasks.workspace.actors import Actor
from tests.fairway_site.conftest import read
from tests.fairway_site.serving import serve
from tests.support.crew_runs import new_run, step_actor, take_step
from tests.support.morning import COMMIT, add_ready
from tests.support.night import Builder, files_on
from tests.support.paste import paste
from tests.support.proof import shop

__all__ = ["read", "serve", "shop"]

SKIPS = {"tests_kept": "it skips 1 test: test_vat (new)"}


def decided(summary):
    return [(row["task_id"], row["behind"]) for row in summary["decide"]["items"]]


def commands(row):
    return {one["label"]: one["command"] for one in row["commands"]}


def test_the_terminal_and_the_page_tell_the_night_in_the_same_order(clock, shop, read, hours):
    run = new_run()
    add_ready("T-1", title="Plain")
    add_ready("T-2", title="Went round", rounds=2)
    add_ready("T-3", title="Skips", warns=SKIPS, summary="VAT is shown")
    add_ready("T-4", title="On top", needs=["T-3"], rounds=1)
    for line in ("T-5", "T-6", "T-7 --depends-on T-6", "T-8 --depends-on T-7"):
        shop(f"add {line} --title Open")
    for line in ("T-5 'Which colour?'", "T-6 'Per user?'", "T-6 'Per key?'"):
        shop(f"ask {line}", role="builder")
    take_step(run, "T-1", cost_usd=11.4)
    hours(6)
    end_run(run, Ended.NEEDS_PERSON, "No agent can take T-5 any further.")

    summary = shop("catch-up")

    headline = "4 of 8 tasks are ready to land, 2 need you, and 2 could not start. $11.40 in 6h."
    assert summary["headline"] == headline
    assert decided(summary) == [("T-6", ["T-7", "T-8"]), ("T-5", [])]
    ready = summary["ready"]
    assert [
        (row["task_id"], row["holds_back"], [risk["text"] for risk in row["risks"]])
        for row in ready["risky"]["items"]
    ] == [
        ("T-3", ["T-4"], ["it skips 1 test: test_vat (new)"]),
        ("T-2", [], ["it was sent back 2 times, last by reviewer: No test"]),
    ]
    assert [*commands(ready).values()] == ["fairway land", "fairway land --without T-2,T-3"]
    for shown in (shop.say("catch-up").out, read("/catch-up/")):
        words = (headline, "2 tasks wait behind it", "Per user?", "Per key?", "Which colour?")
        words += ("fairway land", "test_vat", "VAT is shown", "Went round", "Plain", "Added")
        places = [shown.index(word) for word in words]
        assert places == sorted(places)
    assert "2 tasks to look at first: T-2, T-3." in read("/")


def test_a_parent_passes_on_what_it_waits_for_and_is_no_work_itself(fairway):
    for line in ("A", "P --depends-on A", "C --parent P", "D --depends-on P", "E"):
        fairway("add", *line.split(), "--title", "Work")
    fairway("ask", "A", "Why?", "--as", "builder")
    summary = fairway("catch-up")
    assert decided(summary) == [("A", ["C", "D"])]
    assert (
        summary["headline"] == "1 of 4 tasks needs you, 2 could not start, and 1 has not started."
    )


def test_the_first_page_leads_to_the_night_and_the_tracks_to_its_plan(clock, fairway, read, hours):
    for line in ("P --title Basket", "C --parent P --title Work"):
        fairway("add", *line.split())
    assert "Catch up on" not in read("/")
    take_step(run := new_run(), "C", cost_usd=2)
    hours(1)
    end_run(run, Ended.NEEDS_PERSON, "No agent could take C any further.")

    assert re.search(r"The crew stopped with work left\..*\$2\.00 of .*Catch up on", read("/"))
    assert read("/tracks/").endswith("P Basket Open the plan")
    assert ("Evidence" in read("/tasks/P/"), "Evidence" in read("/tasks/C/")) == (False, True)


@pytest.mark.slow
def test_a_review_that_needs_a_person_says_what_to_look_at(shop):
    config = (shop.main.path / ".fairway/config.toml").read_text()
    shop.start("--review-domains", "operator").commit(
        {".fairway/config.toml": f"{config}\n# Looser\n"}
    )
    shop.builder("submit")
    [row] = shop("catch-up")["decide"]["items"]
    said = "It needs a person's review. Look: it changes .fairway/config.toml"
    assert row["matters"][0]["text"].startswith(said)


def risks(shop):
    rows = shop("catch-up")["ready"]["risky"]["items"]
    return [risk["text"] for row in rows for risk in row["risks"]]


@pytest.mark.slow
def test_work_that_a_person_sent_back_deserves_a_look_until_a_person_approves_it(shop):
    shop.approved()
    shop("review T-1 --changes -m Wrong --domain reviewer", role="operator")
    shop.submit({"src/new.py": "new \n"})
    shop.approve()
    assert risks(shop) == ["operator sent it back, and reviewer then approved its revision: Wrong"]
    [row] = shop("catch-up")["sent_back"]["items"]
    assert row["text"] == "operator, for reviewer, asked for changes: Wrong"
    shop("review T-1 --approve --domain reviewer", role="operator")
    assert risks(shop) == []


@pytest.mark.slow
def test_a_commit_that_is_approved_as_it_was_sent_back_deserves_a_look(shop):
    shop.submitted()
    for reason in ("Wrong", "Still wrong"):
        shop("review T-1 --changes -m", reason, role="reviewer")
        shop.builder("submit --summary Fixed")
    shop.approve()
    assert risks(shop) == [
        "reviewer sent it back, and then approved the very same commit: Still wrong",
        "it was sent back 2 times, last by reviewer: Still wrong",
    ]


@pytest.mark.slow
def test_a_task_that_ends_with_no_change_is_counted_and_can_be_done_again(shop, read):
    shop.start("--target-paths", "src/")
    [warned] = shop.builder("submit --no-change --summary 'Already there'")["warnings"]
    assert warned["detail"] == "it changes nothing, though it has paths: src/"
    shop.approve()
    shop("sync")
    assert shop("catch-up")["headline"] == "1 task ended with no change."
    for shown in (shop.say("catch-up").out, read("/catch-up/")):
        assert re.search("(?s)Done with no change.*changed nothing: Already there", shown)
        assert "set-status T-1 todo --reopen --reason" in shown

    shop("set-status T-1 todo --reopen --reason 'It is not there'")
    assert shop("catch-up")["headline"] == "1 task has not started."
    assert "It is not there" in shop.builder("next")["text"]
    shop.builder("submit --no-change --summary 'It is'")
    shop("sync")
    [row] = shop("catch-up")["decide"]["items"]  # The old approval does not close it.
    assert "Look: it has been reopened since it was last approved." in row["matters"][0]["text"]


@pytest.mark.slow
def test_it_says_when_main_has_moved_behind_its_back(shop, read):
    def says_so():
        views = (shop.say("catch-up").out, read("/catch-up/moved/"))
        return {"has moved since the last sync" in shown for shown in views}

    shop.approved()
    shop("land")
    assert says_so() == {False}
    shop.main.git("revert", "--no-edit", "-m1", "HEAD")
    assert says_so() == {True}
    shop("sync")
    assert says_so() == {False}


@pytest.mark.slow
def test_work_on_a_cancelled_base_comes_after_the_decision_and_is_untested(shop, read):
    builder = Builder(shop, "one")
    for task, options in (("T-1", ""), ("T-2", "--depends-on T-1"), ("T-3", "--depends-on T-2")):
        shop(f"add {task} --title 'Work {task}' {options}")
        builder.build(task)
        shop("queue test")
    shop("set-status T-1 cancelled")
    shop("review T-2 --approve -m Again", role="reviewer")  # Its wait is now the younger one.
    assert read("/").index("Work T-2") < read("/").index("Work T-3")

    shop("update T-2 --remove-dependency T-1")
    assert "yet to test T-2" in shop("catch-up")["ready"]["remarks"][0]
    shop("queue test")
    assert shop("catch-up")["ready"]["remarks"] == []


@pytest.mark.slow
def test_an_escalated_task_offers_only_what_settles_it_and_then_needs_no_decision(shop, read):
    shop.submitted()
    shop("review T-1 --reject -m Wrong", role="reviewer")
    shop.tree.git("reset", "--hard", "main")
    assert "route review" not in read("/tasks/T-1/gates/")
    shop("release T-1")
    assert (decided(shop("catch-up")), shop("coordinator plan")["items"]) == ([], [])
    assert [row["id"] for row in shop("ready")["items"]] == ["T-1"]


def test_a_command_that_only_records_a_delivery_does_not_lead(team):
    team.handback("--as", "builder")
    [row] = team("catch-up")["decide"]["items"]
    assert row["matters"][0]["commands"][0]["command"] == "fairway inbox --as coordinator"
    assert [one["records_proof"] for one in row["deliveries"]] == [True]
    assert "record notification" not in team.text("catch-up").out


@pytest.mark.slow
def test_its_commands_send_risky_work_back_and_land_the_rest(shop):
    builder = Builder(shop, "one")
    shop("add T-1 --title Risky --target-paths src/")
    builder.start("T-1")
    builder("update T-1 --acceptance 'It may be slow'")
    builder("add T-4 --title Half --split-from T-1")
    shop("update T-4 --defer-until 3d")
    builder.hand_in("T-1", {"requirements.txt": "left-pad\n", "conftest.py": "a = 1\nb = 2\n"})
    shop("review T-1 --approve", role="reviewer")
    shop("queue test")
    for task, options in (("T-2", "--depends-on T-1"), ("T-3", "")):
        shop(f"add {task} --title Plain {options}")
        Builder(shop, task).build(task)

    [risky] = shop("catch-up")["ready"]["risky"]["items"]

    names = ["check_settings", "scope", "dependency_files", "contract", "split"]
    assert [risk["name"] for risk in risky["risks"]] == names
    assert (risky["size"], risky["holds_back"]) == ({"files": 2, "added": 3, "removed": 0}, ["T-2"])
    reasons = [risk["text"] for risk in risky["risks"]]
    assert shop("queue")["items"][0]["warnings"] == reasons
    assert shop("land --dry-run")["landed"][0]["warnings"] == reasons
    assert paste(commands(risky)["Read it"]) == paste(commands(risky)["Land the rest"]) == 0
    assert {"src/T-3.py", "src/T-2.py", "conftest.py"} & files_on(shop) == {"src/T-3.py"}
    assert paste(commands(risky)["Send it back"]) == 0
    summary = shop("catch-up")
    assert (summary["ready"]["total"], decided(summary)) == (0, [])
    assert summary["headline"] == "1 of 4 tasks has landed, 2 are under way, and 1 has not started."
    assert "main is 2 commits ahead of origin/main." in shop.say("catch-up").out
    assert paste(summary["upstream"]["command"]) == 0
    assert shop("catch-up")["upstream"]["ahead"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["a new commit", "a conflict", "main fails", "main diverged"])
def test_what_land_would_not_land_is_not_ready(shop, fault):
    shop.approved()
    assert shop("catch-up")["ready"]["total"] == 1
    if fault == "a new commit":
        shop.tree.commit({"src/new.py": "newer\n"})
    elif fault == "a conflict":
        shop.main.commit({"src/new.py": "other\n"})
    elif fault == "main fails":
        shop.main.commit({"src/bug.py": "BUG\n"})
        shop.say("queue test")
    else:
        shop.main.git("push", "origin", f"{shop.main.commit({'theirs': ''})}:main")
        shop.main.git("commit", "--amend", "-m", "Ours")
    shop("sync")

    summary = shop("catch-up")

    assert (summary["ready"]["total"], shop.say("land").status) == (0, 1)
    assert "ready" not in summary["headline"]
    if fault.startswith("main"):
        assert (summary["headline"], decided(summary)) == ("1 task cannot land.", [(None, ["T-1"])])
    if fault == "main fails":
        shop.main.commit({"src/bug.py": "mended\n"})
        shop("sync")
        assert shop("catch-up")["ready"]["total"] == 1


def test_its_land_takes_no_task_that_it_has_not_listed(shop):
    add_ready("T-1")
    add_ready("T-2", checks=[{"name": "handbacks", "ok": False, "detail": "", "stops": ["merge"]}])
    summary = shop("catch-up")
    assert [*commands(summary["ready"]).values()] == ["fairway land --without T-2"]
    assert decided(summary) == [("T-2", [])]


def test_a_long_night_stays_in_the_summary_and_all_its_runs_count(clock, fairway, hours):
    fairway("add", "--title", "Work")
    take_step(run := new_run(), "T-1", cost_usd=2)
    hours(15)
    end_run(run, Ended.NEEDS_PERSON, "No agent can take T-1 any further.")
    hours(48)
    assert fairway("catch-up")["headline"] == "1 task has not started. $2.00 in 15h."

    for cost in (1, 3):
        run = new_run()
        hours(1)
        take_step(run, "T-1", cost_usd=cost)
        end_run(run, Ended.NEEDS_PERSON, "No agent can take T-1 any further.")
    assert fairway("catch-up")["headline"] == "1 task has not started. $4.00 in 2h."


def test_an_interrupted_crew_is_one_row_with_its_command(clock, fairway):
    run = new_run()
    for task in ("T-1", "T-2"):
        fairway("add", task, "--title", "Work")
        claim(step_actor("builder", task), task)
    end_run(run, Ended.INTERRUPTED, "It was interrupted. The next run goes on from here.")
    summary = fairway("catch-up")
    assert (decided(summary), summary["stuck"]["total"]) == ([(None, ["T-1", "T-2"])], 0)
    assert "      Go on: fairway crew\n" in fairway.text("catch-up").out


@pytest.mark.slow
def test_more_tasks_take_no_more_queries(shop, read):
    counts = []
    for numbers in (range(1), range(1, 6)):
        for number in numbers:
            add_ready(f"A-{number}", warns=SKIPS, rounds=2)
            add_ready(f"B-{number}", needs=[f"A-{number}"])
            shop(f"add C-{number} --title Open --depends-on B-{number}")
            shop(f"ask C-{number} Why?", role="builder")
        with CaptureQueriesContext(connection) as queries:
            read("/catch-up/")
        counts.append(len(queries))
    assert counts[0] == counts[1]


@pytest.mark.slow
def test_a_visit_shows_one_period_however_often_the_page_is_loaded(fairway, serve):
    browser = serve().http

    def added(path="/catch-up/", **headers):
        return re.findall(r'href="/tasks/(T-\d)/"', browser.get(path, headers=headers).text)

    def pretend_hours_have_passed(count):
        [cookie] = browser.cookies.jar
        stamps = (float(stamp) - count * 3600 for stamp in cookie.value.split("_"))
        cookie.value = "_".join(map(str, stamps))

    for title, hours_ago in (("Old", 40), ("In the night", 20)):
        with time_machine.travel(times.now() - timedelta(hours=hours_ago)):
            fairway("add", "--title", title)
    assert added() == []
    pretend_hours_have_passed(30)
    assert added() == added() == added(**{"HX-Request": "true"}) == ["T-2"]
    assert (added("/catch-up/?since=7d"), added()) == (["T-2", "T-1"], ["T-2"])
    pretend_hours_have_passed(5)
    assert (added(**{"HX-Request": "true"}), added()) == (["T-2"], [])
    for cookie in browser.cookies.jar:
        cookie.value = "nan_1e99"
    assert browser.get("/catch-up/").status_code == 200


def test_a_ready_task_is_described_by_its_work_and_by_its_last_revision(shop):
    add_ready("T-1", summary="VAT is shown")
    with write(Actor()) as writer:
        writer.append(Submission(task_id="T-1", commit=COMMIT, summary="Mended the typo"))

    assert [row["summary"] for row in shop("catch-up")["ready"]["others"]["items"]] == [
        "VAT is shown (Later: Mended the typo)"
    ]
