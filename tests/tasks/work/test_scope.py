import shlex
import shutil

import pytest

from tasks.models import RecordedPacket
from tasks.store.transaction import write
from tasks.workspace.actors import Actor
from tests.support.git import Repo
from tests.support.lanes import start_lane

BOUNDARY = ("--target-paths", "src/", "--must-not-touch", "vault/")


@pytest.fixture
def tree(fairway, repo):
    repo.commit({"vault/key.txt": "one\ntwo\n", "vault/old.txt": "old\n", "src/app.py": "app\n"})
    return start_lane(fairway, repo, "a", *BOUNDARY)


def record_packet(**boundary):
    with write(Actor()) as writer:
        return writer.append(RecordedPacket(task_id="A", **boundary)).id


def test_committed_staged_unstaged_and_untracked_changes_all_count(fairway, tree):
    tree.commit({"vault/café menu.txt": "x", "src/logo.png": b"\0\1", "src/app.py": "a\nb\n"})
    tree.write({"vault/staged": "x", "vault/key.txt": "changed", "vault/new/-rf": "x"})
    tree.git("add", "vault/staged")
    check = fairway("scope", "check", "a", status=1)
    assert check["violations"] == [
        "vault/café menu.txt",
        "vault/key.txt",
        "vault/new/-rf",
        "vault/staged",
    ]
    inside = [file for file in check["files"] if file["verdict"] == "inside"]
    assert [(f["path"], f["change"], f["added"], f["removed"]) for f in inside] == [
        ("src/app.py", "modified", 2, 1),
        ("src/logo.png", "created", None, None),
    ]


@pytest.mark.parametrize("committed", [True, False])
def test_a_deletion_and_both_ends_of_a_rename_count(fairway, tree, committed):
    tree.git("mv", "vault/key.txt", "src/key.txt")
    tree.git("rm", "vault/old.txt")
    if committed:
        tree.commit()
    check = fairway("scope", "check", "A", status=1)
    assert check["violations"] == ["vault/key.txt", "vault/old.txt"]
    assert [(f["change"], f["uncommitted"]) for f in check["files"]] == [
        ("renamed", not committed),
        ("deleted", not committed),
    ]


def test_a_violation_that_is_undone_but_not_committed_still_counts(fairway, tree):
    tree.commit({"vault/key.txt": "changed"})
    tree.git("checkout", "main", "--", "vault")
    assert fairway("scope", "check", "A", status=1)["violations"] == ["vault/key.txt"]
    tree.commit()
    assert fairway("scope", "check", "A")["ok"]


def test_drift_passes_and_its_command_files_a_follow_up(fairway, tree):
    tree.commit({"-notes file.md": "x", "src/more.py": "x"})
    check = fairway("scope", "check", "A")
    assert check["drift"] == ["-notes file.md"]
    filed = fairway(*shlex.split(check["follow_up_command"])[1:])
    assert filed["target_paths"] == ["-notes file.md"]


def test_changes_on_main_and_fairways_own_files_are_left_out(fairway, repo, tree):
    repo.commit({"vault/key.txt": "moved on"})
    tree.write({".fairway/recipes/x.json": "{}", ".ade/artifacts/packs/x.md": ""})
    assert fairway("scope", "check", "A")["files"] == []


def test_a_systems_name_is_unchecked_and_causes_no_drift(fairway, tree):
    fairway("update", "A", "--target-paths", "billing database")
    tree.write({"src/more.py": "x"})
    check = fairway("scope", "check", "A")
    assert (check["unchecked"], check["drift"]) == (["billing database"], [])


def test_a_stacked_lane_is_measured_from_its_base(fairway, tree):
    tree.commit({"vault/key.txt": "changed"})
    start_lane(fairway, tree, "b", *BOUNDARY, files={"src/b.py": "b"})
    fairway("scope", "check", "B", status=1)
    fairway("lane", "set", "b", "--base", "a")
    assert [file["path"] for file in fairway("scope", "check", "B")["files"]] == ["src/b.py"]


