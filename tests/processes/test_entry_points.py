import json
import os
import pty
import subprocess
import sys

import django
import pytest

from fairway_site.late_imports import SELDOM_USED
from fairway_site.warm.protocol import ROOT
from tests.support.cli import FAIRWAY, finish, spawn


def on_a_terminal(*args, **environment):
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm"} | environment
    finish(spawn(*args, stdout=theirs, stderr=theirs, env=env))
    shown = os.read(ours, 65536).decode()
    os.close(ours)
    os.close(theirs)
    return shown


def test_long_text_comes_from_standard_input(workspace):
    process = spawn("add", "--title", "x", "--notes", "@-", "--json", stdin=subprocess.PIPE)
    assert json.loads(finish(process, "Piped ü\n").out)["notes"] == "Piped ü\n"


def test_output_is_utf_8_in_any_locale(fairway):
    fairway("add", "--title", "Über 検索")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "Über 検索" in finish(spawn("list", env=ascii_only)).out


def test_a_closed_pipe_ends_quietly(fairway):
    fairway("add", "--title", "x")
    reader, writer = os.pipe()
    os.close(reader)
    outcome = finish(spawn("list", stdout=writer))
    os.close(writer)
    assert outcome.err == ""


def test_a_time_with_no_offset_is_local(fairway):
    fairway("add", "--title", "x")
    args = [
        "checkpoint",
        "record",
        "T-1",
        "--summary",
        "x",
        "--target-close-by",
        "2030-07-01T12:00",
    ]
    outcome = finish(spawn(*args, "--json", env=os.environ | {"TZ": "Asia/Tokyo"}))
    assert json.loads(outcome.out)["target_close_by"] == "2030-07-01T03:00:00Z"


@pytest.mark.slow
def test_a_terminal_gets_colour_unless_no_color_and_never_markup(fairway, monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    fairway("add", "--title", "[red]:smile:[/red]")
    shown = on_a_terminal("list")
    assert ("\x1b[1m" in shown, "[red]:smile:[/red]" in shown) == (True, True)
    assert "\x1b" not in on_a_terminal("list", NO_COLOR="1")
    assert "\x1b" not in on_a_terminal("show", "T-9", NO_COLOR="1")


def test_the_users_own_project_cannot_shadow_ours(workspace):
    (workspace.root / "tasks.py").write_text("raise SystemExit('shadowed')")
    theirs = {"PYTHONPATH": str(workspace.root), "DJANGO_SETTINGS_MODULE": "their.settings"}
    assert finish(spawn("add", "--title", "x", env=os.environ | theirs)).out == "Added T-1: x\n"


def test_the_shell_completes_commands(workspace):
    words = {"_FAIRWAY_COMPLETE": "bash_complete", "COMP_WORDS": "fairway cl", "COMP_CWORD": "1"}
    assert finish(spawn(env=os.environ | words)).out == "plain,claim\n"


@pytest.mark.parametrize("args", [["ready"], ["show", "T-1"], ["add", "--title", "x"], ["inbox"]])
def test_a_frequent_command_imports_nothing_slow(fairway, args, monkeypatch):
    monkeypatch.setenv("FAIRWAY_WARM", "0")
    fairway("add", "--title", "x")
    command = [sys.executable, "-v", *FAIRWAY[1:], *args]
    trace = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "import 'tasks.models'" in trace
    for slow in ("rich", "httpx", "mcp", "yaml", "uvicorn", "django.db.migrations.loader"):
        assert f"import '{slow}'" not in trace
    loaded = {name for name in SELDOM_USED if f"import '{name}'" in trace}
    # Django 6 takes a name from sqlparse as it starts.
    assert loaded <= ({"sqlparse"} if django.VERSION >= (6,) else set())


def test_a_module_that_was_put_off_works_however_it_is_imported():
    program = """
from fairway_site.launch import configure
configure()
import django.db.models, sqlparse, ssl
from django.core.checks import Error
import multiprocessing.connection
print(sqlparse.split("a; b"), ssl.create_default_context().check_hostname, Error("x").level)
print(django.db.models.IntegerField().formfield().clean("7"), len(multiprocessing.Pipe()))
"""
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert done.stdout == "['a;', 'b'] True 40\n7 2\n"
