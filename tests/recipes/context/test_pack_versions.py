import os
import subprocess
import sys
import tempfile

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from recipes.context.packs.stored import stored_pack
from recipes.context.packs.tree import pack_tree
from recipes.models.packs import Level, PackType, PackVersion
from tasks.core.files import scratch_folder
from tasks.models import Event
from tests.support.cli import at_once
from tests.support.lanes import start_lane


@pytest.fixture
def tree(fairway, repo):
    fairway("add", "EPIC", "--title", "Sign-in")
    return start_lane(fairway, repo, "a", "--parent", "EPIC", "--track", "auth")


def not_fresh(fairway):
    rows = [row for row in fairway.items("pack", "list") if row["freshness"] != "fresh"]
    return {f"{row['type']} {row['id']}": row["reason"] or row["freshness"] for row in rows}


@pytest.mark.slow
def test_refreshing_twice_makes_one_version_and_restores_a_lost_file(fairway, workspace, tree):
    first = fairway.items("pack", "refresh")
    assert [(row["id"], row["changed"]) for row in first] == [
        (name, True) for name in ("project", "EPIC", "a", "auth")
    ]
    file, events = workspace.root / first[0]["path"], Event.objects.count()
    text = file.read_text()
    file.unlink()
    assert fairway.items("pack", "refresh") == [row | {"changed": False} for row in first]
    assert (file.read_text(), Event.objects.count()) == (text, events)
    tree.write({"new.py": ""})
    assert "new.py" not in stored_pack(PackType.LANE, "A", Level.DEEP).text
    assert fairway("pack", "show", "lane", "A")["version"] == 2


@pytest.mark.slow
def test_refreshes_at_once_make_one_version(tree):
    assert [one.status for one in at_once([("pack", "refresh", "lane", "a")] * 3)] == [0, 0, 0]
    assert PackVersion.objects.count() == 1


@pytest.mark.slow
def test_freshness_follows_a_packs_own_facts_and_branches(fairway, repo, tree):
    assert set(not_fresh(fairway).values()) == {"missing"}
    fairway("pack", "refresh")
    fairway("session", "upsert", "--role", "builder")
    assert not_fresh(fairway) == {}

    tree.commit({"a.py": ""})
    fairway("add", "--title", "Unrelated")
    moved = "the branch a moved"
    assert not_fresh(fairway) == {
        "project project": "newer facts",
        "feature EPIC": moved,
        "lane a": moved,
    }
    # The feature's text stays the same, and it is fresh again all the same.
    assert [row["version"] for row in fairway.items("pack", "refresh")] == [2, 1, 2, 1]
    assert not_fresh(fairway) == {}

    fairway("update", "A", "--lane", "", "--track", "")
    assert {"lane a", "mission auth"} < set(not_fresh(fairway))


def test_a_conflict_pack_is_refreshed_once_there_is_a_conflict(fairway, repo, tree):
    tree.commit({"a.py": "ours"})
    assert fairway.items("pack", "refresh", "conflict") == []
    repo.commit({"a.py": "theirs"})
    assert [row["id"] for row in fairway.items("pack", "refresh", "conflict")] == ["a"]
    repo.commit({"a.py": "ours"})
    assert not_fresh(fairway)["conflict a"] == "the branch main moved"


def test_a_folder_that_cannot_be_written_is_a_warning(fairway, workspace):
    (workspace.root / ".ade").write_text("a file")
    outcome = fairway.text("pack", "show", "project", "--output", "copy.md")
    assert (outcome.status, "Cannot write" in outcome.err) == (0, True)
    assert (workspace.root / "copy.md").read_text() == stored_pack(PackType.PROJECT, "project").text


@pytest.mark.slow
def test_the_tree_takes_no_more_queries_for_more_packs(fairway, repo, tree):
    def queries():
        fairway("pack", "refresh")
        with CaptureQueriesContext(connection) as captured:
            pack_tree()
        return len(captured)

    few = queries()
    for name in "bc":
        start_lane(fairway, repo, name, "--parent", "EPIC", "--track", name)
    assert queries() == few


@pytest.mark.slow
def test_refreshing_lanes_that_share_a_file_takes_git_calls_in_proportion(fairway, repo, processes):
    def calls_with(lanes):
        for number in lanes:
            start_lane(fairway, repo, f"l{number}", files={"README.md": f"{number}\n"})
        processes.clear()
        fairway("pack", "refresh")
        return len(processes)

    few, many = calls_with(range(7)), calls_with(range(7, 14))
    assert few < many <= 2 * few
    together = stored_pack(PackType.CONFLICT, "l9", Level.DEEP).text
    assert together.count("- With lane") == 13
    assert fairway("pack", "show", "conflict", "l9", "--level", "deep")["text"] == together


def test_what_a_killed_command_left_is_cleared_and_what_is_in_use_is_not(
    fairway, tree, tmp_path, monkeypatch
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    killed = "from tasks.core.files import scratch_folder as s\nwith s() as folder:\n"
    killed += " (folder / 'left').touch(); import os; os.kill(os.getpid(), 9)"
    subprocess.run([sys.executable, "-c", killed], env=os.environ | {"TMPDIR": str(tmp_path)})
    assert [file.name for file in tmp_path.glob("fairway-*/*")] == ["left"]
    fairway("conflicts")
    with scratch_folder() as folder:
        (folder / "in-use").touch()
        fairway("conflicts")
        assert [file.name for file in tmp_path.glob("fairway-*/*")] == ["in-use"]


def test_a_childs_fact_makes_its_parents_pack_stale(fairway):
    fairway("add", "EPIC", "--title", "Sign-in")
    fairway("pack", "refresh", "feature", "EPIC")
    fairway("add", "--title", "Unrelated")
    assert "feature EPIC" not in not_fresh(fairway)
    fairway("add", "--title", "A child that the pack has never seen", "--parent", "EPIC")
    assert not_fresh(fairway)["feature EPIC"] == "newer facts"