@pytest.mark.parametrize(
    "lift",
    [
        ("record", "handoff", "A", "--to", "builder", "--payload", "Go on", "--lift-boundary"),
        ("update", "A", "--target-paths", "src/**", "--must-not-touch", "vault/**"),
    ],
)
def test_a_recorded_packet_narrows_the_boundary_until_it_is_lifted(fairway, tree, lift):
    tree.commit({"src/app.py": "changed", "src/ui.py": "x", "src/api.py": "x"})
    first = record_packet(owned=["src/ui.py"], must_not_touch=["src/app.py"])
    second = record_packet(owned=["src/api.py"])
    fairway("record", "handoff", "A", "--to", "builder", "--payload", "Only a note")
    check = fairway("scope", "check", "A", status=1)
    assert (check["violations"], check["drift"]) == (["src/app.py"], ["src/ui.py"])
    assert check["packet_ids"] == [first, second]
    fairway(*lift)
    assert fairway("scope", "check", "A")["drift"] == []


def test_a_packet_cannot_undo_what_the_task_forbids(fairway, tree):
    tree.write({"vault/key.txt": "changed"})
    record_packet(must_not_touch=["!vault/"])
    assert fairway("scope", "check", "A", status=1)["violations"] == ["vault/key.txt"]


def test_a_removed_worktree_leaves_commits_and_a_deleted_branch_says_so(fairway, repo, tree):
    tree.commit({"vault/key.txt": "changed"})
    shutil.rmtree(tree.path)
    assert "only commits were checked" in fairway.text("scope", "check", "A").out
    assert fairway("scope", "check", "A", status=1)["violations"] == ["vault/key.txt"]
    repo.git("worktree", "prune")
    repo.git("branch", "-D", "a")
    error = fairway.refused("scope", "check", "A")
    assert (error["code"], error["hint"]) == ("branch_missing", "fairway update A --branch ''")


def test_a_task_with_no_branch_is_checked_in_this_worktree_even_if_detached(fairway, repo):
    repo.git("checkout", "-q", "--detach")
    fairway("add", "A", "--title", "x", *BOUNDARY)
    assert fairway("claim", "A")["lane"] == ""
    repo.commit({"vault/key.txt": "x"})
    assert fairway("scope", "check", "A", status=1)["violations"] == ["vault/key.txt"]


def test_no_repository_is_refused_and_one_with_no_commits_is_checked(fairway, workspace):
    fairway("add", "A", "--title", "x", *BOUNDARY)
    assert fairway.refused("scope", "check", "A")["code"] == "no_git"
    Repo.create(workspace.root).write({"vault/key.txt": "x"})
    assert fairway("scope", "check", "A", status=1)["violations"] == ["vault/key.txt"]


def test_a_missing_base_is_named(fairway, repo, tree):
    repo.git("branch", "-m", "main", "trunk")
    assert (
        "The main branch, main, has no commit" in fairway.refused("scope", "check", "A")["message"]
    )


def test_what_came_from_origin_is_not_the_tasks_while_the_local_main_lags(fairway, repo, tree):
    upstream = repo.worktree("theirs").commit({"vault/key.txt": "rotated by someone else"})
    tree.git("merge", "--ff-only", upstream)
    repo.git("update-ref", "refs/remotes/origin/main", upstream)
    tree.commit({"src/app.py": "mine"})
    assert [file["path"] for file in fairway("scope", "check", "A")["files"]] == ["src/app.py"]
    assert fairway("lane", "status", "a")["ahead"] == 1


def test_work_on_the_main_branch_is_told_what_was_not_checked(fairway, repo):
    fairway("add", "A", "--title", "x", *BOUNDARY)
    repo.commit({"vault/key.txt": "x"})
    assert "already committed to main was not checked" in fairway.text("scope", "check", "A").out


def test_editing_must_not_touch_lifts_what_packets_forbade(fairway, repo):
    start_lane(fairway, repo, "a", files={"db/schema.sql": ""})
    fairway("packet", "context", "A", "--must-not-touch", "db/", "--record")
    assert fairway("scope", "check", "A", status=1)["violations"] == ["db/schema.sql"]
    fairway("update", "A", "--must-not-touch", "vendor/")
    assert fairway("scope", "check", "A")["packet_ids"] == []
