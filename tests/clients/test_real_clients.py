"""The real clients against a scripted model, from `setup` and the trust that it names."""

import json
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

import psutil
import pytest

from tasks.models import Session
from tests.clients.isolation import island
from tests.clients.model import Call, Failure, model_on
from tests.clients.programs import Claude, Codex
from tests.support.cli import finish, spawn
from tests.support.git import Repo
from tests.support.hooks import text_on
from tests.support.proof import shop
from tests.support.tmux import tmux
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

__all__ = ["shop", "tmux"]

only_claude = pytest.mark.parametrize("client", [Claude], ids=["claude"], indirect=True)


@pytest.fixture
def engine():
    """A client's sandbox has no network, so it cannot reach PostgreSQL."""
    return "sqlite"


@pytest.fixture(params=[Claude, Codex], ids=["claude", "codex"])
def client(request, shop):
    with (
        TemporaryDirectory() as short,  # A sandbox's sockets are in there, and need a short path.
        island(Path(short, "home")) as place,
        model_on(place.listener) as model,
    ):
        client = request.param(place, shop.main.path)
        client.model = model
        shop(f"setup {client.name}")
        shop.main.commit(message="Set up Fairway")
        yield client


def hire(shop, role):
    return Repo(shop(f"worktree add {role} --role {role}")["path"])


def from_elsewhere(*args):
    """The model answers on another thread than the test's."""
    outcome = finish(spawn(*args))
    assert outcome.status == 0, outcome
    return outcome.out


def news(request):
    """What the model has been sent since its own last words or call."""
    items = request.get("messages") or request["input"]
    own = [n for n, one in enumerate(items) if one.get("role") == "assistant" or "input" in one]
    return json.dumps(items[own[-1] + 1 if own else 0 :])


def write_documents(shop):
    """Of an ordinary size. The README is not all ASCII, because Codex counts bytes."""
    agents = (shop.main.path / "AGENTS.md").read_text()
    documents = {
        "README.md": "# Shop\n\nIt sells.\n\n" + "Кошик — a line about the basket.\n" * 200,
        "AGENTS.md": "Never round a price.\n" + "A rule for agents to keep.\n" * 100 + agents,
        "CONTRIBUTING.md": "Sign each commit.\n" + "A line on how to contribute.\n" * 100,
    }
    shop.main.commit(documents)


def test_an_agent_is_briefed_stopped_told_and_sent_back_and_then_submits(shop, client):
    write_documents(shop)
    tree, heard = hire(shop, "builder"), {}
    shop("memory update --track auth --owner lead --review-by 14d")
    shop("memory append --track auth --decision 'Count in UTC'")
    shop(
        "add --title 'Count the tries' --acceptance 'Six are refused' --must-not-touch db/",
        "--track=auth",
    )
    shop("next", at=tree, role="")
    tree.commit({"src/limit.py": "OURS = 5\n"})
    shop("add --title Rival")
    rival = shop.main.worktree("rival")
    shop("claim T-2", at=rival, role="rival")
    rival.commit({"src/limit.py": "THEIRS = 6\n"})

    def builder():
        heard["start"] = news((yield))
        heard["edit"] = news((yield client.write(tree.path, "db/new.sql", "drop")))
        from_elsewhere("record", "handoff", "T-1", "--to", "builder", "--payload", "Count per day")
        heard["tool"] = news((yield client.write(tree.path, "src/tries.py", "LIMIT = 5")))
        heard["commit"] = news((yield client.shell("git add -A && git commit -m Count")))
        heard["stop"] = news((yield "That is all."))
        heard["submit"] = news((yield client.shell("fairway submit --summary Counts")))
        heard["again"] = news((yield "Submitted."))

    client.trust(tree.path)
    client.model.play("builder", builder())
    client.run("builder", tree.path)

    for event, words in {
        "edit": ("T-1 must not touch db/new.sql", "fairway ask T-1"),
        "tool": ("Count per day",),
        "stop": ("T-1 has commits that you have not submitted", "fairway submit T-1"),
        "submit": ("T-1 is submitted",),
    }.items():
        assert [one for one in words if one not in heard[event]] == [], (event, heard)
    assert "again" not in heard
    assert not (tree.path / "db/new.sql").exists()
    assert (shop.task()["status"], shop.task()["commit"]) == (
        "review",
        tree.git("rev-parse", "@"),
    )
    assert [row["kind"] for row in shop("coordinator plan")["items"]] == ["review_wait"]
    [session] = shop("session status --all")["items"]
    assert (session["role"], session["provider"], session["status"]) == (
        "builder",
        client.name,
        "ended",
    )

    given = text_on(f"/context/stack/?session={session['id']}")
    assert json.dumps(given.strip())[1:-1] in heard["start"]
    needed = ("Six are refused", "Count in UTC", "OURS = 5", "THEIRS = 6", "Sign each commit")
    assert [words for words in (*needed, "It sells", "left out") if words not in given] == []
    assert heard["start"].count("Never round a price") == 1  # The client loads AGENTS.md itself.


