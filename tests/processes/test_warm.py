"""The warm server: a call is as it would be cold, and is run at most once."""

import os
import random
import resource
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from cli.main import all_commands
from cli.warm.server import WARM, runs_warm
from tasks.models import Task
from tests.support.cli import FAIRWAY, ROOT, finish, spawn
from tests.support.up import children_of, is_running, running
from tests.support.waiting import eventually


@pytest.fixture
def up(repo, monkeypatch):
    with running(monkeypatch) as up:
        yield up


@pytest.mark.parametrize(
    ("line", "is_warm"),
    [
        ("ready --json", True),
        ("--as next -C run --json show T-1", True),
        ("hook claude", True),
        ("--as add next", False),
        ("run T-1 -- add", False),
        ("inbox --wait", False),
        ("coordinator tick", False),
        ("review-waits wake --send", False),
        ("add --notes @/dev/fd/63", False),
        ("--help", False),
    ],
)
def test_what_lasts_or_runs_the_users_programs_stays_with_its_caller(line, is_warm):
    assert runs_warm(line.split()) == is_warm
    assert {name for name, _command in all_commands()} >= WARM


@pytest.mark.slow
def test_output_status_folder_variables_and_umask_are_as_they_are_cold(up, repo, fairway, tmp_path):
    fairway("add", "--title", "Größe \x1b[0m", "--due", "2031-01-02T03:04Z")
    repo.write({"sub/note.md": "From a file"})
    theirs = os.environ | {"TZ": "Asia/Tokyo", "FAIRWAY_ROLE": "nobody-knows", "LC_ALL": "C.UTF-8"}
    for args, stdin in [
        (["list", "--json"], ""),
        (["packet", "context", "T-1"], ""),
        (["report", "--since", "2026-01-01T23:30Z", "--until", "2026-01-03"], ""),
        (["show", "T-404"], ""),
        (["add", "--no-such-flag"], ""),
        (["add", "--help"], ""),
        (["update", "T-1", "--notes", "@note.md"], ""),
        (["update", "T-1", "--notes", "@-"], "From standard input"),
        (["search", b"\xff".decode(errors="surrogateescape")], ""),
        (["-C", "..", "merge-ready", "T-1"], ""),
    ]:
        place = {"cwd": repo.path / "sub", "input": stdin}
        assert up.is_warm(*args, env=theirs, **place), args
        warm, cold = (
            subprocess.run([*FAIRWAY, *args], capture_output=True, text=True, env=one, **place)
            for one in (theirs, theirs | {"FAIRWAY_WARM": "0"})
        )
        assert (warm.returncode, warm.stdout, warm.stderr) == (
            cold.returncode,
            cold.stdout,
            cold.stderr,
        )

    assert up.is_warm("packet", "context", "T-1", "--output", tmp_path / "out.md", umask=0o077)
    assert (tmp_path / "out.md").stat().st_mode & 0o777 == 0o600


@pytest.mark.slow
def test_it_holds_no_workspace_or_config_between_calls(up, configure, tmp_path, monkeypatch):
    configure("[half")
    assert "config" in finish(spawn("list")).err
    monkeypatch.delenv("FAIRWAY_DATABASE_URL", raising=False)
    assert up.is_warm(cwd=tmp_path)
    assert "no Fairway workspace" in finish(spawn("list", cwd=tmp_path)).err


@pytest.mark.slow
def test_a_caller_that_is_confined_otherwise_runs_cold(up):
    assert up.is_warm()
    assert not up.is_warm(before=["setpriv", "--no-new-privs"])
    assert not up.is_warm(before=["unshare", "--map-root-user", "--mount"])
    assert not up.is_warm(env=os.environ | {"FAIRWAY_WARM": "0"})


@pytest.mark.slow
def test_the_callers_limits_hold(up, fairway, tmp_path):
    fairway("add", "--title", "Pay", "--notes", "word " * 1000)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    with (tmp_path / "out").open("w") as out:
        finish(spawn("show", "T-1", stdout=out, preexec_fn=limit))
    assert (tmp_path / "out").stat().st_size <= 100


@pytest.mark.slow
def test_a_suspended_server_leaves_the_command_to_run_cold_and_once(up):
    server = up.parts()["warm server"]
    stopped = [server, *eventually(lambda: children_of(server))]
    for pid in stopped:
        os.kill(pid, signal.SIGSTOP)
    try:
        assert finish(spawn("add", "--title", "Once")).status == 0
    finally:
        for pid in stopped:
            os.kill(pid, signal.SIGCONT)
    eventually(up.is_warm)
    assert Task.objects.count() == 1


@pytest.mark.slow
@pytest.mark.parametrize(("sent", "status"), [("SIGINT", 130), ("SIGTERM", -15), ("SIGKILL", -9)])
def test_a_signal_to_the_caller_ends_the_command(up, sent, status):
    caller = spawn("add", "--title", "Never", "--notes", "@-", stdin=subprocess.PIPE)
    pipe = Path(f"/proc/self/fd/{caller.stdin.fileno()}").readlink()

    def reads_it(pid):
        with suppress(OSError):
            is_waiting = "pipe" in Path(f"/proc/{pid}/wchan").read_text()
            return is_waiting and Path(f"/proc/{pid}/fd/0").readlink() == pipe
        return False

    [worker] = eventually(lambda: list(filter(reads_it, children_of(up.parts()["warm server"]))))
    caller.send_signal(getattr(signal, sent))
    eventually(lambda: not is_running(worker))
    assert (finish(caller).status, Task.objects.count()) == (status, 0)


# A caller that gets no turn between handing over its streams and Ctrl-C.
LATE_CALLER = f"""
import os, signal, sys
sys.path.insert(0, {str(ROOT)!r})
from fairway_site.warm import caller
offer = caller._offer
def late(*args):
    print(worker := offer(*args), flush=True)
    os.read(int(sys.argv[1]), 1)
    os.kill(os.getpid(), signal.SIGINT)
    return worker
caller._offer = late
sys.exit(caller.hand_over(["add", "--title", "Never", "--notes", "@-"]))
"""


@pytest.mark.slow
def test_ctrl_c_just_after_the_hand_over_reaches_the_command(up):
    theirs, ours = os.pipe()
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [sys.executable, "-c", LATE_CALLER, str(theirs)]
    with subprocess.Popen(command, pass_fds=[theirs], text=True, **pipes) as caller:
        worker = int(caller.stdout.readline())
        eventually(lambda: "pipe" in Path(f"/proc/{worker}/wchan").read_text())
        for end in (theirs, ours):
            os.close(end)
        assert (caller.wait(), "Traceback" in caller.stderr.read()) == (130, False)


@pytest.mark.slow
@pytest.mark.trial
def test_killing_it_during_writes_loses_nothing_acknowledged_and_repeats_nothing(up):
    chance, writes = random.Random(16), 600 if os.environ.get("STRESS") else 80

    def add(number):
        return finish(spawn("add", "--title", f"Write {number}"))

    with ThreadPoolExecutor(3) as pool:
        outcomes = [pool.submit(add, number) for number in range(writes)]
        while not outcomes[-1].done():
            time.sleep(chance.uniform(0, 0.15))
            server = up.parts().get("warm server")
            for pid in (
                [*children_of(server), *[server] * (chance.random() < 0.03)] if server else ()
            ):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)

    titles = list(Task.objects.values_list("title", flat=True))
    results = [one.result() for one in outcomes]
    assert len(titles) == len(set(titles))
    assert {f"Write {n}" for n, one in enumerate(results) if one.status == 0} <= set(titles)
    assert {one.err[:27] for one in results if one.status} == {"error: The warm server died"}
