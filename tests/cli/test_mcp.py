"""The server runs as a real process, and the SDK's own client drives it."""

import json
import os
from contextlib import contextmanager
from subprocess import DEVNULL

import pytest
from anyio.from_thread import start_blocking_portal
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from mcp import Client, StdioServerParameters

from cli.commands.record import record
from cli.mcp.records import ACTIONS
from notifications.waits.facts import RuleContext
from notifications.waits.ledger import load_facts, waiting_tasks
from notifications.waits.plan import open_waits
from tasks.models import Task
from tests.support.cli import FAIRWAY, finish, spawn
from tests.support.lanes import start_lane

READS = [
    "ade_get_pack",
    "fairway_ready",
    "fairway_task",
    "fairway_search",
    "fairway_plan",
    "fairway_packet",
]
WRITES = [
    "fairway_claim",
    "fairway_record",
    "fairway_set_status",
    "fairway_inbox",
    *(f"fairway_{name}" for name in ("next", "submit", "review", "ask", "answer", "add")),
]


class Agent:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def tools(self):
        return self.portal.call(self.client.list_tools).tools

    def texts(self, tool, *, error=False, **arguments):
        result = self.portal.call(self.client.call_tool, tool, arguments)
        assert result.is_error == error, result
        texts = [block.text for block in result.content]
        assert sum(map(len, texts)) < 30_000
        return texts

    def __call__(self, tool, **arguments):
        return json.loads(self.texts(tool, **arguments)[0])

    def refused(self, tool, **arguments):
        return self.texts(tool, error=True, **arguments)[0]


@contextmanager
def agent(*options, **settings):
    server = StdioServerParameters(
        command=FAIRWAY[0], args=[*FAIRWAY[1:], "mcp", *map(str, options)], env=dict(os.environ)
    )
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server, **settings)) as client,
    ):
        yield Agent(portal, client)


@pytest.mark.slow
def test_read_tools_give_what_the_cli_gives_and_nothing_can_be_written(fairway, repo):
    tree = start_lane(fairway, repo, "a", files={"a.py": ""})
    fairway("route", "review", "A")
    fairway("add", "B", "--title", "Café 日本語")
    with agent("-C", tree.path) as call:
        assert [(t.name, t.annotations.read_only_hint) for t in call.tools()] == [
            (n, True) for n in READS
        ]
        assert call("fairway_task", id="a") == fairway("task-detail", "A")
        assert call("fairway_ready", role=None) == fairway("ready")
        assert call("fairway_search", query="café") == fairway("search", "café")
        assert call("fairway_plan") == fairway("coordinator", "plan")
        assert call.texts("fairway_packet", id="A") == [fairway("packet", "context", "A")["text"]]
        assert call.texts("ade_get_pack", type="lane", exportLevel="lite") == [
            fairway("pack", "show", "lane", "a", "--level", "lite")["text"]
        ]
        assert call.refused("fairway_task", id="T-9") == (
            "task_not_found: There is no task T-9.\nfairway list --status all"
        )
        assert "--allow-writes" in call.refused("fairway_claim", id="B")
        assert "`$.type`" in call.refused("ade_get_pack", type="nonsense")
        assert "unknown field `output`" in call.refused("fairway_packet", id="A", output="x")
        assert call.refused("fairway_search", query="a\0b").startswith("invalid_text")


@pytest.mark.slow
def test_a_delivery_is_recorded_with_the_signature_of_its_message(fairway):
    fairway("add", "A", "--title", "x")
    fairway("ask", "A", "Which?", "--as", "builder")
    [question] = open_waits(load_facts(waiting_tasks()), RuleContext.read())
    [message] = question.messages
    told = {"domain": "coordinator", "state": "notification_delivered", "reason": "In person"}
    with agent("--as", "builder", "--allow-writes") as call:
        call("fairway_record", id="A", kind="notification", signature=message.signature, **told)
    assert fairway("coordinator", "plan")["items"][0]["has_proof"]


