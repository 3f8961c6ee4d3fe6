"""A task whose holder has gone passes to another agent, with all that the first one left."""

import shutil
import subprocess
from datetime import timedelta

import pytest

from tasks.core.processes import has_died, process_name
from tests.recipes.loop.conftest import Agent
from tests.support.git import Repo
from tests.support.hooks import context, hook
from tests.support.paste import paste


@pytest.fixture
def other(shop, agent, clock):
    """A second builder. The first has started T-1, and has a session."""
    shop("add --title Work --acceptance 'It adds up'")
    agent.next()
    hook("SessionStart", agent.tree.path)
    return Agent(shop, "two")


@pytest.fixture
def process():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        yield process


def minutes(clock, count):
    clock.shift(timedelta(minutes=count))


@pytest.mark.slow
def test_the_new_holder_gets_all_the_work_and_the_old_one_is_told(shop, agent, other, clock):
    old = agent.tree
    head = old.commit({"src/done.py": "done\n"})
    (old.path / "src/app.py").write_text("edited\n")
    (old.path / "src/new file.bin").write_bytes(b"\0\xff")
    (old.path / "db/schema.sql").unlink()
    before = old.git("status", "--porcelain", "--branch")
    hook("SessionEnd", old.path)
    minutes(clock, 9)
    assert "The holder of T-1 has gone. You can take it over in 1m." in other("next")["text"]

    minutes(clock, 1)
    step = other("next")
    assert (step["kind"], step["task_id"], other.branch) == ("start", "T-1", "t-1-work-2")
    assert other.tree.git("rev-parse", "HEAD") == head
    for words in ("It adds up", f"{old.path}) has ended", "It had deleted: db/schema.sql."):
        assert words in step["text"]
    [copy] = [line for line in step["text"].splitlines() if line.startswith("cp ")]
    subprocess.run(copy, shell=True, check=True)
    assert (other.tree.path / "src/app.py").read_text() == "edited\n"
    assert (other.tree.path / "src/new file.bin").read_bytes() == b"\0\xff"
    assert old.git("status", "--porcelain", "--branch") == before

    old.commit()
    for line in ("submit", "submit T-1", "route review T-1", "set-status T-1 review"):
        assert agent(line, status=1)["code"] == "task_moved"
    assert agent("next")["text"].startswith("T-1 has moved to builder (worktree ")
    assert agent.next() == ("idle", None)
    assert other.hand_in({"src/more.py": "more\n"})["ok"]
    assert "src/done.py" in shop("review T-1", role="reviewer")["text"]
    assert agent("review T-1 --approve --as reviewer", status=1)["code"] == "self_review"


@pytest.mark.slow
def test_the_saved_copy_can_be_cleared_once_the_task_is_finished(shop, agent, other, clock):
    agent.tree.write({"src/half.py": "half\n"})
    hook("SessionEnd", agent.tree.path)
    minutes(clock, 10)
    other("next")
    copy = shop.main.path / ".git/fairway/left/T-1"
    [kept] = shop("worktree prune --saved --force")["items"]
    assert kept["reason"] == "It is work on T-1, which is not finished."

    shop("set-status T-1 cancelled")
    look = shop.say("worktree prune --force").out.rpartition("To see it: ")[2]
    assert shop.paste(look).out == f"Would remove {copy}.\n  New or edited files: src/half.py\n"
    assert copy.exists()
    shop("worktree prune --saved")
    assert not copy.exists()


@pytest.mark.slow
def test_a_holder_that_is_silent_or_has_come_back_keeps_its_task(shop, agent, other, clock):
    minutes(clock, 24 * 60)
    assert other.next() == ("idle", None)
    hook("SessionEnd", agent.tree.path)
    minutes(clock, 11)
    assert shop("next", role="security")["kind"] == "idle"
    assert agent.next() == ("continue", "T-1")
    minutes(clock, 11)
    assert other.next() == ("idle", None)


@pytest.mark.slow
def test_a_task_that_was_handed_in_moves_only_once_it_is_sent_back(shop, agent, other, clock):
    agent.hand_in({"src/new.py": "new\n"})
    hook("SessionEnd", agent.tree.path)
    minutes(clock, 11)
    assert other.next() == ("idle", None)

    shop("review T-1 --changes --at src/new.py:1 'Off by one'", role="reviewer")
    step = other("next")
    assert (step["kind"], step["text"].count("Off by one")) == ("revise", 1)
    assert "It adds up" in step["text"]
    assert "T-1 has moved" in context(hook("UserPromptSubmit", agent.tree.path))
    assert hook("Stop", agent.tree.path) is None
    assert other.hand_in({"src/new.py": "mended\n"})["requested"] == ["reviewer"]


