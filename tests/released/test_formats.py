"""What a release stored opens whole. `record.py` made each folder of files with that release."""

import json
import shutil
import tomllib
from datetime import datetime, timedelta
from pathlib import Path

import msgspec
import pytest
import time_machine
from django.db import connections

from tasks.store.export import exported_models
from tasks.workspace.config_file import ConfigText, parse_config, with_current_keys
from tests.released.record import READ_AT
from tests.support.stores import contents

# Words for people, which may change.
PROSE = {"command", "path"}
# A fact on a session's task counts as its heartbeat, which the first release overlooked.
CORRECTED = {"session status --all": "last_seen_at"}


@pytest.fixture(params=sorted(Path(__file__).parent.glob("format*")), ids=lambda path: path.name)
def released(request, workspace, monkeypatch):
    monkeypatch.setenv("JOURNAL", "journal.log")
    shutil.copy(request.param / "config.toml", workspace.config_path)
    with time_machine.travel(READ_AT.timestamp(), tick=False):
        yield request.param


@pytest.fixture(params=["store", "export"])
def opened(request, released, fairway, engine, tmp_path, monkeypatch):
    """The release's store or its export, on this run's engine."""
    location = tmp_path / "released.db"
    if engine == "postgres":
        cluster = request.getfixturevalue("cluster")
        cluster.execute("CREATE DATABASE released")
        location = cluster.url("released")
    monkeypatch.setenv("FAIRWAY_DATABASE_URL", str(location))
    if request.param == "export":
        fairway("db", "restore", released / "export.jsonl")
    elif engine == "postgres":
        cluster.execute((released / "postgres.sql").read_bytes(), "released")
    else:
        shutil.copy(released / "sqlite.db", location)
    yield released
    connections.close_all()
    if engine == "postgres":
        cluster.execute("DROP DATABASE released WITH (FORCE)")


def as_far_as(now, then, ignored=()):
    """Return `now` without the keys added since `then`. An ignored key keeps its old value."""
    if isinstance(now, dict) and isinstance(then, dict):
        kept = (key for key in now if key in then)
        return {k: then[k] if k in ignored else as_far_as(now[k], then[k], ignored) for k in kept}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [as_far_as(*pair, ignored) for pair in zip(now, then, strict=True)]
    return now


def rows(export):
    return [entry for entry in map(json.loads, export.splitlines()) if "table" in entry]


def as_written(duration):
    minutes = duration // timedelta(minutes=1)
    return f"{minutes}m" if minutes % 60 else f"{minutes // 60}h"


def test_the_files_hold_every_kind_of_row(released):
    export = (released / "export.jsonl").read_bytes()
    migrations = map(tuple, json.loads(export.splitlines()[0])["migrations"])
    assert {row["table"] for row in rows(export)} == set(exported_models(migrations))


@pytest.mark.slow
def test_every_fact_reads_as_it_did_and_work_goes_on(opened, fairway, tmp_path):
    for command, then in json.loads((opened / "outputs.json").read_text()).items():
        now = fairway(*command.split())
        if name := CORRECTED.get(command):
            for new, old in zip(now["items"], then["items"], strict=True):
                assert datetime.fromisoformat(new.pop(name)) >= datetime.fromisoformat(
                    old.pop(name)
                )
        for fact in then.get("other_facts", ()):
            del fact["text"]  # a sentence for people
        assert as_far_as(now, then, PROSE) == then, command
    then = rows((opened / "export.jsonl").read_bytes())
    assert as_far_as(rows(contents(tmp_path)), then) == then
    assert fairway("db", "check")["ok"]

    assert fairway("add", "--title", "After")["id"] == "T-4"
    fact = fairway("record", "handoff", "T-4", "--to", "reviewer", "--payload", "Next")
    assert fact["id"] == sum(row["table"] == "tasks.event" for row in then) + 2


def test_every_setting_keeps_its_value(released):
    text = (released / "config.toml").read_text()
    config, unknown = parse_config(ConfigText("config.toml", text))
    now = msgspec.json.encode(config, enc_hook=as_written)
    then = with_current_keys(tomllib.loads(text), in_repository=True)
    assert (as_far_as(json.loads(now), then), unknown) == (then, [])


@pytest.mark.slow
def test_the_recipe_file_is_the_recipe_that_was_stored(opened, fairway):
    [imported] = fairway.items("recipe", "import", opened / "recipe.json")
    assert imported["outcome"] == "unchanged"