@pytest.mark.slow
def test_write_tools_act_as_the_role_on_an_older_protocol_too(fairway):
    fairway("add", "A", "--title", "x")
    facts = {
        "evidence": {"command_text": "@/etc/hostname", "result": "pass"},
        "handoff": {"to": "coordinator", "payload": "Over to you"},
        "review": {"reviewer": "reviewer", "verdict": "changes"},
        "checkpoint": {"summary": "Half way", "target_close_by": "4h"},
        "notification": {"domain": "reviewer", "state": "sent"},
        "completion-handback": {"to": "coordinator", "next_action": "Merge", "evidence": ["a.log"]},
    }
    with agent("--as", "builder", "--allow-writes", mode="legacy") as call:
        tools = call.tools()
        assert [tool.name for tool in tools if not tool.annotations.read_only_hint] == WRITES
        definitions = [tool.model_dump(by_alias=True, exclude_none=True) for tool in tools]
        assert len(json.dumps(definitions)) < 8000

        assert call("fairway_claim")["owner"] == "builder"
        rows = {kind: call("fairway_record", id="A", kind=kind, **facts[kind]) for kind in facts}
        assert all(row["schema"] == f"fairway.{kind}.v1" for kind, row in rows.items())
        assert (rows["evidence"]["command_text"], rows["evidence"]["actor"]) == (
            "@/etc/hostname",
            "builder",
        )
        evidence = {"id": "A", "kind": "evidence", **facts["evidence"]}
        assert "unknown field `observed`" in call.refused(
            "fairway_record", observed=True, **evidence
        )
        _, warning = call.texts("fairway_record", notes="ghp_" + "a1" * 18, **evidence)
        assert warning == "warning: A credential in notes was masked before it was stored."

        assert call.refused("fairway_set_status", id="A", status="done").startswith("gates_unmet")
        assert (
            call("fairway_set_status", id="A", status="blocked", reason="x")["status"] == "blocked"
        )
        old = {"handoff_id": rows["completion-handback"]["id"], "reason": "Obsolete"}
        assert call("fairway_record", id="A", kind="completion-handback-supersede", **old)[
            "superseded"
        ]


@pytest.mark.slow
def test_large_replies_are_cut_and_no_inbox_item_is_lost_to_a_cut(fairway):
    fairway("add", "A", "--title", "x", "--notes", "word " * 100_000, "--acceptance", "y" * 50_000)
    for number in range(12):
        fairway("record", "handoff", "A", "--to", "builder", "--payload", f"{number} " + "x" * 9000)
    with agent("--as", "builder", "--allow-writes") as call:
        detail = call("fairway_task", id="A")
        assert (len(detail["handoffs"]), "was cut" in detail["cut"]) == (12, True)
        assert "was cut to fit" in call.texts("fairway_packet", id="A")[0]
        assert call("fairway_inbox", peek=True)["total"] == 12
        pages = [call("fairway_inbox")["items"] for _ in range(3)]
    assert [len(page) for page in pages] == [10, 2, 0]
    assert len(fairway("task-detail", "A")["notifications"]) == 12


@pytest.mark.slow
def test_it_prints_nothing_of_its_own_and_ends_with_its_input(workspace):
    assert finish(spawn("mcp", "--json", stdin=DEVNULL)) == (0, "", "")


def test_every_record_command_is_a_kind_of_the_record_tool():
    kinds = {struct.__struct_config__.tag for struct in ACTIONS}
    assert kinds == {*record.commands, "checkpoint"}


@pytest.mark.slow
def test_nothing_is_written_to_a_store_that_a_newer_release_has_upgraded(fairway):
    fairway("add", "--title", "x")
    with agent("--allow-writes") as operator:
        operator("fairway_ready")
        MigrationRecorder(connection).record_applied("tasks", "9999_later")
        assert operator.refused("fairway_claim", id="T-1").startswith("newer_store")
    assert Task.objects.get().status == "todo"


@pytest.mark.slow
def test_a_file_that_cannot_be_written_is_a_refusal(fairway, workspace):
    (workspace.safe_folder / "starting").write_text("A file, where a folder should be.")
    with agent("--allow-writes", "--as", "builder") as builder:
        assert builder.refused("fairway_next").startswith("io_error: File exists")


@pytest.mark.slow
def test_a_supersession_keeps_its_evidence(fairway):
    fairway("add", "--title", "x")
    old = fairway("record", "completion-handback", "T-1", "--to", "reviewer", "--next-action", "x")
    fairway("set-status", "T-1", "blocked", "--reason", "x")
    fields = {"handoff_id": old["id"], "reason": "Obsolete", "evidence": "why.md"}
    with agent("--allow-writes") as operator:
        row = operator("fairway_record", id="T-1", kind="completion-handback-supersede", **fields)
    assert row["supersede_evidence"] == "why.md"
