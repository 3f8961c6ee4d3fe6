import json
import os
import sys

import pytest

from notifications.delivery.transports import TransportError
from notifications.delivery.transports.tmux import deliver
from tests.support.cli import ROOT, at_once
from tests.support.tmux import tmux
from tests.support.waiting import eventually

TICK = ["coordinator", "tick", "--send"]


__all__ = ["tmux"]


@pytest.fixture
def typed(tmux, tmp_path):
    """What the program in the session `agents` has been given to read."""
    file = tmp_path / "typed"
    tmux("new-session", "-d", "-s", "agents", "tee", file)
    eventually(file.exists)
    return file.read_text


@pytest.mark.parametrize("scrolled_back", [False, True])
def test_a_prompt_is_pasted_into_the_pane_and_submitted(team, target, tmux, typed, scrolled_back):
    target("reviewer", "tmux", "agents:0.0")
    if scrolled_back:
        tmux("copy-mode", "-t", "agents:0.0")
    team("route", "review", "T-1")
    [item] = team.items(*TICK)
    eventually(lambda: typed() == item["prompt"] + "\n")
    assert team.notifications("state") == [("sent",), ("thread_steered",)]
    assert tmux("list-buffers") == ""


def test_terminal_escapes_are_spelled_out_before_they_are_typed(typed):
    deliver("agents:0.0", "On the branch a\x9b201~b")
    assert eventually(typed) == "On the branch a\\x9b201~b\n"


def test_a_pane_that_runs_a_shell_is_refused(team, target, tmux):
    tmux("new-session", "-d", "-s", "agents", "sh", "-i")
    eventually(lambda: tmux("list-panes", "-a", "-F", "#{pane_current_command}") == "sh\n")
    target("reviewer", "tmux", "agents:0.0")
    team("route", "review", "T-1")
    assert team.items(*TICK, status=1)[0]["reason"] == "pane_runs_shell"
    assert "Fairway" not in tmux("capture-pane", "-p", "-t", "agents:0.0")


@pytest.mark.parametrize("wrong", ["agent:0.0", "agent", "agents:7", "agents:0.7", "%99"])
def test_a_missing_pane_is_a_failure_and_no_other_pane_gets_the_prompt(team, target, typed, wrong):
    target("reviewer", "tmux", wrong)
    team("route", "review", "T-1")
    assert team.items(*TICK, status=1)[0]["reason"] == "pane_not_found"
    assert (team.verdict(), typed()) == (("notification_failed", "reroute"), "")


class Agent:
    """`tests/support/agent.py` in a pane of its own."""

    def __init__(self, tmux, folder, start, options):
        self.tmux, self.log = tmux, folder / f"agent-{os.urandom(4).hex()}"
        program = [sys.executable, ROOT / "tests/support/agent.py", self.log, *options]
        self.pane = tmux(*start, "-dPF", "#{pane_id}", *program).strip()
        eventually(self.log.exists)

    def press(self, *keys):
        self.tmux("send-keys", "-t", self.pane, *keys)
        self.done()

    def done(self):
        """What it has submitted or approved, once it has read all that was sent so far."""
        seen = self.log.read_text().count('"read"')
        self.tmux("set-buffer", "\x07", ";", "paste-buffer", "-d", "-t", self.pane)
        eventually(lambda: self.log.read_text().count('"read"') > seen)
        return [one for one in map(json.loads, self.log.read_text().splitlines()) if one != "read"]

    @property
    def screen(self):
        return self.tmux("capture-pane", "-p", "-t", self.pane)


@pytest.fixture
def agent(tmux, tmp_path, team, target):
    """Starts the reviewer, who has a review to be told of."""
    target("reviewer", "tmux", "agents:reviewer")
    team("route", "review", "T-1")

    def start(*options, window="reviewer", size=(80, 24), beside=None):
        new = ["new-session", "-s", "agents", "-n", window, "-x", size[0], "-y", size[1]]
        return Agent(
            tmux, tmp_path, ["split-window", "-t", beside.pane] if beside else new, options
        )

    return start


@pytest.mark.parametrize(
    ("options", "size"),
    [([], (80, 24)), (["folds"], (80, 24)), (["draws-cursor"], (80, 24)), (["slow"], (80, 24))]
    + [([], (width, 7)) for width in (30, 37)],
)
def test_an_idle_agent_gets_its_prompt(team, agent, options, size):
    reviewer = agent(*options, size=size)
    [item] = team.items(*TICK)
    assert (item["outcome"], reviewer.done()) == ("thread_steered", [item["prompt"]])


@pytest.mark.slow
@pytest.mark.parametrize("options", [["dialog"], ["dialog", "no-brackets"], ["asks-on-paste"]])
def test_a_dialog_is_not_answered_and_the_prompt_comes_after_it(team, agent, options, hours):
    reviewer = agent(*options)

    item = team.items(*TICK, status=1)[0]

    assert (item["reason"], reviewer.done()) == ("pane_busy", [])
    assert team.verdict() == ("notification_failed", "reroute")
    reviewer.press("n")
    assert team.items(*TICK)[0]["reason"] == "pausing_after_failure"
    hours(1 / 60)
    assert team.items(*TICK)[0]["outcome"] == "thread_steered"
    assert reviewer.done() == [item["prompt"]]


