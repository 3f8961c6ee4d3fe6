import os
import signal
import subprocess
import time

import pytest

from tests.recipes.loop.conftest import Agent
from tests.support.cli import finish, spawn
from tests.support.git import Repo


@pytest.fixture
def worktrees(shop, configure):
    def set_up(toml):
        configure(f"[worktrees]\n{toml}")
        shop.main.commit({".gitignore": ".env\nlocal/\n*.log\n"})

    return set_up


def pruned(shop, *more):
    return [(one["removed"], one["reason"]) for one in shop("worktree prune", *more)["items"]]


def test_a_worktree_is_set_up_once_with_its_own_ports(shop, worktrees):
    worktrees(
        'copy = [".env", "local"]\n'
        'setup = "cat .env >> setup.log; echo $FAIRWAY_PORT_OFFSET >> setup.log"'
    )
    shop.main.write({".env": "KEY=1\n", "local/data": "x"})
    agents = [Agent(shop, name) for name in ("one", "two")]
    shop("add --title x")
    agents[0]("next")
    assert [(one.tree.path / "setup.log").read_text() for one in agents] == [
        "KEY=1\n10\n",
        "KEY=1\n20\n",
    ]
    assert (agents[1].tree.path / "local/data").exists()
    listed = shop("worktree list")["items"]
    assert [(row["name"], row["role"], row["task_id"]) for row in listed] == [
        ("shop", "", None),
        ("one", "builder", "T-1"),
        ("two", "builder", None),
    ]
    assert shop("worktree add one --role builder", status=1)["code"] == "worktree_exists"
    assert shop("worktree add ../out --role builder", status=1)["code"] == "invalid_name"


@pytest.mark.parametrize("entry", ["../secret", "/etc/passwd", ".git/config", "."])
def test_only_the_projects_files_can_be_copied(shop, configure, entry):
    configure(f'[worktrees]\ncopy = ["{entry}"]')
    assert "not a file of the project" in shop.say("worktree list").err


def test_its_role_wins_over_the_variable_and_loses_to_the_option(shop, agent, monkeypatch):
    monkeypatch.setenv("FAIRWAY_ROLE", "reviewer")
    shop("add --title x")
    shop.main.git("worktree", "move", agent.tree.path, moved := agent.tree.path.with_name("moved"))
    agent.tree = Repo(moved)
    actors = [
        agent("ask T-1", f"Q{len(more)}", *more)["actor"] for more in ([], ["--as", "security"])
    ]
    assert actors == ["builder", "security"]


def test_a_root_inside_the_repository_leaves_it_clean(shop, worktrees):
    worktrees('root = "agents"')
    Agent(shop, "one")
    assert shop.main.git("status", "--short") == ""


def test_a_failed_set_up_leaves_no_claim_and_is_tried_again(shop, worktrees, tmp_path):
    worktrees(f'setup = "echo fetching; test -e {tmp_path}/online"')
    shop("add --title x")
    error = shop("next", role="builder", status=1)
    assert (error["code"], "| fetching" in error["message"]) == ("setup_failed", True)
    assert (shop.task()["status"], shop.task()["branch"]) == ("todo", "")
    (tmp_path / "online").touch()
    assert shop("next", role="builder")["worktree"].endswith("/t-1")
    assert shop.task()["branch"] == "t-1-x"


@pytest.mark.slow
def test_a_next_that_is_killed_in_its_set_up_is_finished_by_the_next(shop, worktrees, tmp_path):
    pid = tmp_path / "pid"
    worktrees(
        f'setup = "test -e {pid} || {{ echo $$ > {pid}.new; mv {pid}.new {pid}; sleep 60; }}"'
    )
    shop("add --title x")
    shop("add --title Other")
    process = spawn("next", "--as", "builder")
    while not pid.exists():
        assert process.poll() is None
        time.sleep(0.02)
    assert shop("next --here --session other", role="builder")["task_id"] == "T-2"
    assert pruned(shop) == [(False, "It has unfinished work: T-1.")]
    process.kill()
    os.killpg(int(pid.read_text()), signal.SIGKILL)
    finish(process)
    assert shop.task()["status"] == "todo"
    step = shop("next", role="builder")
    assert (step["kind"], step["worktree"].endswith("/t-1")) == ("start", True)


def test_a_branch_that_a_killed_next_left_here_is_used(shop, agent):
    shop("add --title x")
    agent.tree.git("switch", "-c", "t-1-x")
    assert (agent.next(), shop.task()["branch"]) == (("start", "T-1"), "t-1-x")


@pytest.mark.parametrize("taken", ["t-1-x", "t-1-x/below", "T-1-X"])
def test_a_branch_name_that_is_taken_is_left_alone(shop, agent, taken):
    theirs = shop.main.worktree(taken).commit({"mine.txt": "x"})
    shop("add --title x")
    outcome = shop.say("next", at=agent.tree, role="builder")
    assert "The branch t-1-x is taken, so T-1 gets t-1-x-2." in outcome.err
    assert (agent.branch, shop.main.git("rev-parse", taken)) == ("t-1-x-2", theirs)
    assert not (agent.tree.path / "mine.txt").exists()


