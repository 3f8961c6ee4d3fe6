"""`/agents/`: the timeline of a run, and whether each other agent is still there."""

import html
import re
import subprocess
from datetime import timedelta

import pytest
from django.test import Client

from tasks.actions.crew import end_run, pause_client
from tasks.core import times
from tasks.models import QueueResult, QueueRun
from tasks.models.crew import Ended
from tasks.store.transaction import write
from tasks.workspace.actors import CREW
from tests.notifications.conftest import hours
from tests.support.crew_runs import begin_step, new_run, running, take_step
from tests.support.hooks import hook

__all__ = ["hours"]


@pytest.fixture
def run(clock, fairway):
    fairway("add", "--title", "Price the <b>basket</b>")
    return new_run()


def bars(path="/agents/"):
    """Each row's bars: what came of it, where it starts and how long it is, in percent."""
    rows = re.findall(r'(?s)<b title="(.*?)">(.*?)</svg>\n', Client().get(path).text)
    bar = r'x="([\d.]+)%" width="([\d.]+)%".*?data-result="(\w+)"'
    return {
        who: [
            (result, round(float(x)), round(float(size)))
            for x, size, result in re.findall(bar, row)
        ]
        for who, row in rows
    }


def test_the_timeline_has_each_step_pause_and_run_of_the_queue(run, fairway, hours, read):
    take_step(run, "T-1", meanwhile=lambda: hours(2), cost_usd=5)

    def send_back():
        hours(1)
        fairway("record", "review", "T-1", "--verdict", "changes", "--as", "reviewer")

    take_step(run, "T-1", "review", "reviewed", "reviewer-1", meanwhile=send_back)
    take_step(run, "T-1", "revise", "nothing", meanwhile=lambda: hours(1), ending="limited")
    pause_client(run, "claude", times.now() + timedelta(hours=4), "it has reached a limit")
    hours(4)
    with write(CREW) as writer:
        tested = writer.append(QueueRun(main="a"))
        writer.append(QueueResult(task_id="T-1", run=tested, state="conflict"))
    begin_step(run, "T-1", "revise", "builder-2")
    hours(2)

    with running():
        drawn, page, table = bars(), Client().get("/agents/").text, read("/agents/")

    assert drawn == {
        "builder-1": [("paused", 40, 40), ("submitted", 0, 20), ("cut_short", 30, 10)],
        "builder-2": [("paused", 40, 40), ("running", 80, 20)],
        "reviewer-1": [("changes", 20, 10)],
        "Queue": [("queue_failed", 80, 0)],
    }
    assert 'href="/tasks/T-1/"' in page
    assert 'd="M0,100H20.000V80.0H30.000V80.0H40.000V80.0H100"' in page  # $5 of $25
    assert ("<b>basket" in page, "<b>basket" in html.unescape(page)) == (False, True)
    assert (
        "reviewer-1 Changes requested T-1 Price the <b>basket</b> Review 1h not reported" in table
    )
    assert "Queue Queue failed Left out T-1" in table
    assert "Review Changes requested" in read("/tasks/T-1/")
    assert bars()["builder-2"][-1] == ("cut_short", 100, 0)  # The run was killed.


def test_a_tasks_page_lists_its_step_for_as_long_as_that_runs(run, read):
    begin_step(run, "T-1", agent="builder-2")
    with running():
        assert re.search(
            "Steps Start Running builder-2 claude started just now", read("/tasks/T-1/")
        )
    assert "Running" not in read("/tasks/T-1/")  # The run was killed.


def test_the_table_of_a_long_night_has_its_end_and_leads_to_the_rest(run, hours, read):
    with write(CREW) as writer:
        writer.append_all(QueueRun(main="a") for _ in range(60))
    hours(1)
    take_step(run, "T-1", cost_usd=5)

    latest, whole = read("/agents/"), read("/agents/?all=1")
    assert "These are the latest 50. Show all 61" in latest
    assert "builder-1 Submitted T-1" in latest
    assert (latest.count("Passed again"), whole.count("Passed again")) == (49, 60)


def test_an_agent_is_drawn_as_stopped_only_once_its_spare_is(run, hours):
    run = new_run({"builder-1": "claude"}, spare="codex")
    for client in ("claude", "codex"):
        pause_client(run, client, None, "it is not signed in")
        hours(1)
    end_run(run, Ended.FAILED, "No client can be used.")
    hours(5)

    assert bars() == bars("/agents/?zoom=1") == {"builder-1": [("stopped", 50, 50)]}


@pytest.fixture
def here(shop, clock):
    return shop.start().path


@pytest.fixture
def claude(monkeypatch):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        monkeypatch.setenv("CLAUDE_PID", str(process.pid))
        yield process


@pytest.fixture
def states(shop, read):
    """The agents' states, on which the page and the command must agree."""

    def states():
        page = re.findall(
            r"(?:builder|operator) (Waiting|Working|Silent|Idle|Gone)", read("/agents/")
        )
        listed = sorted(row["state"] for row in shop("session status --all")["items"])
        assert sorted(map(str.lower, page)) == listed
        return listed

    return states


def waits(shop):
    return [row["kind"] for row in shop("coordinator plan")["items"]]


def test_an_agent_that_is_killed_at_a_prompt_is_gone_at_once(
    shop, here, claude, states, monkeypatch
):
    hook("PermissionRequest", here)
    assert (states(), waits(shop)) == (["waiting"], ["agent_waiting"])

    claude.kill()
    claude.wait()
    assert (states(), waits(shop)) == (["gone"], ["stale_claim"])
    assert shop("session status")["items"] == []

    monkeypatch.delenv("CLAUDE_PID")
    hook("PostToolUse", here, session="two")
    assert (states(), waits(shop)) == (["gone", "working"], [])

    [gone] = (row["id"] for row in shop("session status --all")["items"] if row["state"] == "gone")
    assert shop("session upsert --role builder --id", gone)["status"] == "active"


def test_an_agent_with_no_known_process_gives_way_to_the_next_in_its_worktree(shop, here, states):
    hook("PermissionRequest", here)
    hook("PostToolUse", here, session="two")
    assert (states(), waits(shop)) == (["gone", "working"], [])

    hook("PostToolUse", here)  # It was there after all.
    assert "gone" not in states()


def test_agents_share_the_main_checkout(shop, states):
    for session in ("one", "two"):
        hook("PermissionRequest", shop.main.path, session=session)
    assert states() == ["waiting", "waiting"]


@pytest.mark.parametrize(("event", "state"), [("Interrupt", "idle"), ("PostToolUse", "silent")])
def test_an_agent_that_is_quiet_and_alive_is_not_gone(here, claude, states, hours, event, state):
    hook(event, here)
    hours(13)
    assert states() == [state]


def test_an_agent_that_takes_a_role_is_listed_once(shop, read):
    for command in ("ls", "fairway next --as builder"):
        hook("PostToolUse", shop.main.path, role="", tool_input={"command": command})
    assert re.findall("(?:operator|builder) [A-Z][a-z]+", read("/agents/")) == ["builder Working"]
