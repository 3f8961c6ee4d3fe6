import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recipes.context.packs.draft import HEADER_ROOM, fit
from recipes.models.packs import Level
from tests.support.lanes import start_lane
from tests.support.packs import sections

CHARACTERS = {"lite": 3200, "standard": 11200, "deep": 32000}
LANE = ["intent", "criteria", "touched-files", "diff-summary", "boundaries", "next-steps"]
LANE += ["history", "annotations"]
MORE = dict.fromkeys([*LANE, "conflicts"], "`" + "x" * 150 + "`")


@pytest.mark.slow
def test_a_lane_of_5000_files_fits_and_says_what_was_left_out(fairway, repo):
    options = ("--acceptance", "Tokens rotate", "--must-not-touch", "vault/")
    tree = start_lane(fairway, repo, "a", *options, "--notes", "A long note.\n" * 2000)
    tree.write({f"src/file{number}.py": "" for number in range(5000)})
    for level, budget in CHARACTERS.items():
        text = fairway("pack", "show", "lane", "a", "--level", level)["text"]
        assert budget * 0.9 < len(text) <= budget
    pack = sections(text)
    *listed, _, note = pack["touched-files"].splitlines()
    left_out = 5000 - len(listed)
    assert note == f"[{left_out} of 5000 lines left out. See `fairway lane status a --json`.]"
    assert pack["criteria"].startswith("- Tokens rotate\n\nMust pass:")
    assert pack["diff-summary"].startswith("5000 files changed")
    assert "left out" not in pack["boundaries"]


@pytest.mark.parametrize("level", Level)
@given(st.lists(st.tuples(st.integers(1, 400), st.integers(1, 5000)), min_size=8, max_size=8))
def test_any_sections_fit_and_each_is_whole_or_says_that_it_was_cut(level, shapes):
    whole = {
        n: "\n".join(["x" * width] * lines) for n, (lines, width) in zip(LANE, shapes, strict=True)
    }
    text = "".join(fit(whole, level, MORE))
    assert len(text) + HEADER_ROOM <= CHARACTERS[level]
    for name, body in sections(text).items():
        assert body == whole[name] or re.search(r"\[\d+ of \d+ lines left out", body)


def test_criteria_are_cut_last():
    whole = dict.fromkeys(LANE, "line\n" * 2000 + "end") | {"criteria": "- must\n" * 1100 + "end"}
    whole["boundaries"] = "- Must not touch vault/"
    fitted = sections("".join(fit(whole, Level.STANDARD, MORE)))
    assert [name for name in fitted if fitted[name] == whole[name]] == ["criteria", "boundaries"]


def test_a_cut_closes_its_code_block_and_keeps_the_start_of_one_long_line():
    whole = {"intent": "word " * 9000, "conflicts": "````\n" + "code\n" * 9000 + "````"}
    fitted = sections("".join(fit(whole, Level.STANDARD, MORE)))
    assert fitted["intent"].startswith("word word")
    assert "code\n````\n\n[" in fitted["conflicts"]