def test_two_agents_with_different_roles_are_never_confused(shop, client):
    trees, heard = {role: hire(shop, role) for role in ("builder", "security")}, {}
    for role in trees:
        shop(f"add {role.upper()} --title Work --role {role}")
        shop(f"record handoff {role.upper()} --to {role} --payload 'Only for {role}'")

    def agent(role):
        heard[role] = news((yield))
        heard[role] += news((yield client.shell("fairway next")))
        heard[role] += news((yield client.tool("fairway_task", id=role.upper())))

    client.trust(*(tree.path for tree in trees.values()))
    for role in trees:
        client.model.play(role, agent(role))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda role: client.run(role, trees[role].path), trees))

    for role, other in (("builder", "security"), ("security", "builder")):
        assert (f"Only for {role}" in heard[role], f"Only for {other}" in heard[role]) == (
            True,
            False,
        )
        assert "review_signature" in heard[role]  # from the MCP server
        task = shop.task(role.upper())
        assert (task["owner"], task["branch"]) == (
            role,
            trees[role].git("branch", "--show-current"),
        )
    assert sorted(one["role"] for one in shop("session status --all")["items"]) == [*trees]


def start_in_tmux(client, tmux, script, folder):
    """Return a function that reads its screen."""
    options = [*client.interactive, *client.options_in(folder), "Go"]
    own = {"TERM": "xterm-256color", "TMUX": "$TMUX", "TMUX_PANE": "$TMUX_PANE"}
    start = shlex.join(client.command(script, *options, **own))
    start = start.replace("=$TMUX'", "='$TMUX").replace("=$TMUX_PANE'", "='$TMUX_PANE")
    tmux("new-session", "-d", "-s", "agent", "-x", "160", "-y", "50", "-c", folder, f"exec {start}")
    return lambda: tmux("capture-pane", "-p", "-t", "agent")


def test_in_tmux_a_wake_reaches_an_idle_agent_and_answers_no_prompt(shop, client, tmux, tmp_path):
    tree, heard, approved = hire(shop, "builder"), [], tmp_path / "approved"
    shop("add --title Work")
    shop("next", at=tree, role="")

    def builder():
        yield
        heard.append(news((yield "I am idle.")))
        yield client.needing_permission(f"touch {approved}")

    def activity():
        return [one["activity"] for one in shop("session status")["items"]]

    def wake(words):
        shop("record handoff T-1 --to builder --payload", words)
        return lambda: shop.say("coordinator tick --send --task T-1").out

    client.trust(tree.path)
    client.model.play("builder", builder())
    screen = start_in_tmux(client, tmux, "builder", tree.path)
    eventually(lambda: "I am idle." in screen() and activity() == ["idle"], explain=screen)

    tick = wake("Look at the tests")
    eventually(lambda: heard or not tick(), explain=screen)
    assert "Look at the tests" in heard[0]

    eventually(lambda: client.at_a_prompt in screen() and activity() == ["waiting"], explain=screen)
    first = shop("coordinator plan")["items"][0]
    assert (first["kind"], first["owner"], first["task_id"]) == ("agent_waiting", "operator", "T-1")
    assert "pane_busy" in wake("yes")()
    assert client.at_a_prompt in screen()
    assert not approved.exists()

    tmux("send-keys", "-t", "agent", "Enter")  # The person does.
    eventually(lambda: approved.exists() and activity() != ["waiting"], explain=screen)


