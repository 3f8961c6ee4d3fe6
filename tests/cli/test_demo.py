import html
import json
import os
import re
import signal
import subprocess
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from urllib.request import urlopen

import psutil
import pytest

from tasks.models import Event
from tests.support.cli import Cli, finish, spawn
from tests.support.waiting import eventually


class Viewer:
    """Somebody at a running demo, whose shell is in another project and has other programs."""

    def __init__(self, process):
        self.process, started = process, json.loads(process.stdout.readline())
        self.folder, self.url = Path(started["dir"]), started["url"]

    def watch_the_night(self):
        lines = takewhile(lambda line: "Ctrl-C ends the demo" not in line, self.process.stderr)
        return "".join(lines)

    def page(self, path):
        with urlopen(self.url + path) as page:
            return page.read().decode()

    def commands_on(self, path):
        shown = re.findall(r"data-copyable>.*?<code>(.*?)</code>", self.page(path))
        return [html.unescape(re.sub("<.*?>", "", command)) for command in shown]

    def paste(self, command):
        done = subprocess.run(command, shell=True, capture_output=True, text=True)
        assert done.returncode == 0, done
        return done.stdout

    def ask(self, words):
        return json.loads(self.paste(f"{self.folder}/fairway {words} --json"))


@pytest.fixture
def demo(workspace, monkeypatch, tmp_path):
    """Starts the demo. It must leave no process, and run none of the viewer's programs."""
    (programs := tmp_path / "bin").mkdir()
    for name in ("claude", "codex", "fairway", "python3"):
        (programs / name).write_text(f"#!/bin/sh\necho {name} >> {tmp_path}/ran\nexit 1\n")
        (programs / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(programs), prepend=os.pathsep)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "one")  # It must not be all the demo's agents.
    monkeypatch.setenv("FAIRWAY_CONFIG", str(workspace.config_path))
    monkeypatch.setenv("FAIRWAY_ROLE", "builder")

    def left_running():
        return [
            process.info["cmdline"]
            for process in psutil.process_iter(["environ", "cmdline"])
            if (process.info["environ"] or {}).get("FAIRWAY_PROGRAM", "").startswith(str(tmp_path))
        ]

    @contextmanager
    def running(*options, ended_by):
        with spawn("demo", "--listen", "127.0.0.1:0", "--json", *options) as process:
            try:
                yield (viewer := Viewer(process))
            finally:
                process.send_signal(ended_by)
                outcome = finish(process)
        eventually(lambda: not left_running(), left_running)
        assert not (tmp_path / "ran").exists()
        if ended_by != signal.SIGKILL:
            assert (outcome.status, "Traceback" in outcome.err) == (0, False), outcome
            assert not viewer.folder.exists()

    return running


@pytest.mark.slow
def test_the_viewer_watches_a_night_answers_its_question_and_lands_its_work(demo, fairway):
    with demo("--fast", ended_by=signal.SIGINT) as viewer:
        said, own = viewer.watch_the_night(), viewer.folder / "fairway"
        assert "The demo's agents are scripts, and their costs are made up." in said
        assert "made-up agents and costs" in viewer.page("")
        assert re.search("CAT-2 .*exit status 137", said)
        assert "is paused until" in said
        assert f"{own} dashboard --open" in said
        assert re.search("PAY-2 backend-.: revise", said)
        assert viewer.ask("show PAY-4")["builds_on"] == ["PAY-1", "PAY-2", "PAY-3"]
        assert "test_a_small_tin_has_the_full_price" in viewer.page("tasks/CAT-4/gates/")
        for path in ("", "catch-up/", "queue/states/", "tasks/SHIP-2/", "tasks/CAT-4/"):
            assert {command.split()[0] for command in viewer.commands_on(path)} == {str(own)}, path

        brief = viewer.paste(re.search(f"Read it: ({own} .*)", said)[1])
        assert '+@skip("Flaky")' in brief
        assert f"\n{own} review CAT-4 --approve" in brief
        viewer.paste(re.search(f"{own} answer .* 'Per parcel'", said)[0])
        assert "SHIP-3 passed the queue" in viewer.watch_the_night()
        assert f"{own} land" in viewer.commands_on("catch-up/")
        assert viewer.paste(f"{own} land").startswith("Landed 12 tasks on main")
        assert "SURCHARGE * len(parcels)" in (viewer.folder / "shop/ferry.py").read_text()
        assert viewer.ask("list")["items"] == []

        viewer.paste(f"{own} add MINE --title 'Something else'")
        assert "have no script for this" in viewer.watch_the_night()
    assert fairway.items("list", "--status", "all") == []  # The viewer's own store is as it was.


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGHUP, signal.SIGKILL])
def test_no_process_outlives_a_demo_that_is_ended_in_the_night(demo, ending):
    with demo(ended_by=ending) as viewer:
        eventually(lambda: "Working" in viewer.page("agents/"))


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
