import io
import json
import re
import shlex

import click
import pytest
from django.core.management import CommandError, call_command
from hypothesis import given
from hypothesis import strategies as st

from cli.command import Command
from cli.main import all_commands
from tasks.core.privacy import mask


def test_global_options_work_before_and_after_the_command(fairway):
    fairway("add", "--title", "x")
    note = ["T-1", "--to", "reviewer", "--payload", "x"]
    assert fairway("--as", "builder", "record", "handoff", *note)["actor"] == "builder"
    assert fairway("record", "--as", "builder", "handoff", *note)["actor"] == "builder"
    assert fairway("record", "handoff", *note, "--as=builder")["actor"] == "builder"
    assert fairway("record", "handoff", *note)["actor"] == "operator"


def test_a_command_below_another_command_opens_the_store_itself(
    fairway, workspace, tmp_path_factory, monkeypatch
):
    fairway("add", "--title", "x")
    monkeypatch.chdir(tmp_path_factory.mktemp("outside"))
    assert fairway.text("crew", "log", "--help").status == 0
    assert fairway.refused("crew", "log", "T-1", "-C", str(workspace.root))["code"] == "no_steps"


def test_the_environment_gives_the_role_and_the_session(fairway, monkeypatch):
    monkeypatch.setenv("FAIRWAY_ROLE", "builder")
    monkeypatch.setenv("FAIRWAY_SESSION", "one")
    fairway("add", "--title", "x")
    task = fairway("claim", "T-1")
    assert (task["owner"], task["seat"]) == ("builder", "session one")


def test_an_options_value_may_look_like_a_global_option(fairway):
    assert fairway.text("add", "--title", "--json", "--notes", "-C").out == "Added T-1: --json\n"


def test_long_text_comes_from_a_file_or_stays_literal(fairway, workspace):
    (workspace.root / "sub").mkdir()
    (workspace.root / "sub" / "notes.md").write_bytes("\ufeffLine\r\nZeile ü\n".encode())
    task = fairway("add", "--title", "@home", "--notes", "@notes.md", "-C", "sub")
    assert (task["title"], task["notes"]) == ("@home", "Line\r\nZeile ü\n")
    assert fairway("add", "--title", "x", "--notes", "@@builder")["notes"] == "@builder"


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (None, "unreadable_file"),
        (b"ok\n\xff", "invalid_encoding"),
        (b"x" * (2**20 + 1), "limit_exceeded"),
    ],
    ids=["missing", "not-utf-8", "too-large"],
)
def test_a_bad_file_is_refused_by_name(fairway, workspace, content, code):
    if content:
        (workspace.root / "notes.md").write_bytes(content)
    error = fairway.refused("add", "--title", "x", "--notes", "@notes.md")
    assert (error["code"], "notes.md" in error["message"]) == (code, True)


@pytest.mark.parametrize(
    "args",
    [
        ["add", "--title", "x", "--notes", "@~nobody-here/a.md"],
        ["import", "~nobody-here.md"],
        ["list", "--db", "~nobody-here/a.db"],
        ["list", "--config", "~nobody-here/a.toml"],
    ],
)
def test_a_tilde_that_names_no_user_is_part_of_the_files_name(fairway, args):
    assert "~nobody-here" in fairway(*args, status=1)["message"]


@pytest.mark.parametrize(
    ("args", "cause", "hint"),
    [
        (["clam"], "Did you mean 'claim'?", "fairway --help"),
        (["add"], "Missing option '--title'", "fairway add --help"),
        (["add", "--title", "x", "--priority", "9"], "--priority", "fairway add --help"),
        (["claim"], "either a task ID or --next", "fairway claim --help"),
        (["update", "T-1"], "at least one field", "fairway update --help"),
        (["wait", "add", "--deadline", "soon"], "'soon' is not a time", "fairway wait add --help"),
        (["inbox", "--timeout", "1s"], "goes with --wait", "fairway inbox --help"),
        (["review", "T-1", "-m", "Fine"], "Give one of --approve", "fairway review --help"),
        (["list", "-C", "nowhere"], "'nowhere' does not exist", "fairway list --help"),
    ],
)
def test_wrong_usage_exits_2_with_one_error_object(fairway, args, cause, hint):
    error = fairway.refused(*args, status=2)
    assert (error["code"], cause in error["message"], error["hint"]) == ("usage", True, hint)


def test_a_refusal_goes_to_standard_error_with_the_next_command(fairway):
    expected = "error: There is no task T-9.\n  fairway list --status all\n"
    assert fairway.text("show", "T-9") == (1, "", expected)


def test_format_json_means_json_on_success_and_on_failure(fairway):
    assert json.loads(fairway.text("list", "--format", "json").out)["items"] == []
    failed = fairway.text("list", "--format=json", "--status", "nope")
    assert json.loads(failed.out)["code"] == "unknown_status"


@pytest.mark.slow
@pytest.mark.trial
def test_any_text_comes_back_the_same_and_never_reaches_a_terminal_raw(fairway):
    fairway("add", "--title", "x")
    hostile = st.sampled_from(
        ["\x1b[2J", "\x9b", "\x07", "\r", "\u202e", "%s", "{x}", "'", '"', "\\"]
    )
    storable = st.characters(exclude_categories=["Cs"], exclude_characters="\0")
    texts = st.lists(hostile | storable, max_size=12).map(lambda parts: "x" + "".join(parts))

    @given(texts.filter(lambda text: mask(text) == text))
    def check(text):
        fairway("update", "T-1", "--title", text, "--notes", text, "--acceptance", text)
        task = fairway("show", "T-1")["task"]
        assert (task["title"], task["notes"], task["acceptance"]) == (text, text, [text])
        for args in (["show", "T-1"], ["list"], ["tree"], ["list", "--json"]):
            assert not set(fairway.text(*args).out) & set("\x1b\x9b\x07\r\u202e")

    check()


def test_call_command_runs_the_same_commands(fairway):
    out = io.StringIO()
    call_command("fairway", "--as", "builder", "add", "--title", "-v", "--json", stdout=out)
    assert json.loads(out.getvalue())["title"] == "-v"
    with pytest.raises(CommandError) as error:
        call_command("fairway", "show", "T-9", stderr=(err := io.StringIO()))
    assert (error.value.returncode, "There is no task T-9" in err.getvalue()) == (1, True)


def test_the_help_leads_with_a_night_and_cuts_no_summary(fairway):
    said = fairway.text("--help").out
    listed = re.findall(r"(?m)^  ([a-z-]+)  ", said)
    assert listed[:6] == ["setup", "import", "crew", "catch-up", "land", "up"]
    assert "...\n" not in said.partition("\n")[2]


def test_every_command_has_an_example_that_uses_its_own_options():
    for name, command in all_commands():
        if not isinstance(command, Command) or name == "show":
            continue
        flags = {flag for one in command.get_params(click.Context(command)) for flag in one.opts}
        assert f"fairway {name}" in command.example
        for line in command.example.replace("\\\n", "").splitlines():
            words = shlex.split(line.partition(" -- ")[0].partition(f"fairway {name}")[2])
            assert {word.split("=")[0] for word in words if word.startswith("--")} <= flags, name
