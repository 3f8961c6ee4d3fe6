"""The store's file is replaced, or its server restarted, under a process that lasts."""

import json
import os
import shutil
import time

import psycopg
import pytest
from django.db import connections

from tasks.actions import observe
from tasks.core.errors import Refusal
from tasks.models import Task
from tasks.store.connection import engine, first_column
from tasks.store.transaction import write
from tasks.workspace.actors import Actor
from tests.cli.test_mcp import agent
from tests.fairway_site.serving import serve
from tests.support.cli import finish, spawn
from tests.support.postgres import Cluster

__all__ = ["serve"]

pytestmark = pytest.mark.trial

WAYS = {"renamed": os.replace, "overwritten": shutil.copyfile}


@pytest.fixture(params=[*WAYS, "recovered"])
def go_back(request, fairway, new_store, tmp_path, monkeypatch):
    """A SQLite store with T-1 and T-2, and a function that puts one with only T-1 in its place."""
    (tmp_path / "store").mkdir()
    monkeypatch.setenv("FAIRWAY_DATABASE_URL", store := new_store("sqlite", tmp_path / "store"))
    fairway("add", "--title", "In the backup")
    fairway("db", "backup", backup := tmp_path / "backup.db")
    fairway("add", "--title", "Since the backup")
    if request.param in WAYS:
        return lambda: WAYS[request.param](backup, store)
    return lambda: fairway("db", "recover", backup)


def while_running(task, meanwhile):
    running = spawn("run", task, "--", "sh", "-c", "echo started; read line", stdin=-1)
    assert running.stdout.readline() == "started\n"
    meanwhile()
    return finish(running, "\n")


def test_run_records_in_the_store_that_is_there_when_it_ends(fairway, go_back):
    assert while_running("T-1", go_back).status == 0
    assert [row["result"] for row in fairway("show", "T-1")["evidence"]] == ["pass"]
    assert fairway("db", "check")["ok"]


def test_run_says_what_happened_if_its_task_is_another_one_now(fairway, go_back):
    outcome = while_running("T-2", lambda: (go_back(), fairway("add", "--title", "Another")))
    assert outcome.status == 1
    assert "exited with status 0 (pass), but that is not recorded on T-2" in outcome.err
    assert fairway("show", "T-2")["evidence"] == []


@pytest.mark.slow
def test_a_claim_over_mcp_has_one_winner(fairway, go_back):
    with agent("--as", "builder", "--allow-writes") as builder:
        assert builder("fairway_ready")["total"] == 2
        go_back()
        fairway("claim", "T-1", "--as", "reviewer")
        assert builder.refused("fairway_claim", id="T-1").startswith("already_claimed")
        builder("fairway_record", id="T-1", kind="checkpoint", summary="Seen")
    assert fairway("show", "T-1")["checkpoints"][0]["summary"] == "Seen"


@pytest.mark.slow
def test_a_waiting_inbox_reads_the_new_store(fairway, go_back):
    waiting = spawn("inbox", "--as", "reviewer", "--wait", "--timeout", "1m", "--json")
    time.sleep(1.5)  # It passes too if the inbox has not begun to wait by then.
    go_back()
    fairway("record", "handoff", "T-1", "--to", "reviewer", "--payload", "After")
    assert [item["text"] for item in json.loads(finish(waiting).out)["items"]] == ["After"]
    assert fairway.items("inbox", "--as", "reviewer") == []


@pytest.mark.slow
def test_the_dashboard_and_its_stream_show_the_new_store(fairway, go_back, serve):
    dashboard = serve()
    with dashboard.events() as events:
        assert "Since the backup" in dashboard.http.get("/tasks/").text
        go_back()
        events.until("store.replaced")
        assert "Since the backup" not in dashboard.http.get("/tasks/").text
        fairway("add", "NEW", "--title", "After")
        assert events.next()["data"]["task_id"] == "NEW"


@pytest.mark.parametrize("go_back", ["renamed"], indirect=True)
def test_a_write_under_which_the_file_is_replaced_is_refused(fairway, go_back):
    def write_and_replace():
        with write(Actor()) as writer:
            writer.log("lane.updated")
            go_back()

    with pytest.raises(Refusal, match="was replaced during this write"):
        write_and_replace()
    assert [task["id"] for task in fairway.items("list")] == ["T-1"]


@pytest.fixture
def server(fairway, monkeypatch):
    server = Cluster()
    monkeypatch.setenv("FAIRWAY_DATABASE_URL", server.url("postgres"))
    fairway("init")
    fairway("add", "--title", "One")
    yield server
    connections.close_all()
    server.remove()


@pytest.mark.slow
def test_run_and_mcp_outlive_a_restart_and_an_idle_timeout(fairway, server):
    def restart():
        server.stop()
        server.start()

    with agent("--allow-writes") as operator:
        operator("fairway_ready")
        assert while_running("T-1", restart).status == 0
        operator("fairway_record", id="T-1", kind="evidence", command_text="x", result="skipped")
    server.execute("ALTER DATABASE postgres SET idle_session_timeout = '1s'")
    fairway("run", "T-1", "--", "sleep", "1.5")
    results = [row["result"] for row in fairway("show", "T-1")["evidence"]]
    assert results == ["pass", "skipped", "pass"]


@pytest.mark.slow
def test_run_waits_for_a_server_that_is_down_when_it_ends(fairway, server):
    running = spawn("run", "T-1", "--", "sh", "-c", "echo started; read line; echo ended", stdin=-1)
    running.stdout.readline()
    server.stop()
    print(file=running.stdin, flush=True)
    running.stdout.readline()
    time.sleep(0.5)
    server.start()
    assert finish(running).status == 0
    assert len(fairway("show", "T-1")["evidence"]) == 1


@pytest.mark.slow
def test_run_says_what_the_command_did_if_the_server_stays_down(fairway, server, monkeypatch):
    monkeypatch.setattr(observe, "RESTART_SECONDS", 0)
    monkeypatch.setattr(observe, "run_as_typed", lambda *_: (server.stop(), (3, False))[1])
    error = fairway("run", "T-1", "--", "make", "test", status=1)
    server.start()
    assert error["message"].startswith("`make test` exited with status 3 (fail), but that is not")


@pytest.mark.slow
@pytest.mark.parametrize("level", ["repeatable read", "serializable"])
def test_writes_at_once_hold_whatever_the_servers_isolation(server, level):
    server.execute(f"ALTER DATABASE postgres SET default_transaction_isolation = '{level}'")
    with psycopg.connect(server.url("postgres"), autocommit=True) as holder:
        holder.execute("SELECT pg_advisory_lock(%s)", [engine().LOCK_KEY])
        adding = [spawn("add", "--title", "x") for _ in range(2)]
        while len(first_column("SELECT 1 FROM pg_locks WHERE NOT granted")) < 2:
            time.sleep(0.01)
    assert [finish(one).status for one in adding] == [0, 0]
    assert Task.objects.count() == 3


@pytest.mark.slow
def test_a_url_may_name_several_hosts(fairway, server):
    url = server.url("postgres").replace("@", "@%2Fnowhere:5433,")
    assert fairway("add", "--title", "Two", "--db", url)["id"] == "T-2"
    error = fairway("list", "--db", url.replace("5433", "port"), status=1)
    assert error["message"].endswith("A port in it is not a number.")