def test_a_dismissed_prompt_ends_its_wait_or_is_said_to_be_in_doubt(shop, client, tmux, tmp_path):
    tree = hire(shop, "builder")

    def builder():
        yield
        yield client.needing_permission(f"touch {tmp_path / 'approved'}")

    def waits():
        return [row["text"] for row in shop("coordinator plan --kind agent_waiting")["items"]]

    client.trust(tree.path)
    client.model.play("builder", builder())
    screen = start_in_tmux(client, tmux, "builder", tree.path)
    eventually(lambda: client.at_a_prompt in screen() and waits(), explain=screen)
    tmux("send-keys", "-t", "agent", "Escape")
    eventually(lambda: client.at_a_prompt not in screen(), explain=screen)
    if client.name == "codex":
        eventually(lambda: not waits(), explain=screen)
    else:
        assert ["may be out of date" in text for text in waits()] == [True]


def test_an_edit_of_the_main_checkout_is_denied_with_the_right_path(shop, client):
    tree, heard = hire(shop, "builder"), []

    def builder():
        yield
        heard.append(news((yield client.write(tree.path, "../../shop/src/new.py", "new"))))

    client.trust(tree.path)
    client.model.play("builder", builder())
    client.run("builder", tree.path)
    assert f"Edit {tree.path}/src/new.py instead" in heard[0]
    assert not (shop.main.path / "src/new.py").exists()


@only_claude
def test_the_hooks_follow_claude_into_a_worktree(shop, client):
    shop("add --title Work --must-not-touch db/")
    inside, heard = shop.main.path / ".claude/worktrees/own", []

    def builder():
        yield
        yield Call("EnterWorktree", {"name": "own"})
        yield client.shell("fairway claim T-1")
        yield client.write(inside, "src/new.py", "new")
        yield client.shell("git add -A && git commit -m New")
        heard.append(news((yield "That is all.")))

    client.trust()
    client.shared["FAIRWAY_ROLE"] = "builder"
    client.model.play("builder", builder())
    client.run("builder", shop.main.path)
    assert "T-1 has commits that you have not submitted" in heard[0]
    assert [session.seat for session in Session.objects.all()] == [f"worktree {inside}"]


def test_a_client_that_is_killed_is_found_to_have_gone(shop, client):
    tree, asked, killed = hire(shop, "builder"), Event(), Event()
    shop("add --title Work")
    shop("next", at=tree, role="")

    def builder():
        yield
        asked.set()
        killed.wait(120)

    client.trust(tree.path)
    client.model.play("builder", builder())
    command = client.command("builder", *client.headless, *client.options_in(tree.path), "Go")
    with subprocess.Popen(command, cwd=tree.path, stdin=subprocess.DEVNULL) as running:
        try:
            assert asked.wait(120)
            shop("sync")
            assert [row["status"] for row in shop("session status")["items"]] == ["active"]
        finally:
            for process in [*psutil.Process(running.pid).children(recursive=True), running]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            killed.set()

    def is_gone():
        shop("sync")
        return shop("coordinator plan --kind stale_claim")["total"] == 1

    eventually(is_gone)


@only_claude
def test_a_usage_limit_is_in_the_plan(shop, client):
    tree = hire(shop, "builder")
    shop("add --title Work")
    shop("next", at=tree, role="")

    def builder():
        yield
        while True:
            yield Failure(429, "rate_limit_error")

    client.trust(tree.path)
    client.model.play("builder", builder())
    # It waits for more input, so its session goes on after the error.
    streams = ("--input-format=stream-json", "--output-format=stream-json", "--verbose")
    command = client.command("builder", *client.headless, *streams)
    with subprocess.Popen(command, cwd=tree.path, stdin=subprocess.PIPE, text=True) as running:
        prompt = {"type": "user", "message": {"role": "user", "content": "Go"}}
        print(json.dumps(prompt), file=running.stdin, flush=True)
        eventually(lambda: shop("coordinator plan --kind agent_stalled")["total"])
        [row] = shop("coordinator plan --kind agent_stalled")["items"]
    assert row["text"].startswith("builder has reached a usage limit (rate_limit), in claude")
