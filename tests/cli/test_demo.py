import json
import signal
from pathlib import Path
from urllib.request import urlopen

import pytest

from cli.demo.project import BASKET
from notifications.waits.structs import Kind
from tasks.models import Event
from tests.support.cli import Cli, finish, spawn
from tests.support.git import Repo
from tests.support.paste import acting, paste, standing

# The demo reads no tracker.
OF_TRACKERS = {kind for kind in Kind if kind.startswith(("pull_request_", "issue_", "tracker_"))}


@pytest.mark.slow
def test_the_demo_is_full_moves_by_itself_and_cleans_up(fairway, monkeypatch, tmp_path):
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "one")  # It must not be all the demo's agents.
    with spawn("demo", "--listen", "127.0.0.1:0", "--json", cwd=tmp_path) as process:
        try:
            demo = json.loads(process.stdout.readline())
            with urlopen(demo["url"] + "events", timeout=60) as stream:
                assert any(b'"task_id"' in line for line in stream)
            assert fairway.items("list") == []  # The user's own store was left alone.

            monkeypatch.delenv("FAIRWAY_DATABASE_URL", raising=False)
            monkeypatch.chdir(demo["dir"])
            absent = set(Kind) - {item["kind"] for item in fairway.items("coordinator", "plan")}
            assert absent == OF_TRACKERS
            assert fairway.items("conflicts")[0]["files"] == ["shop/basket.py"]
            assert fairway("scope", "check", "CHK-2", status=1)["violations"] == [
                "shop/auth/sessions.py"
            ]
            assert len(fairway.items("recipe", "list")) == len(fairway.items("memory", "show")) == 2
            assert len({pack["type"] for pack in fairway.items("pack", "list")}) == 5
        finally:
            process.send_signal(signal.SIGINT)
            outcome = finish(process)
    assert (outcome.status, "Traceback" in outcome.err) == (0, False)
    assert not Path(demo["dir"]).exists()


@pytest.mark.slow
def test_every_row_of_the_demo_is_moved_by_its_command(fairway, clock, monkeypatch, tmp_path):
    """The clock stands still, because one review turns stale by itself after two minutes."""
    monkeypatch.delenv("FAIRWAY_DATABASE_URL", raising=False)
    monkeypatch.chdir(fairway("demo", "--dir", tmp_path / "demo", "--no-serve")["dir"])

    def plan():
        return fairway.items("coordinator", "plan")

    assert [
        task["id"]
        for task in fairway.items("list", "--status", "review")
        if Repo(".").git("rev-parse", task["branch"]) != task["commit"]
    ] == ["SHIP-13"]
    moved = set()
    # The last first, so that a task's own command does not end its other rows unseen.
    for row in reversed(plan()):
        if standing(row) not in map(standing, plan()):
            assert row["task_id"] in moved, row
            continue
        moved.add(row["task_id"])
        command = acting(row)[0]
        if row["kind"] == "conflict":
            assert paste(command) == 1
            Repo(".worktrees/ship-ship-3").commit({"shop/basket.py": BASKET})
            command = acting(row)[1]
        if (row["task_id"], row["action"]) == ("CHK-3", "address_review"):
            assert paste(command) == 1  # The commit that was sent back is not taken again.
            Repo(".worktrees/feat-vat").commit({"shop/basket.py": f"{BASKET}# Half to even.\n"})
        if row["kind"] == "queue_failed":
            kit = "def mooring():\n    return 11500\n"
            Repo(".worktrees/price-2").commit({"pricing/kits.py": kit})
        assert paste(command) == 0, row
        assert standing(row) not in map(standing, plan()), row


@pytest.mark.slow
def test_a_generated_store_is_seeded_and_nine_tenths_finished(tmp_path):
    fairway, titles = Cli(), []
    for folder in (tmp_path / "one", tmp_path / "other"):
        assert fairway("demo", "--dir", folder, "--tasks", 200, "--no-serve")["tasks"] == 200
        tasks = fairway.items("-C", folder, "list", "--status", "all", "--limit", 0)
        titles.append({task["id"]: task["title"] for task in tasks})
    assert titles[0] == titles[1]
    assert set(titles[0]) == {f"T-{number}" for number in range(1, 201)}
    assert sum(task["status"] == "done" for task in tasks) == 180
    assert 9 < Event.objects.count() / 200 < 11
    assert fairway("-C", folder, "add", "--title", "Next")["id"] == "T-201"
    assert fairway("demo", "--dir", folder, "--no-serve", status=1)["code"] == "folder_not_empty"


@pytest.mark.slow
def test_the_demo_goes_to_postgresql_and_back_with_identical_exports(
    cluster, clock, tmp_path, monkeypatch
):
    fairway = Cli()
    monkeypatch.chdir(fairway("demo", "--dir", tmp_path / "demo", "--no-serve")["dir"])
    cluster.execute("CREATE DATABASE demo")
    fairway("db", "export", export := tmp_path / "demo.jsonl")
    original, waits = export.read_bytes(), fairway.items("coordinator", "plan")
    for store in (cluster.url("demo"), tmp_path / "back.db"):
        fairway("db", "restore", export, "--db", store)
        fairway("db", "export", export, "--db", store)
        assert export.read_bytes() == original
        assert len(fairway.items("coordinator", "plan", "--db", store)) == len(waits)
        assert fairway("add", "--title", "Next", "--db", store)["id"] == "T-35"