@pytest.mark.slow
@pytest.mark.parametrize(("by_git", "branch"), [(True, "t-1-work"), (False, "t-1-work-2")])
def test_a_removed_worktree_counts_from_when_it_is_noticed(
    shop, agent, other, clock, by_git, branch
):
    head = agent.tree.commit({"src/new.py": "new\n"})
    minutes(clock, 60)
    if by_git:
        shop.main.git("worktree", "remove", agent.tree.path)
    else:
        shutil.rmtree(agent.tree.path)
    shop("sync")
    assert other.next() == ("idle", None)
    minutes(clock, 10)
    tree = Repo(shop("next", role="builder")["worktree"])
    assert (tree.git("branch", "--show-current"), tree.git("rev-parse", "@")) == (branch, head)
    assert other.next() == ("idle", None)


@pytest.mark.slow
def test_a_task_that_builds_on_another_keeps_its_base_and_its_own_diff(shop, agent, other, clock):
    shop("add --title Second --depends-on T-1")
    agent.hand_in({"src/first.py": "first\n"})
    shop.approve()
    shop("queue test")
    assert agent.next() == ("start", "T-2")
    agent.tree.commit({"src/second.py": "second\n"})
    hook("SessionEnd", agent.tree.path)
    minutes(clock, 10)
    assert other.next() == ("start", "T-2")
    assert other("submit")["ok"]
    diff = shop("review T-2", role="reviewer")["text"]
    assert ("src/second.py" in diff, "src/first.py" in diff) == (True, False)
    shop.approve("T-2")
    shop("land")
    assert [shop.task(task)["status"] for task in ("T-1", "T-2")] == ["done", "done"]


@pytest.mark.slow
def test_a_worktree_with_work_of_its_own_takes_nothing_over(shop, agent, other, clock):
    hook("SessionEnd", agent.tree.path)
    minutes(clock, 10)
    (other.tree.path / "mine.txt").write_text("mine\n")
    assert other("next", status=1)["code"] == "worktree_busy"
    assert other.next("--here") == ("idle", None)
    assert shop.task()["branch"] == "t-1-work"


@pytest.mark.slow
def test_a_waiting_agent_takes_over_from_a_killed_one(shop, agent, process, configure, monkeypatch):
    configure('[sessions]\ntake_over_after = "1s"')
    shop("add --title Work")
    other = Agent(shop, "two")
    with monkeypatch.context() as patch:
        patch.setenv("FAIRWAY_PID", str(process.pid))
        assert [agent.next()[0], agent.next()[0]] == ["start", "continue"]
    assert other.next() == ("idle", None)
    assert [row["status"] for row in shop("session status")["items"]] == ["active"]
    process.kill()
    assert other.next("--wait", "--timeout", "60s") == ("start", "T-1")


def test_a_process_is_dead_only_where_that_can_be_seen(process):
    name = process_name(process.pid)
    pid, started, place = name.split(" ", 2)
    assert not has_died(name)
    assert has_died(f"{pid} {int(started) - 60} {place}")  # Its id has been used again.
    process.kill()
    process.wait()
    assert has_died(name)
    assert not has_died(f"{pid} {started} another-machine")


@pytest.mark.slow
def test_an_agent_is_sent_back_once_for_uncommitted_changes(agent, other):
    (agent.tree.path / "src/new.py").write_text("new\n")
    assert "not committed: src/new.py." in hook("Stop", agent.tree.path)["reason"]
    assert hook("Stop", agent.tree.path) is None
    agent.tree.commit()
    assert paste(hook("Stop", agent.tree.path)["reason"].partition("run: ")[2]) == 0


@pytest.mark.slow
def test_an_agent_stalls_when_it_stays_idle_or_has_an_error(shop, agent, other, clock):
    def causes():
        rows = shop("coordinator plan --kind agent_stalled")["items"]
        return [row["text"].partition(", in claude")[0] for row in rows]

    here = agent.tree.path
    hook("Stop", here)
    minutes(clock, 9)
    assert causes() == []
    minutes(clock, 2)
    assert causes() == ["builder is idle, and has not finished"]
    assert other.next() == ("idle", None)
    agent("ask T-1 Why")
    assert causes() == []

    hook("StopFailure", here, error="rate_limit")
    assert causes() == ["builder has reached a usage limit (rate_limit)"]
    hook("StopFailure", here, error="Some text of the conversation")
    assert causes() == ["builder was stopped by an error (unknown)"]
    hook("UserPromptSubmit", here)
    assert causes() == []
