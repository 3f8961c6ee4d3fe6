"""A full disk, a read-only folder, a damaged store and a server that goes away."""

import gc
import json
import os
import re
import resource
import subprocess
import time
from pathlib import Path

import psycopg
import pytest
from django.db import connections
from django.test import Client

from tasks.core.text import TEXT_LIMIT
from tasks.importers.source import IMPORT_LIMIT
from tasks.models import Task
from tasks.store.connection import engine as store_engine
from tasks.store.connection import first_column, watch
from tests.support.cli import FAIRWAY, finish, spawn
from tests.support.postgres import Cluster
from tests.support.stores import backlog, contents, fill

pytestmark = pytest.mark.trial

STRESS = os.environ.get("STRESS") == "1"
# Root writes to a read-only folder, unless it gives up the capability to.
AS_ANY_USER = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


def error_of(*args, prefix=(), **options):
    command = [*prefix, *FAIRWAY, "--json", *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert (done.returncode, done.stderr) == (1, "")
    return json.loads(done.stdout)["message"]


def with_room_for(size):
    """As on a full disk, a write that would take a file past this size fails."""
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}


@pytest.fixture
def sqlite_store(fairway, new_store, tmp_path, monkeypatch):
    (tmp_path / "store").mkdir()
    monkeypatch.setenv("FAIRWAY_DATABASE_URL", path := new_store("sqlite", tmp_path / "store"))
    fill(fairway)
    return Path(path)


@pytest.fixture
def server(fairway, monkeypatch):
    server = Cluster()
    monkeypatch.setenv("FAIRWAY_DATABASE_URL", server.url("postgres"))
    fairway("init")
    fill(fairway)
    yield server
    connections.close_all()
    server.remove()


@pytest.mark.slow
@pytest.mark.parametrize("room", range(40_000, 600_000, 40_000 if STRESS else 400_000))
def test_a_full_disk_under_sqlite(fairway, sqlite_store, tmp_path, room):
    before, source = contents(tmp_path), backlog(tmp_path / "tasks.json", 2000)

    message = error_of("import", source, **with_room_for(room))

    assert message.startswith(f"The store at {sqlite_store} failed: disk I/O error")
    assert contents(tmp_path) == before
    assert fairway("db", "check")["ok"]


@pytest.mark.parametrize("command", ["export", "backup"])
def test_a_full_disk_spares_the_copy_before(fairway, sqlite_store, tmp_path, command):
    (tmp_path / "copies").mkdir()
    (copy := tmp_path / "copies" / "copy").write_text("The copy before")
    fairway("import", backlog(tmp_path / "tasks.json", 100))

    assert str(copy) in error_of("db", command, copy, "--force", **with_room_for(40_000))
    assert [path.read_text() for path in copy.parent.iterdir()] == ["The copy before"]


@pytest.mark.slow
def test_a_full_disk_under_postgresql(fairway, server, tmp_path):
    before, source = contents(tmp_path), backlog(tmp_path / "tasks.json", 2000)
    pid = (server.folder / "data" / "postmaster.pid").read_text().split()[0]
    subprocess.run(["prlimit", "--pid", pid, "--fsize=200000:"], user=server.user, check=True)

    assert "failed" in error_of("import", source)

    subprocess.run(["prlimit", "--pid", pid, "--fsize=unlimited:"], user=server.user, check=True)
    server.stop()
    server.start()
    assert fairway("db", "check")["ok"]
    assert contents(tmp_path) == before


@pytest.mark.slow
def test_a_read_only_folder(fairway, sqlite_store, tmp_path):
    before = contents(tmp_path)
    fairway("db", "backup", copy := tmp_path / "locked" / "state.db")
    copy.parent.chmod(0o555)

    assert "Permission denied" in error_of("db", "export", copy.parent / "a", prefix=AS_ANY_USER)
    for store in (copy, copy.parent / "new.db"):
        message = error_of(
            "db", "restore", tmp_path / "contents.jsonl", "--db", store, prefix=AS_ANY_USER
        )
        assert "Its folder is read-only" in message

    assert list(copy.parent.iterdir()) == [copy]
    copy.parent.chmod(0o755)
    assert fairway("db", "check", "--db", copy)["ok"]
    assert contents(tmp_path) == before


