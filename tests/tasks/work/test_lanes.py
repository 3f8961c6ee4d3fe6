import pytest

from tests.support.lanes import start_lane


def checks(fairway, task_id, status):
    found = fairway("merge-ready", task_id, status=status)["checks"]
    return {
        c["name"]: c["ok"] for c in found if c["name"] in ("head", "scope", "clean_merge", "branch")
    }


def test_a_claim_on_a_branch_makes_its_lane(fairway, repo):
    tree = start_lane(fairway, repo, "feat/auth", files={"a.py": "a"})
    repo.commit({"a.py": "main"})
    [lane] = fairway.items("lane", "list")
    assert (lane["id"], lane["branch"], lane["base"]) == ("feat-auth", "feat/auth", "main")
    status = fairway("-C", tree.path, "lane", "status")
    assert (status["ahead"], status["behind"], status["worktree"]) == (1, 1, str(tree.path))
    assert "Conflicts with main: a.py" in fairway.text("lane", "status", "feat/auth").out
    fairway("set-status", "AUTH", "cancelled")
    assert fairway.items("lane", "list") == []
    assert fairway("lane", "list", "--all")["total"] == 1


def test_lane_set_changes_only_the_fields_named(fairway, repo):
    tree = repo.worktree("work")
    fairway("-C", tree.path, "lane", "set", "Auth", "--intent", "Tokens")
    lane = fairway("lane", "set", "auth", "--base", "develop")
    assert [lane[key] for key in ("id", "branch", "intent")] == ["Auth", "work", "Tokens"]
    assert fairway("lane", "set", "auth", "--base", "")["base"] == "main"
    assert fairway("-C", tree.path, "lane", "set", "second")["branch"] == ""


@pytest.mark.parametrize("option", ["--branch", "--base"])
def test_no_stored_name_can_be_a_git_option(fairway, option):
    assert fairway.refused("lane", "set", "a", f"{option}=--output=x")["code"] == "invalid_ref"


def test_a_lanes_feature_is_its_own_or_the_topmost_parent_or_a_linked_task(fairway, repo):
    fairway("add", "EPIC", "--title", "x")
    fairway("add", "PART", "--title", "x", "--parent", "EPIC")
    start_lane(fairway, repo, "a", "--parent", "PART")
    start_lane(fairway, repo, "b", "--external-ref", "SHOP-7")
    start_lane(fairway, repo, "c")
    assert [lane["feature"] for lane in fairway.items("lane", "list")] == ["EPIC", "B", None]
    assert fairway("lane", "set", "a", "--feature", "part")["feature"] == "PART"


def test_a_lane_whose_branch_is_gone_says_so(fairway, repo):
    fairway("lane", "set", "a", "--branch", "gone")
    assert "gone has no commit here" in fairway("lane", "status", "a")["problem"]
    assert fairway.refused("lane", "status", "b")["code"] == "lane_not_found"


@pytest.mark.slow
def test_merge_ready_checks_the_head_the_scope_and_the_merge(fairway, repo):
    def outcomes():
        gates = fairway("merge-ready", "A", status=1)["checks"]
        of_git = ("branch", "head", "scope", "clean_merge")
        return {gate["name"]: gate["outcome"] for gate in gates if gate["name"] in of_git}

    tree = start_lane(fairway, repo, "a", "--must-not-touch", "vault/", files={"a.py": "a"})
    fairway("update", "A", "--commit", tree.git("rev-parse", "HEAD"))
    assert outcomes() == {"head": "pass", "scope": "pass", "clean_merge": "pass"}
    tree.commit({"vault/key": "x"})
    repo.commit({"a.py": "main"})
    assert outcomes() == {"head": "warn", "scope": "fail", "clean_merge": "fail"}
    fairway("update", "A", "--branch", "gone", "--as", "coordinator")
    assert outcomes() == {"branch": "unknown"}
    fairway("update", "A", "--branch", "", "--as", "coordinator")
    assert outcomes() == {}
