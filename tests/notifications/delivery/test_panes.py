"""Agents that share a role each have their own tmux pane."""

import pytest

from tests.notifications.delivery.test_tmux import TICK, eventually, tmux
from tests.support.paste import acting, paste

__all__ = ["tmux"]


@pytest.fixture
def agent(fairway, tmux, tmp_path):
    """Starts a builder in a pane, on a server of its own name. Returns what reads its input."""

    def start(task, server="agents", *more):
        file = tmp_path / task
        tmux("-L", server, "new-session", "-d", "-s", task, "tee", file)
        eventually(file.exists)
        shape = "#{socket_path},#{pid},0 #{pane_id}"
        where, pane = tmux("-L", server, "display-message", "-p", "-t", task, shape).split()
        with pytest.MonkeyPatch.context() as inside:
            inside.setenv("TMUX", where)
            inside.setenv("TMUX_PANE", pane)
            fairway("session", "start", "--role", "builder", "--id", task, *more)
        fairway("add", task, "--title", "Work")
        fairway("claim", task, "--as", "builder", "--session", task)
        return file.read_text

    yield start
    for server in ("agents", "others"):
        tmux("-L", server, "kill-server")


def send_back(fairway, task):
    fairway("route", "review", task)
    fairway("record", "review", task, "--verdict", "changes", "--as", "reviewer")


@pytest.mark.slow
def test_a_message_for_a_holder_goes_to_its_own_pane(fairway, agent, target):
    target("builder")
    typed = {"A": agent("A"), "B": agent("B"), "C": agent("C", "others")}
    for task in "BC":
        send_back(fairway, task)
    assert [item["outcome"] for item in fairway.items(*TICK)] == ["thread_steered"] * 2
    for task in "BC":
        eventually(lambda task=task: f"did not approve {task}" in typed[task]())
    assert (typed["A"](), typed["B"]().count("did not approve")) == ("", 1)


@pytest.mark.parametrize("how", ["no pane", "ended"])
def test_without_a_pane_it_goes_to_the_roles_target(fairway, agent, target, how):
    target("builder")
    agent("A", "agents", *(["--no-pane"] if how == "no pane" else []))
    if how == "ended":
        fairway("session", "end", "A")
    send_back(fairway, "A")
    assert [item["target"] for item in fairway.items(*TICK)] == ["thread-1"]


def test_a_new_server_with_the_same_pane_id_gets_nothing(fairway, agent, tmux, tmp_path):
    agent("A")
    tmux("-L", "agents", "kill-server")
    stranger = tmp_path / "stranger"
    eventually(lambda: tmux("-L", "agents", "new-session", "-d", "-P", "tee", stranger))
    eventually(stranger.exists)
    send_back(fairway, "A")
    assert fairway.items(*TICK, status=1)[0]["reason"] == "pane_not_found"
    assert stranger.read_text() == ""
    row = fairway.items("coordinator", "plan")[0]
    assert (row["kind"], row["owner"], row["failure"]) == (
        "failed_delivery",
        "builder",
        "pane_not_found",
    )
    assert paste(acting(row)[0]) == 0
    assert [row["failed"] for row in fairway.items("coordinator", "plan")] == [False]


def test_a_dead_pane_in_the_config_shows_the_lines_to_mend(team, target, tmux):
    target("reviewer", "tmux", "gone:0")
    team("route", "review", "T-1")
    team(*TICK, status=1)
    [row] = team.items("coordinator", "plan")
    assert row["config"].startswith('[[provider_targets]]\ndomain = "reviewer"')
    assert paste(acting(row)[0]) == 0
    assert team.plan("action") == ["await_review"]
