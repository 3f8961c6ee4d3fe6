"""A lane whose base branch is gone gets no all-clear, wherever conflicts are shown."""

import pytest
from django.test import Client

from tests.support.lanes import start_lane


@pytest.fixture
def stacked(fairway, repo):
    repo.git("branch", "below")
    start_lane(fairway, repo, "top", files={"top.py": "top\n"})
    start_lane(fairway, repo, "other", files={"other.py": "other\n"})
    fairway("lane", "set", "top", "--base", "below")
    assert fairway("conflicts")["unchecked"] == []
    repo.git("branch", "-D", "below")


@pytest.mark.slow
def test_it_is_unchecked_everywhere(fairway, stacked):
    [lane] = fairway("conflicts")["unchecked"]
    assert lane["lane"] == "top"
    assert lane["reason"].startswith("The base branch below has no commit here.")
    assert "<b>top</b> could not be checked" in Client().get("/context/conflicts/").text
    assert "base branch below" in fairway("lane", "status", "top")["problem"]
    assert "Lane top could not be checked" in fairway.text("lane", "status", "other").out
    assert "says why: top" in fairway.text("pack", "show", "conflict", "other").out
    assert fairway.refused("pack", "show", "conflict", "top")["code"] == "base_missing"


@pytest.mark.slow
def test_what_it_is_known_to_conflict_with_is_still_shown(fairway, repo, stacked):
    repo.commit({"top.py": "main\n"})
    assert [item["lanes"] for item in fairway.items("conflicts")] == [["top", "main"]]


@pytest.mark.slow
def test_one_that_has_landed_needs_no_base(fairway, repo, stacked):
    repo.git("merge", "--no-ff", "-m", "Merge", "top")
    assert fairway("conflicts")["unchecked"] == []