@pytest.mark.parametrize("state", ["changed", "untracked", "merge", "rebase", "detached"])
def test_a_worktree_with_work_at_risk_is_never_switched(shop, agent, state):
    tree = agent.tree
    if state in ("changed", "untracked"):
        tree.write({"src/app.py" if state == "changed" else "notes.txt": "mine\n"})
    else:
        tree.commit({"src/app.py": "mine\n"})
    if state in ("merge", "rebase"):
        tree.git("branch", "kept")
        shop.main.commit({"src/app.py": "theirs\n"})
        subprocess.run(["git", state, "main"], cwd=tree.path, capture_output=True)
    shop("add --title x")
    before = tree.git("status"), tree.git("rev-parse", "HEAD")
    error = agent("next", status=1)
    words = {
        "merge": "middle of a merge",
        "rebase": "middle of a rebase",
        "detached": "on no branch",
    }
    assert words.get(state, "uncommitted changes") in error["message"]
    assert (tree.git("status"), tree.git("rev-parse", "HEAD"), shop.task()["status"]) == (
        *before,
        "todo",
    )


@pytest.mark.slow
def test_an_agent_that_asks_halfway_through_an_edit_can_wait_for_the_answer(shop, agent):
    shop("add --title First")
    shop("add --title Second")
    agent("next")
    agent.tree.write({"src/a.py": "half\n"})
    question = agent("ask T-1 Which?")
    step = agent("next --wait --timeout 1s")
    assert (step["kind"], shop.task("T-2")["status"]) == ("idle", "todo")
    assert "T-1 waits for an answer" in step["text"]
    assert "not switched to T-2" in step["text"]
    shop(f"answer {question['id']} This")
    assert agent.next("--wait") == ("message", "T-1")


@pytest.mark.slow
def test_revise_waits_for_uncommitted_work_on_another_task(shop, agent):
    shop("add --title First")
    shop("add --title Second")
    agent("next")
    agent.hand_in({"src/a.py": "a\n"})
    agent("next")
    agent.tree.write({"src/b.py": "half\n"})
    shop("review T-1 --changes -m Again", role="reviewer")
    step = agent("next")
    assert (step["kind"], step["worktree"], agent.branch) == ("revise", None, "t-2-second")
    assert ("src/b.py" in step["text"], "fairway submit" in step["text"]) == (True, False)
    agent.tree.commit()
    assert (agent.next(), agent.branch) == (("revise", "T-1"), "t-1-first")


@pytest.mark.slow
@pytest.mark.parametrize("left_checked_out", [False, True])
def test_a_released_task_goes_on_from_its_commits(shop, agent, left_checked_out):
    shop("add --title x")
    agent("next")
    agent.tree.commit({"src/half.py": "half\n"})
    if not left_checked_out:
        agent.tree.git("switch", "--detach")
    shop("release T-1")
    other = Agent(shop, "two")
    assert "Committed, in 1 commit: src/half.py" in other("next")["text"]
    assert other.hand_in({"src/rest.py": "rest\n"})["ok"]
    assert shop.check("changes")["detail"] == "it changes src/half.py, src/rest.py"


@pytest.mark.slow
def test_prune_removes_only_what_has_landed(shop, worktrees, clock):
    worktrees('setup = "echo made > setup.log"')
    shop.main.worktree("persons-own")
    agent = Agent(shop, "one")
    assert pruned(shop) == [
        (False, "It has yet to be given a task, so only `git worktree remove` takes it away.")
    ]
    shop("add --title x")
    agent("next")
    agent.hand_in({"src/a.py": "a\n"})
    assert pruned(shop) == [(False, "It has unfinished work: T-1.")]
    shop("review T-1 --approve", role="reviewer")
    shop("set-status T-1 done --override --reason x")
    assert pruned(shop, "--force") == [(False, "It has commits that have not landed.")]
    shop.squash(agent.branch)
    agent.tree.write({"notes.txt": "mine"})
    assert pruned(shop, "--force") == [(False, "It has uncommitted changes: notes.txt.")]
    (agent.tree.path / "notes.txt").unlink()
    agent("session upsert --role builder --id live")
    assert pruned(shop, "--force") == [(False, "It has the live session live.")]
    agent("session end live")

    agent.tree.write({".env": "KEY=mine", "local/notes": "mine"})
    [kept] = shop("worktree prune")["items"]
    assert (kept["removed"], kept["ignored_files"]) == (False, [".env", "local/notes"])
    assert "New or edited files: .env, local/notes" in shop.say("worktree prune").out
    assert (pruned(shop, "--force", "--dry-run"), agent.tree.path.exists()) == (
        [(True, "")],
        True,
    )
    assert (pruned(shop, "--force"), agent.tree.path.exists()) == ([(True, "")], False)
    assert shop.main.git("rev-parse", "t-1-x")
    assert len(shop("worktree list")["items"]) == 2
