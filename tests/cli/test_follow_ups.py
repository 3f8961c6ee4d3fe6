"""A suggested command works in the folder that its reader is in."""

import re

import pytest

from tasks.core.errors import ShellCommand, suggest
from tasks.verdict.results import stored_results
from tests.support.paste import paste
from tests.support.proof import shop

__all__ = ["shop"]


@pytest.fixture
def outside(shop, tmp_path_factory, monkeypatch):
    """T-1 waits for its review, and the current folder is in no workspace."""
    shop.submitted()
    monkeypatch.chdir(tmp_path_factory.mktemp("outside"))
    return shop


@pytest.mark.slow
def test_the_queue_can_be_tested_and_landed_from_outside(outside):
    outside.approve()
    assert paste(outside.say("queue").out.rpartition("together: ")[2]) == 0
    assert paste(outside.say("queue test").out.splitlines()[-1]) == 0
    assert outside("show T-1")["task"]["status"] == "done"


@pytest.mark.slow
def test_suggestions_to_a_caller_outside_name_the_folder(outside):
    outside("ask T-1 Why?")
    for line in (
        "show T-9",
        "show T-1",
        "merge-ready T-1",
        "set-status T-1 done",
        "route review T-1",
        "wait add --task T-1 --on CI",
        "coordinator plan",
        "review-waits list",
        "audit notifications",
        "catch-up",
        "inbox",
        "init",
    ):
        _status, out, err = outside.say(line)
        # A message is quoted as it was sent.
        own = re.sub(r"(?m)^  \| .*", "", out + err)
        assert set(re.findall(r"(?<!\S)fairway (\S+)", own)) == {"-C"}, (line, own)


def test_a_caller_in_the_workspace_needs_no_folder(shop):
    tree = shop.start()
    assert shop.say("show T-9", at=tree).err.endswith("\n  fairway list --status all\n")


def test_a_suggestion_acts_on_the_store_that_was_chosen(fairway, tmp_path):
    other = ("--db", str(tmp_path / "the other.db"))
    fairway(*other, "init")
    for store in ((), other):
        fairway(*store, "add", "--title", "Pay")
        asked = fairway(
            *store, "ask", "T-1", "How?", "--option", "It's a && fairway b", "--as", "builder"
        )
    [command] = re.findall(
        r"fairway --db .* answer .*It.*", fairway.text(*other, "coordinator", "plan").out
    )
    assert paste(command) == 0
    assert fairway(*other, "show", "T-1")["questions"][0]["answer"] == "It's a && fairway b"
    assert [row["id"] for row in fairway("coordinator", "plan")["items"]] == [asked["id"]]


@pytest.mark.slow
def test_each_command_of_a_chain_names_the_config_that_was_chosen(shop, workspace):
    shop.approved()
    shop("set-status T-1 done --override --reason 'Before its merge'")
    said = shop.say(f"--config {workspace.config_path} coordinator plan").out
    chain = next(line for line in said.splitlines() if "&&" in line)
    assert chain.count("fairway ") == chain.count(f"--config {workspace.config_path} ") > 1
    assert paste(chain.partition(": ")[2]) == 0
    assert shop("show T-1")["landed"]["commit"] == shop.main.git("rev-parse", "main")


def test_each_fairway_of_a_chain_is_given_the_place_and_nothing_else_is():
    chain = ShellCommand(
        ["git", "merge", "a && fairway b"], suggest("check", folder="/my tree"), suggest("sync")
    )
    assert chain == "git merge 'a && fairway b' && fairway -C '/my tree' check && fairway sync"
    assert chain.text("/shop", ["--db", "x y"]) == (
        "git merge 'a && fairway b' && fairway -C '/my tree' --db 'x y' check"
        " && fairway -C /shop --db 'x y' sync"
    )


def test_only_the_text_that_is_shown_names_the_readers_own_program(monkeypatch):
    monkeypatch.setenv("FAIRWAY_PROGRAM", "/my tools/fairway")
    chain = ShellCommand(["git", "merge", "fairway"], suggest("sync"))
    assert chain == "git merge fairway && fairway sync"
    assert chain.text() == "git merge fairway && '/my tools/fairway' sync"


@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        ("fairway run T-1 -- 'make test'", "fairway -C /shop run T-1 -- 'make test'"),
        ("fairway -C '/my tree' check", "fairway -C '/my tree' check"),
        ('fairway run T-1 -- a "b" | c', 'fairway -C /shop run T-1 -- a "b" | c'),
        ("git show abc > old", "git show abc > old"),
    ],
)
def test_a_stored_command_keeps_its_text_and_can_be_given_a_folder(stored, shown):
    [result] = stored_results([{"name": "gate", "ok": False, "detail": "", "command": stored}])
    assert result.command == stored
    assert ShellCommand(result.command).text("/shop") == shown


def test_each_command_that_a_refusal_lists_names_the_folder(shop, tmp_path_factory, monkeypatch):
    shop.start().commit({"src/new.py": "new\n"})
    monkeypatch.chdir(tmp_path_factory.mktemp("outside"))
    said = shop.say("set-status T-1 done").err
    assert said.count("\n- ") > 1
    assert said.count("fairway ") == said.count("fairway -C ") > 1
