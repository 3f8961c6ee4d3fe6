import re
from dataclasses import replace

import pytest

from tasks.store.connection import connect, first_column, watch
from tests.support.cli import ROOT
from tests.support.stores import fill

PASSWORD = "hunter2"


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://nobody:hunter2@{socket}/missing",
        "postgresql://{socket}/missing?password=hunter2",
        "postgresql://nobody:hunter2@{socket}/missing?no_such_option=1",
        "postgresql://nobody:hunter2/x@{socket}/missing",
        "postgresql://nobody:x@hunter2/y@{socket}/missing",
        "postgresql://nobody:hunter2#x@{socket}/missing",
        "postgresql://nobody:hunter2@{socket}:port/missing",
        "postgresql:/nobody:hunter2@{socket}/missing",
        "postgresql//nobody:hunter2@{socket}/missing",
        "postgresql+psycopg://nobody:hunter2@{socket}/missing",
        "host={socket} password=hunter2",
    ],
)
def test_the_password_is_never_printed(fairway, cluster, url):
    socket = cluster.url("").partition("@")[2].rstrip("/")
    for command in (["list"], ["db", "check", "--json"], ["init"]):
        outcome = fairway.text(*command, "--db", url.format(socket=socket))
        assert outcome.status == 1
        assert PASSWORD not in outcome.out + outcome.err


def test_a_working_url_is_shown_without_its_password(fairway, new_store, tmp_path):
    url = new_store("postgres", tmp_path)
    report = fairway("db", "check", "--db", url.replace("fairway@", f"fairway:{PASSWORD}@"))
    assert report["store"] == url.replace("fairway@", "")


def test_a_url_in_the_config_is_refused_unprinted(fairway, configure, monkeypatch):
    monkeypatch.delenv("FAIRWAY_DATABASE_URL", raising=False)
    configure(f'[fairway]\ndb_path = "postgresql://nobody:{PASSWORD}@/missing"')
    error = fairway("list", status=1)
    assert (error["code"], PASSWORD in str(error)) == ("invalid_database_url", False)


def test_the_manuals_roles_can_write_and_only_read(fairway, cluster, monkeypatch):
    manual = (ROOT / "docs/guides/operating.md").read_text()
    owner, reader = re.findall(r"(?s)```sql\n(.*?)```", manual)
    for statement in filter(str.strip, owner.split(";")):
        cluster.execute(statement)
    monkeypatch.setenv("FAIRWAY_DATABASE_URL", cluster.url("fairway", "fairway_writer"))
    fairway("init")
    fill(fairway)
    cluster.execute(reader, "fairway")

    monkeypatch.setenv("FAIRWAY_DATABASE_URL", cluster.url("fairway", "fairway_dashboard"))
    assert [task["id"] for task in fairway.items("search", "refund")] == ["a_b"]
    assert fairway("db", "export", "all.jsonl")["tasks"] == 3
    assert fairway("db", "check")["ok"]
    with watch() as watcher:
        assert watcher.wait(1)
    assert "permission denied" in fairway.refused("add", "--title", "No")["message"]


def test_the_urls_own_options_hold_beside_ours(workspace, new_store, tmp_path):
    url = new_store("postgres", tmp_path) + "?options=-c%20work_mem%3D5MB"
    connect(replace(workspace, db=url), read_only=True)
    shown = [first_column(f"SHOW {name}") for name in ("work_mem", "jit", "transaction_read_only")]
    assert shown == [["5MB"], ["off"], ["on"]]
