"""What a check, `run` or git starts is ended with it, and nothing else is."""

import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from tasks import git
from tasks.core import git_process
from tasks.core.child import Child
from tasks.core.git_process import GitError
from tests.support.cli import FAIRWAY, finish, spawn
from tests.support.proof import shop
from tests.support.waiting import eventually

__all__ = ["shop"]

# Each writes the id of a process that has left the shell's process group.
SLEEPER = "sh -c 'echo $$ > {0}.new; mv {0}.new {0}; exec sleep 62' >/dev/null 2>&1"
ESCAPES = {
    "timeout": f"timeout 62 {SLEEPER} &",
    "setsid": f"setsid {SLEEPER} &",
    "double fork": f"(env -i PATH=$PATH setsid {SLEEPER} &);",
}


class Stray:
    def __init__(self, file):
        self.file = file

    def script(self, then, how="double fork"):
        started = f"until test -e {self.file}; do sleep 0.01; done"
        return f"{ESCAPES[how].format(self.file)} {started}; {then}"

    def is_running(self):
        eventually(self.file.exists)
        try:
            return psutil.Process(int(self.file.read_text())).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    def ends(self):
        return eventually(lambda: not self.is_running())


@pytest.fixture
def stray(tmp_path_factory):
    yield (stray := Stray(tmp_path_factory.mktemp("stray") / "pid"))
    if stray.file.exists() and stray.is_running():
        os.kill(int(stray.file.read_text()), signal.SIGKILL)


def shell(script, output=None):
    return Child(["sh", "-c", script], stdout=output or subprocess.DEVNULL)


@pytest.mark.parametrize("how", ESCAPES)
def test_what_a_command_left_is_ended_with_it(stray, how):
    with shell(stray.script("exit 3", how)) as child:
        assert child.wait()
    assert (child.status, stray.is_running()) == (3, False)


@pytest.mark.parametrize("how", ESCAPES)
def test_a_command_that_is_stopped_may_tidy_up_and_leaves_nothing(stray, how):
    said = bytearray()
    script = stray.script("trap 'echo tidied; exit' TERM; echo ready; while :; do :; done", how)
    with shell(script, said.extend) as child:
        assert not child.wait(unless=lambda: said)
    assert (said.split()[-1], stray.is_running()) == (b"tidied", False)


@pytest.mark.slow
def test_what_ignores_the_first_signal_is_killed(stray):
    with shell("trap '' TERM; " + stray.script("true")) as child:
        child.wait()
    assert not stray.is_running()


def test_a_command_that_kills_its_own_group_leaves_nothing(stray):
    with shell(stray.script("kill -9 0")) as child:
        child.wait()
    assert (child.status, stray.is_running()) == (137, False)


def test_a_command_does_not_outlive_its_keeper(stray):
    with shell(f"echo $$ > {stray.file}; sleep 0.2; kill -9 $PPID; sleep 62") as child:
        child.wait()
    assert (child.status, stray.ends()) == (137, True)


def test_another_command_and_its_orphans_are_left_alone(stray):
    with shell(stray.script("sleep 62")) as other:
        assert stray.is_running()
        with shell("sleep 62 &") as child:
            child.wait()
        assert (other.wait(0.1), stray.is_running()) == (False, True)


def test_a_command_starts_with_no_blocked_signal_and_no_descriptor_of_ours():
    said = bytearray()
    with shell(
        "ls /proc/$$/fd; yes | head -1; exec grep SigBlk /proc/self/status", said.extend
    ) as child:
        child.wait()
    assert said.decode().split() == ["0", "1", "2", "y", "SigBlk:", "0" * 16]


def test_a_program_that_is_missing_is_named():
    with pytest.raises(FileNotFoundError, match="no-such-program"):
        Child(["no-such-program"], stdout=subprocess.DEVNULL)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["submit T-1", "run T-1 -- sh -c"])
def test_killing_fairways_process_group_ends_its_command(shop, stray, command):
    script = stray.script("sleep 62")
    shop.start("--check", script).commit({"src/new.py": "new\n"})
    words = command.split() + [script] * command.startswith("run")
    process = spawn("--as", "builder", *words, cwd=shop.tree.path, process_group=0)
    assert stray.is_running()
    os.killpg(process.pid, signal.SIGKILL)
    assert (finish(process).status, stray.ends()) == (-signal.SIGKILL, True)


@pytest.mark.slow
def test_killing_the_mcp_server_ends_its_check(shop, stray):
    shop.start("--check", stray.script("sleep 62")).commit({"src/new.py": "new\n"})
    words = ("--as", "builder", "mcp", "--allow-writes", "--allow-checks")
    server = spawn(*words, cwd=shop.tree.path, stdin=subprocess.PIPE)
    client = {"name": "test", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    for message in (
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "fairway_submit", "arguments": {}}},
    ):
        print(json.dumps({"jsonrpc": "2.0"} | message), file=server.stdin, flush=True)
    assert stray.is_running()
    server.kill()
    assert (finish(server).status, stray.ends()) == (-signal.SIGKILL, True)


def test_run_leaves_what_its_command_put_in_the_background(fairway, stray):
    fairway("add", "--title", "x")
    assert finish(spawn("run", "T-1", "--", "sh", "-c", stray.script("true"))).status == 0
    assert stray.is_running()


def test_run_has_the_terminal_and_ctrl_c_leaves_nothing(fairway, stray):
    fairway("add", "--title", "x")
    script = stray.script("read word < /dev/tty; echo $word > typed; exec sleep 62")
    ours, theirs = pty.openpty()
    command = ["setsid", "--ctty", *FAIRWAY, "run", "T-1", "--", "sh", "-c", script]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.write(ours, b"hello\n")
        eventually(lambda: Path("typed").exists() and Path("typed").read_text() == "hello\n")
        os.write(ours, b"\x03")
    os.close(ours)
    os.close(theirs)
    assert (process.returncode, stray.is_running()) == (130, False)


def test_a_fetch_that_runs_out_of_time_leaves_nothing(workspace, repo, stray, monkeypatch):
    monkeypatch.setattr(git_process, "TIMEOUT_SECONDS", 1)
    repo.git("remote", "add", "origin", str(repo.path))
    repo.git("config", "remote.origin.uploadpack", stray.script("sleep 62; :"))
    with pytest.raises(GitError, match="git fetch took over 1 s"):
        git.fetch()
    assert not stray.is_running()


def test_a_quick_question_that_runs_out_of_time_leaves_nothing(workspace, repo, stray, monkeypatch):
    monkeypatch.setattr(git_process, "TIMEOUT_SECONDS", 1)
    repo.git("config", "alias.slow", "!" + str(stray.script("wait; :", "setsid")))
    with pytest.raises(GitError, match="git slow took over 1 s"):
        git.git("slow")
    assert stray.ends()


def test_a_checkout_does_not_wait_for_what_its_hook_left(workspace, repo, stray):
    hook = repo.path / ".git/hooks/post-checkout"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\nsleep 62 &\necho $! > {stray.file}\n")
    hook.chmod(0o755)
    git.git("switch", "--create", "other")
    assert stray.is_running()
