"""Files that Fairway cannot read are named, with the reason."""

import os

import pytest

from tasks.core.git_process import LARGEST_FILE

NOT_UTF8 = os.fsdecode(b"caf\xe9.txt")
LARGE = "x" * LARGEST_FILE + "\n"


def test_review_says_why_it_shows_nothing_of_a_file_whose_name_is_not_utf8(shop):
    shop.submitted(files={NOT_UTF8: "new\n"})
    brief = shop.say("review T-1", role="reviewer").out
    assert "(+1 -0, its name is not UTF-8, so it cannot be shown, new)" in brief
    command = brief.partition("Read those with: git ")[2].splitlines()[0]
    assert "+new" in shop.main.git(*command.split())


def test_a_conflict_marker_is_not_missed_in_a_file_whose_name_is_not_utf8(shop):
    shop.start().commit({NOT_UTF8: "<<<<<<< ours\n"})
    assert "conflict markers are left in caf" in shop.check("committed")["detail"]


@pytest.mark.slow
def test_the_page_names_a_large_file(shop, read):
    shop.submitted(files={"big.txt": LARGE})
    assert "over 10 MB, not read" in read("/tasks/T-1/diff/")
    assert "It is too large to show." in read("/tasks/T-1/diff/file/?path=big.txt")


@pytest.mark.slow
def test_an_attribute_does_not_get_a_large_file_read(shop):
    shop.main.commit({".gitattributes": "*.txt diff\n"})
    shop.submitted(files={"big.txt": LARGE, "small.txt": "new\n"})
    brief = shop.say("review T-1", role="reviewer").out
    assert "over 10 MB, not read" in brief
    assert "`small.txt` (+1 -0, new)" in brief


@pytest.mark.slow
def test_only_the_large_file_conflicts_for_its_size(shop):
    app = (shop.main.path / "src/app.py").read_text()
    shop.main.commit({"é [1].txt": f"a\n{LARGE}b\n"})
    shop.start().commit({"é [1].txt": f"A\n{LARGE}b\n", "src/app.py": f"first\n{app}"})
    shop.main.commit({"é [1].txt": f"a\n{LARGE}B\n", "src/app.py": f"{app}last\n"})
    assert [item["files"] for item in shop("conflicts")["items"]] == [["é [1].txt"]]


@pytest.mark.slow
def test_an_attribute_does_not_get_a_large_file_merged_by_its_lines(shop):
    shop.main.commit({".gitattributes": "*.txt merge=text\n", "big.txt": f"a\n{LARGE}b\n"})
    shop.start().commit({"big.txt": f"A\n{LARGE}b\n"})
    shop.main.commit({"big.txt": f"a\n{LARGE}B\n"})
    assert [item["files"] for item in shop("conflicts")["items"]] == [["big.txt"]]
