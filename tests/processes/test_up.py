"""`fairway up`: its parts, its rounds, and an upgrade under it."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

import httpx
import pytest

from tests.fairway_site.conftest import read
from tests.support.cli import ROOT, finish, spawn
from tests.support.proof import shop
from tests.support.up import is_running, running
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

__all__ = ["read", "shop"]


def status_of(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False).status_code


def test_it_syncs_sends_and_backs_up_and_ctrl_c_ends_it_all(shop, configure, read, monkeypatch):
    configure('[[provider_targets]]\ndomain = "security"\ntype = "thread"\ntarget = "desk"')
    backups = shop.main.path / ".git/fairway/backups"
    backups.mkdir(parents=True, exist_ok=True)
    for day in range(1, 10):
        (backups / f"daily-2020-01-0{day}.db").touch()
    (backups / "before-upgrade.db").touch()
    shop.approved()
    assert "sync has never run" in read("/")

    with running(monkeypatch, "--every", "1s") as up:
        assert status_of(up.url) == 200
        second = finish(spawn("up", "--listen", "127.0.0.1:0"))
        assert (second.status, up.url in second.err) == (1, True)
        shop("record handoff T-1 --to security --payload Look")
        eventually(lambda: shop("show T-1")["notifications"])
        shop.merge()
        eventually(lambda: shop.task()["status"] == "done")
        # The coordinator has no target, so no wake about the approval was tried.
        assert [row["domain"] for row in shop("show T-1")["notifications"]] == ["security"]
        parts = up.parts()
        outcome = up.stop()

    assert (outcome.status, "T-1 landed" in outcome.err) == (0, True)
    assert (len(parts), any(map(is_running, parts.values()))) == (3, False)
    kept = sorted(file.name[:16] for file in backups.iterdir())
    assert kept[:-1] == ["before-upgrade.d", *(f"daily-2020-01-0{day}" for day in range(4, 10))]
    shop.start(task="T-2", branch="more")
    assert "sync" not in read("/").partition("Who is working")[0].rpartition("Nobody")[2]
    os.utime(shop.main.path / ".git/fairway/synced.json", (0, 0))
    assert "sync last ran" in read("/")


def test_a_part_that_dies_is_started_again_and_all_end_when_up_is_killed(workspace, monkeypatch):
    with running(monkeypatch) as up:
        first = up.parts()
        for pid in first.values():
            os.kill(pid, signal.SIGKILL)
        eventually(lambda: len({*up.parts().values()} - {*first.values()}) == 3)
        eventually(lambda: up.is_warm() and status_of(up.url) == 200)

        second = up.parts()
        up.process.kill()
        finish(up.process)
        eventually(lambda: not any(map(is_running, second.values())))
    with running(monkeypatch) as again:
        assert status_of(again.url) == 200


def test_it_ends_with_the_cause_when_its_repository_is_moved(shop, monkeypatch):
    with running(monkeypatch, "--every", "1s") as up:
        parts = up.parts()
        new = shop.main.path.rename(shop.main.path.with_name("moved"))
        outcome = finish(up.process)
    assert (outcome.status, any(map(is_running, parts.values()))) == (1, False)
    assert f"{shop.main.path} has been moved or deleted" in outcome.err
    monkeypatch.chdir(new)
    with running(monkeypatch) as again:
        assert status_of(again.url) == 200


NEW_MIGRATION = """
from django.db import migrations

class Migration(migrations.Migration):
    dependencies = [("tasks", "{last}")]
"""


@pytest.fixture
def installed(tmp_path):
    """A copy of Fairway, which can be upgraded."""
    root = tmp_path / "installed"
    for name in ("cli", "fairway_site", "notifications", "recipes", "tasks", "templates"):
        shutil.copytree(ROOT / name, root / name)
    shutil.copy(ROOT / "manage.py", root)
    return root


def test_after_an_upgrade_no_old_code_runs_on_the_new_store(workspace, installed, monkeypatch):
    program = [sys.executable, str(installed / "manage.py"), "fairway"]
    with running(monkeypatch, "--every", "1s", program=program) as up:
        old = up.parts()
        up.process.send_signal(signal.SIGSTOP)  # so that the old parts are seen to refuse
        try:
            last = max((installed / "tasks/migrations").glob("0*.py")).stem
            (installed / "tasks/migrations/9999_new.py").write_text(NEW_MIGRATION.format(last=last))
            browse = installed / "cli/commands/browse.py"
            browse.write_text(f"{browse.read_text()}\nprint('new code')\n")

            done = subprocess.run([*program, "list"], capture_output=True, text=True)
            assert ("new code" in done.stdout, "was upgraded" in done.stderr) == (True, True)
            assert status_of(up.url) == 503
            assert any("newer Fairway" in line for line in up.process.stderr)
        finally:
            up.process.send_signal(signal.SIGCONT)

        eventually(lambda: not {*up.parts().values()} & {*old.values()})
        eventually(lambda: status_of(up.url) == 200 and up.is_warm())
