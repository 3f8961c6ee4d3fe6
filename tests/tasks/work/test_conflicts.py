import pytest

from tasks.git.merging import Trials, trials
from tests.support.lanes import start_lane

LINES = "".join(f"line {number}\n" for number in range(1, 21))


@pytest.fixture
def lane(fairway, repo):
    repo.commit({"-é b.txt": LINES, "lib/one.py": "one\n", "logo.png": b"\0"})
    return lambda branch, files=None: start_lane(fairway, repo, branch, files=files)


def predicted(fairway):
    return [(item["lanes"], item["files"]) for item in fairway.items("conflicts")]


@pytest.mark.slow
def test_lanes_conflict_only_where_their_lines_do(fairway, repo, lane):
    lane("a", {"-é b.txt": LINES.replace("line 2\n", "a\n"), "logo.png": b"\0a"})
    lane("b", {"-é b.txt": LINES.replace("line 2\n", "b\n"), "logo.png": b"\0b"})
    lane("c", {"-é b.txt": LINES.replace("line 18\n", "c\n")})
    before = sorted((repo.path / ".git").rglob("*"))
    assert predicted(fairway) == [(["a", "b"], ["-é b.txt", "logo.png"])]
    assert sorted((repo.path / ".git").rglob("*")) == before
    fairway("set-status", "B", "cancelled")
    assert predicted(fairway) == []


@pytest.mark.slow
def test_a_conflict_with_main_is_not_blamed_on_a_younger_lane(fairway, repo, lane):
    lane("a", {"lib/one.py": "a\n", "same.txt": "same\n"})
    repo.commit({"lib/one.py": "main\n"})
    lane("b", {"same.txt": "same\n"})
    assert predicted(fairway) == [(["a", "main"], ["lib/one.py"])]


@pytest.mark.slow
def test_deletions_moved_folders_and_files_in_a_folders_way_conflict(fairway, lane):
    moved = lane("a")
    moved.git("mv", "lib", "core")
    moved.git("rm", "logo.png")
    moved.commit({"docs": "a file"})
    lane("b", {"lib/two.py": "two\n"})
    lane("c", {"docs/page.md": "x"})
    lane("d", {"logo.png": b"\0d"})
    assert predicted(fairway) == [
        (["a", "b"], ["core/two.py"]),
        (["a", "c"], ["docs"]),
        (["a", "d"], ["logo.png"]),
    ]


@pytest.mark.slow
def test_only_lanes_whose_files_overlap_are_merged(fairway, lane, monkeypatch):
    for name in "abcd":
        lane(name, {f"lib/{'shared' if name in 'ab' else name}.py": name})
    merge, sizes = Trials.merge, []
    monkeypatch.setattr(
        Trials, "merge", lambda t, pairs: sizes.append(len(pairs)) or merge(t, pairs)
    )
    assert predicted(fairway) == [(["a", "b"], ["lib/shared.py"])]
    assert sizes == [5]  # each with main, and one pair


def test_lanes_that_git_cannot_compare_are_listed_as_unchecked(fairway, repo, lane):
    fairway("lane", "set", "gone", "--branch", "gone")
    repo.git("branch", "pages", repo.git("commit-tree", "-m", "Pages", "HEAD^{tree}"))
    fairway("lane", "set", "pages", "--branch", "pages")
    outcome = fairway.text("conflicts")
    assert outcome.out.startswith("Lane gone could not be checked")
    assert [one["lane"] for one in fairway("conflicts")["unchecked"]] == ["gone", "pages"]
    assert "Lane pages is left out" in outcome.err


def test_conflicts_need_a_repository(fairway):
    assert fairway.refused("conflicts")["code"] == "no_git"


@pytest.mark.parametrize("style", ["merge", "diff3"])
def test_hunks_hold_both_sides_in_any_conflict_style(repo, lane, style):
    repo.git("config", "merge.conflictStyle", style)
    ours, theirs = (
        lane(name).commit(
            {
                "-é b.txt": LINES.replace("line 2\n", f"{name}\n").replace(
                    "line 18\n", name * 2 + "\n"
                )
            }
        )
        for name in "ab"
    )
    with trials() as trial:
        [merge] = trial.merge([(ours, theirs)])
        assert trial.hunks(merge, "-é b.txt") == [(2, "a\n", "b\n"), (18, "aa\n", "bb\n")]