@pytest.mark.filterwarnings("ignore:unclosed database")
@pytest.mark.parametrize("damage", ["header", "cut", "page"])
def test_a_damaged_store_is_reported_and_left_as_it_is(fairway, sqlite_store, damage):
    [page] = first_column("SELECT rootpage FROM sqlite_master WHERE name = 'tasks_event'")
    connections.close_all()
    data = sqlite_store.read_bytes()
    start = 0 if damage == "header" else (page - 1) * 4096
    data = (
        data[:20_000] if damage == "cut" else data[:start] + b"\xff" * 4096 + data[start + 4096 :]
    )
    sqlite_store.write_bytes(data)

    for command in (["add", "--title", "More"], ["db", "export", "all.jsonl"], ["db", "check"]):
        outcome = fairway.text(*command)
        assert outcome.status == 1
        assert re.search("malformed|not a database", outcome.out + outcome.err)
    connections.close_all()
    assert sqlite_store.read_bytes() == data
    assert not Path("all.jsonl").exists()
    gc.collect()  # Django leaves a connection open when its first PRAGMA fails.


@pytest.mark.slow
def test_commands_fail_clearly_and_lose_nothing_across_a_restart(fairway, server, tmp_path):
    before = contents(tmp_path)
    with watch() as watcher:
        assert watcher.wait(1)
        # This holds the lock, so the import is in its transaction when the server goes.
        with psycopg.connect(server.url("postgres"), autocommit=True) as holder:
            holder.execute("SELECT pg_advisory_lock(%s)", [store_engine().LOCK_KEY])
            importing = spawn("import", backlog(tmp_path / "tasks.json", 10))
            while not first_column("SELECT 1 FROM pg_locks WHERE NOT granted"):
                assert importing.poll() is None
                time.sleep(0.01)
            server.stop()
        cut_off, refused = finish(importing), fairway.text("add", "--title", "Lost")
        server.start()

        for outcome in (cut_off, refused):
            assert outcome.status == 1
            assert outcome.err.startswith("error: The store at postgresql://")
        assert fairway("db", "check")["ok"]
        assert contents(tmp_path) == before
        assert any(watcher.wait(1) for _ in range(3))
        assert fairway("add", "--title", "After")["id"] == "T-2"
        assert watcher.wait(5)


@pytest.mark.slow
def test_a_waiting_inbox_outlives_a_restart(fairway, server):
    fairway("inbox", "--as", "reviewer")
    waiting = spawn("inbox", "--as", "reviewer", "--wait", "--json")
    while not first_column("SELECT 1 FROM pg_stat_activity WHERE query LIKE 'LISTEN%'"):
        assert waiting.poll() is None
        time.sleep(0.01)
    server.stop()
    server.start()
    fairway("record", "handoff", "T-1", "--to", "reviewer", "--payload", "After the restart")
    assert [item["text"] for item in json.loads(finish(waiting).out)["items"]] == [
        "After the restart"
    ]


@pytest.mark.parametrize("unit", ["[a](", "> ", "`", "sk-a-", "Bearer a", "\n#", "{{x"])
def test_awkward_text_at_the_limit_passes_through_every_view(fairway, unit):
    """Any step that took time in the square of the length would not end."""
    text = "x" + unit * ((TEXT_LIMIT - 1) // len(unit) // (1 if STRESS else 8))
    fairway("add", "--title", "Long", "--notes", text, "--acceptance", text, "--lane", "long")
    fairway("record", "handoff", "T-1", "--to", "coordinator", "--payload", text)
    assert (
        fairway("show", "T-1")["task"]["notes"]
        == fairway.items("inbox", "--peek")[0]["text"]
        == text
    )
    for command in (
        ["packet", "context", "T-1"],
        ["pack", "show", "lane", "long"],
        ["show", "T-1"],
    ):
        assert fairway.text(*command).status == 0
    assert {Client().get(path).status_code for path in ("/", "/tasks/T-1/")} == {200}


@pytest.mark.parametrize("name", ["huge.json", "backlog/tasks/huge.md"])
def test_an_import_past_the_limit_is_refused(fairway, name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    with Path(name).open("wb") as file:
        file.truncate(IMPORT_LIMIT + 1)
    assert "over the limit of 256 MiB" in error_of("import", Path(name).parts[0])


@pytest.mark.slow
def test_an_import_at_the_limit_is_taken(fairway):
    """Under stress the file is all tasks. Otherwise most of it is white space."""
    count = 20_000 if STRESS else 20
    task = {"title": "Task", "notes": "Some words. " * 1100}
    text = json.dumps([task | {"id": f"N-{n}"} for n in range(count)])
    (source := Path("huge.json")).write_text(text.ljust(IMPORT_LIMIT))
    assert source.stat().st_size == IMPORT_LIMIT

    process = spawn("import", source)
    process.communicate()
    source.unlink()

    assert (process.returncode, Task.objects.count()) == (0, count)