@pytest.mark.slow
@pytest.mark.parametrize(
    "keys",
    [
        ["rm -rf"],
        ["rm -rf", "C-a"],
        ["!"],
        ["a line", "C-j"],
        ["C-j", "below", "C-a"],
        ["a >"],
        ["not yet:", "C-j", "> "],
    ],
)
@pytest.mark.parametrize("options", [[], ["draws-cursor"]])
def test_what_a_person_is_typing_is_neither_sent_nor_added_to(team, agent, keys, options):
    reviewer = agent(*options)
    reviewer.press(*keys)
    before = reviewer.screen

    assert team.items(*TICK, status=1)[0]["reason"] == "pane_busy"
    assert (reviewer.done(), reviewer.screen) == ([], before)


@pytest.mark.slow
def test_a_key_that_comes_with_the_paste_keeps_it_from_being_sent(team, agent):
    reviewer = agent("typist")
    assert team.items(*TICK, status=1)[0]["reason"] == "pane_busy"
    assert reviewer.done() == []


@pytest.mark.slow
def test_an_agent_at_work_is_left_alone(team, agent):
    reviewer = agent("working")
    assert team.items(*TICK, status=1)[0]["reason"] == "pane_busy"
    assert "Fairway" not in reviewer.screen


def test_a_prompt_that_was_left_in_the_input_is_sent_once(agent, tmux):
    reviewer = agent()
    prompt = "Fairway: T-1 waits.\nRead it."
    tmux("set-buffer", prompt, ";", "paste-buffer", "-dp", "-t", reviewer.pane)
    reviewer.done()

    deliver("agents:reviewer", prompt)

    assert reviewer.done() == [prompt]


@pytest.mark.slow
def test_enter_reaches_no_other_pane_of_a_synchronized_window(team, agent, tmux):
    reviewer = agent()
    other = agent("dialog", beside=reviewer)
    tmux("set-option", "-w", "-t", reviewer.pane, "synchronize-panes", "on")
    [item] = team.items(*TICK)
    assert (reviewer.done(), other.done()) == ([item["prompt"]], [])


@pytest.mark.slow
def test_ticks_that_run_at_once_take_turns_in_a_pane(team, agent):
    reviewer = agent()
    for task in ("T-2", "T-3"):
        team("add", "--title", "More")
        team("route", "review", task)
    outcomes = at_once([*TICK, "--task", task] for task in ("T-1", "T-2", "T-3"))
    assert [outcome.status for outcome in outcomes] == [0, 0, 0]
    assert sorted(prompt.split()[1] for prompt in reviewer.done()) == ["T-1", "T-2", "T-3"]


def test_a_window_whose_name_only_starts_alike_is_not_the_target(team, agent):
    old = agent(window="reviewer-old")
    assert team.items(*TICK, status=1)[0]["reason"] == "pane_not_found"
    assert old.done() == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "question",
    ["Delete it [y/N]\n", "Delete it? It is the default.\n", "Delete it?\n 1) Go on\n 2) Stop\n> "],
)
def test_a_question_on_a_plain_terminal_is_not_answered(team, target, tmux, tmp_path, question):
    answer = f"open({str(tmp_path / 'answer')!r}, 'w').write(input())"
    program = f"print({question!r}, end='', flush=True); {answer}"
    tmux("new-session", "-d", "-s", "agents", sys.executable, "-c", program)
    eventually((tmp_path / "answer").exists)
    target("reviewer", "tmux", "agents")
    team("route", "review", "T-1")
    assert team.items(*TICK, status=1)[0]["reason"] == "pane_busy"
    assert tmux("capture-pane", "-p", "-t", "agents:").strip() == question.strip()


# `su` asks anybody but root for a password.
RELAYS = [["script", "-q", "/dev/null", "-c"], *[["su", "-P", "-c"]] * (os.geteuid() == 0)]


@pytest.mark.parametrize("relay", RELAYS, ids=lambda relay: relay[0])
def test_a_shell_behind_another_terminal_is_refused_and_an_agent_is_not(tmux, tmp_path, relay):
    tmux("new-session", "-d", "-s", "shell", *relay, "PS1='> ' exec sh -i")
    eventually(lambda: ">" in tmux("capture-pane", "-p", "-t", "shell:"))
    with pytest.raises(TransportError, match="pane_runs_shell"):
        deliver("shell", "touch ran")

    program = f"exec {sys.executable} {ROOT}/tests/support/agent.py {tmp_path}/log"
    tmux("new-session", "-d", "-s", "agent", *relay, program)
    eventually((tmp_path / "log").exists)
    deliver("agent", "Fairway: hello")
    eventually(lambda: "Fairway: hello" in (tmp_path / "log").read_text())
    tmux("send-keys", "-t", "agent:", "C-d")  # It would outlive tmux on its own terminal.
