import re
import shlex
import shutil
from datetime import timedelta

import pytest
from django.test import Client

from tasks.models import Event
from tests.fairway_site.project import fill, run
from tests.support.paste import paste


@pytest.mark.slow
def test_a_reviewer_can_decide_with_the_commands_on_the_page(fairway, repo, read):
    run(fairway, "add --title Pay\nroute review T-1")
    head = repo.git("rev-parse", "HEAD")[:12]
    page = read("/tasks/t-1/")
    approve = re.search("Approve it fairway (.*?) Ask for changes fairway (.*?) Commit", page)

    assert "Fail: Reviews reviewer has not approved" in page
    assert f"Commit {head} Review signature {fairway('show', 'T-1')['review_signature']}" in page
    assert paste(f"fairway {approve[2]}") == 0
    assert "reviewer Changes requested" in read("/tasks/T-1/")
    assert fairway(*shlex.split(approve[1]))["commit"] == head
    assert "Not proven: 2 gates could not be checked" in read("/tasks/T-1/gates/")
    fairway("update", "T-1", "--commit", repo.commit())
    assert f"reviewer approved {head}, and that has lapsed" in read("/tasks/T-1/")


def test_only_a_ready_task_offers_to_be_claimed(fairway, read):
    run(fairway, "add --title First\nadd --title Then --dependencies T-1")
    assert "Ready to be claimed" in read("/tasks/T-1/")
    assert "Not started: it waits for T-1" in read("/tasks/T-2/")
    assert "fairway claim" not in read("/tasks/T-2/")


def test_evidence_says_who_saw_it_and_failures_block(fairway, repo, read):
    run(fairway, "add --title Pay\nclaim T-1\nrun T-1 -- true")
    failed = run(fairway, "record evidence T-1 --command-text lint --result fail --artifact a.log")
    page = read("/tasks/T-1/")

    assert "Fail: Latest results the latest result of `lint` is fail" in page
    assert "Fail lint Reported operator just now a.log Pass true Observed" in page
    run(fairway, f"record evidence-retract T-1 --evidence-id {failed['id']} --reason Typo")
    page = read("/tasks/T-1/")
    assert "Fail: Latest results" not in page
    assert f"retracted evidence {failed['id']} Typo" in page


def test_handbacks_show_delivery_age_and_what_superseded_them(fairway, clock, read):
    run(fairway, "add --title Pay\nclaim T-1 --as builder")
    run(fairway, "live-window record T-1 --phase gate-running")
    handback = "record completion-handback T-1 --to coordinator --completion-state merge-ready"
    old = run(fairway, f"{handback} --next-action Wait")["handoff_id"]
    new = run(
        fairway,
        f"{handback} --next-action Merge --state sent --provider codex --target thread-7"
        " --evidence out.md --approval-boundary 'Code only'",
    )["handoff_id"]
    run(
        fairway,
        f"record completion-handback-supersede T-1 --handoff-id {old}"
        f" --replacement-handoff-id {new} --reason Outdated --evidence why.md",
    )
    clock.shift(timedelta(hours=26))
    page = read("/tasks/T-1/")

    assert (
        f"Handback {new} to coordinator No proof of delivery Stale from operator, 1d ago"
        " Next action Merge"
        " Outcome Merge ready · the task is in progress, its live window at gate-running"
        " Delivery Sent, no proof of delivery · via codex thread-7"
        " Deadline 2h ago · stale for 2h Approval boundary Code only Evidence out.md"
        " Only once they are told fairway record notification T-1"
    ) in page
    assert f"Superseded 1d ago by handback {new} Outdated why.md" in page
    run(fairway, "live-window record T-1 --phase closeout --next-owner reviewer")
    assert "Closeout waits on reviewer Not handed back" in read("/tasks/T-1/")


@pytest.mark.slow
def test_every_command_of_the_plan_is_on_its_tasks_page(fairway, clock, read):
    run(
        fairway,
        """
        add --title Quiet
        claim T-1 --as builder
        checkpoint record T-1 --summary Profiling
        record handoff T-1 --to reviewer --payload 'Which index?'
        record completion-handback T-1 --to coordinator --completion-state done --next-action Merge
        wait add --task T-1 --on Staging
        add --title Ignored
        route review T-2
        record notification T-2 --domain reviewer --state thread_steered
        add --title Approved
        route review T-3
        record review T-3 --reviewer reviewer --verdict approve
        live-window record T-3 --phase closeout
        """,
    )
    clock.shift(timedelta(days=3))
    plan = fairway.items("coordinator", "plan")

    assert {item["kind"] for item in plan} == {
        *("review_wait", "review_complete", "completion_handback", "handoff", "closeout", "wait"),
        *("stale_claim", "stale_checkpoint"),
    }
    for item in plan:
        assert item["command"] in read(f"/tasks/{item['task_id']}/"), item["kind"]
    assert "Needs attention 3" in read("/tasks/T-1/")
    assert "Needs attention" not in read("/tasks/T-2/")


@pytest.mark.slow
def test_the_panels_ask_git_and_say_when_it_is_not_there(fairway, repo, read):
    fill(fairway, repo)

    assert "it changed what it must not touch: auth/keys.py" in read("/tasks/PAY/gates/")
    assert (
        "Created auth/keys.py +1 −0 Must not touch Modified README.md +1 −1 Outside its paths"
        " Created src/pay.py +1 −0 1 forbidden, 1 outside its paths."
    ) in read("/tasks/PAY/changes/")
    assert "The task has no branch." in read("/tasks/NEXT/changes/")

    shutil.rmtree(repo.path / ".git")
    for panel in ("/tasks/PAY/gates/", "/tasks/PAY/changes/", "/context/conflicts/"):
        assert "This needs a git repository, and there is none." in read(panel)


def test_the_picture_shows_two_steps_each_way_and_counts_the_rest(fairway, read):
    fairway("add", "--title", "Step")
    for number in range(1, 4):
        fairway("add", "--title", "Step", "--dependencies", f"T-{number}")
    for _ in range(8):
        fairway("add", "--title", "Later", "--dependencies", "T-4")
    picture = read("/tasks/T-4/").partition("Dependencies")[2].partition("As a table")[0]

    assert re.findall(r"T-(\d+)", picture) == [str(number) for number in range(2, 11)] * 2
    assert "and 2 more" in picture
    assert Client().get("/tasks/T-4/").text.count("l4 4l-4 4") == 9


def test_the_timeline_has_every_fact_newest_first(fairway, repo):
    fill(fairway, repo)
    fairway("packet", "context", "PAY", "--owned", "src/", "--record")
    shown = re.findall(r'id="fact-(\d+)"', Client().get("/tasks/PAY/").text)

    logged = Event.objects.filter(task="PAY").order_by("-id").values_list("id", flat=True)
    assert list(map(int, shown)) == list(logged)


def test_extreme_values_are_shown(fairway, read):
    run(
        fairway,
        """
        add --title Pay
        record evidence T-1 --command-text TEXT --result pass --duration-seconds 1e300
        checkpoint record T-1 --summary Soon --target-close-by 0001-01-01T00:00Z
        checkpoint record T-1 --summary Later --target-close-by 9999-12-31T23:59Z
        """,
        "x" * 1_000_000,
    )
    page = read("/tasks/T-1/")
    assert "took 1e+300s" in page
    assert "(fairway task-detail has the rest)" in page
    assert len(page) < 50_000
