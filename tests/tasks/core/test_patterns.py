import pytest

from tasks.core.errors import Refusal
from tasks.core.patterns import matching, outside, unmatched
from tasks.git import repository_files

FILES = ["#notes", "app/[[...slug]]/a.ts", "app/[user-id]/b.ts", "lib/src/c.py", "src/d.py", "v1"]


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        (["src"], ["lib/src/c.py", "src/d.py"]),
        (["./src"], ["src/d.py"]),
        ([" src/** "], ["src/d.py"]),
        (["*.py", "!lib/"], ["src/d.py"]),
        (["."], FILES),
        (["#notes"], ["#notes"]),
        (["v[0-9]"], ["v1"]),
        (["app/[user-id]/"], ["app/[user-id]/b.ts"]),
        (["app/[[...slug]]/*.ts"], ["app/[[...slug]]/a.ts"]),
        ([], []),
    ],
)
def test_entries_match_as_in_a_gitignore_file(entries, expected):
    assert matching(entries, FILES) == expected
    assert outside(entries, FILES) == [path for path in FILES if path not in expected]


@pytest.mark.parametrize("entry", ["!", "src\\"])
def test_a_bad_pattern_is_refused_by_name(entry):
    with pytest.raises(Refusal, match="not a valid path pattern"):
        matching([entry], FILES)


def test_a_systems_name_matches_nothing():
    assert unmatched(["src/", "!lib/", "billing database"], FILES) == ["billing database"]


def test_repository_files_are_tracked_or_new_and_never_ignored(repo):
    repo.write({"café menu.txt": "", "-rf": "", "out.log": "", ".gitignore": "*.log\n"})
    assert [path for path in repository_files() if not path.startswith(".")] == [
        "-rf",
        "README.md",
        "café menu.txt",
    ]


@pytest.mark.parametrize("entry", ["*" * 40 + ".sql", "*a" * 30 + "b", "**/a/" * 20 + "b"])
def test_no_number_of_stars_keeps_a_match_from_ending(entry):
    assert matching([entry], ["a" * 250, "a/" * 200 + "c"]) == []


def test_a_folder_with_a_line_break_in_its_name_hides_nothing():
    assert matching(["*.sql"], ["a\nb/é.sql"]) == ["a\nb/é.sql"]


def test_thousands_of_entries_are_matched_and_an_endless_one_is_refused():
    entries = [f"src/**/module-{number}/*.p?" for number in range(5000)]
    assert matching(entries, ["src/a/module-4999/b.py", "src/b.py"]) == ["src/a/module-4999/b.py"]
    with pytest.raises(Refusal, match="over the limit of 4096"):
        matching(["?" * 4097], FILES)
