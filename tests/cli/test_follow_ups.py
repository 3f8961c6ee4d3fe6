"""A suggested command works in the folder that its reader is in."""

import re

import pytest

from tests.support.paste import paste
from tests.support.proof import shop, strict

__all__ = ["shop", "strict"]


@pytest.fixture
def outside(strict, tmp_path_factory, monkeypatch):
    """T-1 waits for its review, and the current folder is in no workspace."""
    strict.start()
    strict.submit()
    monkeypatch.chdir(tmp_path_factory.mktemp("outside"))
    return strict


def test_the_queue_can_be_tested_and_landed_from_outside(outside):
    outside.approve()
    assert paste(outside.say("queue").out.rpartition("together: ")[2]) == 0
    assert paste(outside.say("queue test").out.splitlines()[-1]) == 0
    assert outside("show T-1")["task"]["status"] == "done"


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


def test_a_caller_in_the_workspace_needs_no_folder(strict):
    tree = strict.start()
    assert strict.say("show T-9", at=tree).err.endswith("\n  fairway list --status all\n")
