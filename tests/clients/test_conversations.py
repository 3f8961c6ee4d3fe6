"""The real clients name their conversations to commands and to the MCP server alike."""

import json
import subprocess

import pytest

from tests.clients.model import Call
from tests.clients.test_real_clients import client, engine, news, only_claude, shop

pytestmark = pytest.mark.slow

__all__ = ["client", "engine", "shop"]

REFUSED = "This approval would come from a contributor to T-1"
APPROVE = "fairway review T-1 --approve --as reviewer"


@pytest.fixture(autouse=True)
def _task(shop, client):
    shop("add --title Work --review-domains reviewer")
    client.trust(shop.main.path)


def approving(client):
    return client.tool(
        "fairway_record", kind="review", id="T-1", reviewer="reviewer", verdict="approve"
    )


def approvals(shop):
    return len(shop("show T-1")["reviews"])


@pytest.mark.parametrize(
    "starter",
    [{}, {"CLAUDE_CODE_SESSION_ID": "a", "CODEX_SESSION_ID": "b", "CODEX_THREAD_ID": "b"}],
    ids=["alone", "started by an agent"],
)
def test_a_builder_cannot_judge_its_work_and_another_conversation_can(shop, client, starter):
    heard = []

    def builder():
        yield
        yield client.shell("fairway claim T-1 --as builder")
        heard.append(news((yield client.shell(APPROVE))))
        heard.append(news((yield approving(client))))
        heard.append(
            news((yield client.shell("fairway set-status T-1 done --override --reason x")))
        )

    def reviewer():
        yield
        yield client.shell(APPROVE)
        yield approving(client)

    client.shared |= starter
    client.model.play("builder", builder())
    client.run("builder", shop.main.path)
    assert [REFUSED in answer for answer in heard] == [True, True, False], heard
    assert "Whoever worked on T-1 cannot override" in heard[2]

    client.model.play("reviewer", reviewer())
    client.run("reviewer", shop.main.path)
    assert approvals(shop) == 2


@only_claude
def test_a_subagent_and_a_resumed_conversation_are_the_builder_too(shop, client):
    heard = []

    def builder():
        yield
        yield client.shell("fairway claim T-1 --as builder")
        asked = {"description": "Review", "prompt": "Review T-1", "run_in_background": False}
        yield Call("Agent", asked | {"subagent_type": "general-purpose"})
        heard.append(news((yield client.shell(APPROVE))))

    def resumed():
        yield
        heard.append(news((yield approving(client))))

    client.model.play("builder", builder())
    client.run("builder", shop.main.path)
    client.model.play("resumed", resumed())
    client.run("resumed", shop.main.path, "--continue")
    assert [REFUSED in answer for answer in heard] == [True, True], heard


@only_claude
def test_the_mcp_server_follows_its_client_into_a_new_conversation(shop, client):
    heard = []

    def agent():
        yield
        yield "Hello."
        yield client.shell("fairway claim T-1 --as builder")
        heard.append(news((yield approving(client))))
        yield "Refused."
        yield approving(client)

    client.model.play("agent", agent())
    streams = ("--input-format=stream-json", "--output-format=stream-json", "--verbose")
    command = client.command("agent", *client.headless, *streams)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=shop.main.path, text=True, **pipes) as process:
        for words in ("Hello", "/clear", "Build", "/clear", "Review"):
            said = {"type": "user", "message": {"role": "user", "content": words}}
            print(json.dumps(said), file=process.stdin, flush=True)
            next(line for line in process.stdout if json.loads(line)["type"] == "result")
        process.communicate()
    assert (REFUSED in heard[0], approvals(shop)) == (True, 1)
    assert list((shop.main.path / ".git/fairway/conversations").iterdir()) == []
