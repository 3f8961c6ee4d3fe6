"""A command replaces only its own earlier output, unless it is forced."""

import os
import shlex
import time

import pytest

COMMANDS = [
    "db backup {}",
    "db export {}",
    "pack show project --output {}",
    "packet context T-1 --goal Go --owned src --acceptance Works --command true --output {}",
    "recipe extract --task T-1 --name way --replace --output {}",
    "run T-1 --artifact {} -- echo said",
]


@pytest.mark.parametrize("line", COMMANDS)
def test_an_unrelated_file_is_kept_and_a_repeat_works(fairway, tmp_path, engine, line):
    if line.startswith("db backup") and engine != "sqlite":
        line = "db export {}"
    fairway("add", "--title", "Work")
    fairway("run", "T-1", "--", "true")
    fairway("set-status", "T-1", "done", "--override", "--reason", "Done", "--as", "coordinator")
    (notes := tmp_path / "notes.txt").write_text("# Mine\n")
    command = shlex.split(line.format(notes))

    assert fairway(*command, status=1)["code"] == "file_exists"
    assert notes.read_text() == "# Mine\n"
    fairway(*shlex.split(line.format(f"{notes} --force")))
    assert notes.read_bytes() != b"# Mine\n"
    fairway(*command)

    notes.write_text("# Mine again\n")
    os.utime(notes, (time.time() + 1,) * 2)  # A file's time can lag a few milliseconds.
    assert fairway(*command, status=1)["code"] == "file_exists"
    notes.write_text("")
    fairway(*command)


def test_a_backup_does_not_replace_another_projects_store(fairway, new_store, tmp_path):
    stores = []
    for name in ("ours", "theirs"):
        (tmp_path / name).mkdir()
        stores.append(new_store("sqlite", tmp_path / name))
        fairway("add", "--title", name, "--db", stores[-1])
    assert fairway("db", "backup", stores[1], "--db", stores[0], status=1)["code"] == "file_exists"
