"""Who may approve, loosen and override."""

from pathlib import Path

import pytest

from tasks.config import Config
from tasks.contract.rules import loosens
from tests.support.cli import Cli
from tests.support.git import Repo
from tests.support.proof import APP

APPROVE = "record review T-1 --verdict approve --domain reviewer"


@pytest.mark.parametrize(
    ("field", "old", "new", "is_looser"),
    [
        ("acceptance", "a", "a b", False),
        ("acceptance", "a b", "a c", True),
        ("checks", "a", "", True),
        ("review_domains", "Security", "security reviewer", False),
        ("review_domains", "security", "reviewer", True),
        ("must_not_touch", "db/", "vendor/ db/", False),
        ("must_not_touch", "db/old/ db/a.sql", "db/", False),
        ("must_not_touch", "db/", "db/old/", True),
        ("must_not_touch", "db/", "/db/", True),
        ("must_not_touch", "db/*.sql", "db/a.sql", True),
        ("must_not_touch", "db/", "db/ !db/a.sql", True),
        ("must_not_touch", "db/ !db/a.sql", "db/", False),
        ("must_not_touch", "!db/a.sql db/", "db/ !db/a.sql", True),
        ("target_paths", "", "src/", False),
        ("target_paths", "src/", "", True),
        ("target_paths", "src/**", "src/auth/*.py", False),
        ("target_paths", "src/", "src/ !src/old/", False),
        ("target_paths", "src/", "src/ docs/", True),
        ("target_paths", "src/*.py", "src/**", True),
        ("target_paths", "src/*/*", "src/**", True),
        ("target_paths", "*/*", "**/a.py", True),
        ("target_paths", "src/", "/", True),
        ("target_paths", "**", "*.py", False),
    ],
)
def test_what_loosens_a_contract(field, old, new, is_looser):
    assert loosens(Config(), field, old.split(), new.split()) == is_looser


def test_a_holder_may_tighten_and_the_coordinator_may_loosen(strict):
    strict.start("--must-not-touch", "db/", "--acceptance", "Pays")
    strict.builder("update T-1 --acceptance Pays --acceptance Refunds --check true")
    error = strict.builder("update T-1 --must-not-touch ''", status=1)
    assert strict.paste(error["hint"], role="builder").status == 0
    assert "must_not_touch by removing `db/`" in strict("inbox")["items"][0]["text"]
    assert "  must_not_touch: db/ -> -\n" in strict.say("update T-1 --must-not-touch ''").out
    assert strict.check("contract")["outcome"] == "pass"


def test_loosening_just_before_the_claim_is_shown(strict):
    strict("add --title Work --must-not-touch db/")
    strict.tree = strict.main.worktree("work")
    strict.builder("update T-1 --must-not-touch ''")
    strict.builder("claim T-1")
    assert strict.doubts()["contract"] == "warn"


def test_an_import_loosens_no_more_than_an_update(strict, tmp_path):
    strict.start("--must-not-touch", "db/")
    (plan := tmp_path / "plan.yaml").write_text("- {id: T-1, title: Work, must_not_touch: [x/]}")
    strict.builder(f"import {plan} --update", status=1)
    assert strict.check("contract")["outcome"] == "pass"


@pytest.mark.parametrize(
    "hide",
    [
        "update T-1 --branch ''",
        "update T-1 --branch first",
        "update T-1 --commit first",
        "set-status T-1 in_progress --commit first",
        "lane set work --base first",
        "update T-1 --lane stacked",
    ],
)
def test_a_holder_cannot_hide_its_commits(strict, hide):
    tree = strict.start()
    tree.git("branch", "first", tree.commit({"src/bad.py": "bad\n"}))
    tree.commit({"src/good.py": "good\n"})
    strict("lane set stacked --base first")
    strict.builder(hide, status=1)
    assert strict.check("contract")["outcome"] == "pass"


def test_a_base_set_before_any_commit_hides_none_from_the_verdict(strict):
    tree = strict.start()
    tree.git("branch", "first")
    strict.builder("lane set work --base first")
    tree.git("branch", "-f", "first", tree.commit({"src/bad.py": "bad\n"}))
    strict("update T-1 --must-not-touch src/bad.py")
    strict.submit()
    strict.approve()
    assert strict.doubts() == {"changes": "fail", "scope": "fail"}
    strict.main.git("merge", "--ff-only", "work")
    assert strict.doubts() == {"scope": "fail"}


@pytest.mark.parametrize("role", ["builder", "dev", "reviewer", ""])
def test_no_name_approves_from_the_holders_worktree_wherever_that_is_moved(strict, configure, role):
    configure('[review_domain_aliases]\ndev = "builder"')
    strict.start()
    strict.submit()
    strict.builder("release T-1")
    strict.main.git(
        "worktree", "move", strict.tree.path, moved := strict.tree.path.with_name("new")
    )
    strict.tree = Repo(moved)
    error = strict.builder(f"{APPROVE} --reviewer reviewer", role=role, status=1)
    assert error["code"] == "self_review"
    strict.builder("record review T-1 --verdict changes", role="reviewer")
    assert strict.approve()["reviewer"] == "reviewer"


def test_no_name_approves_from_the_holders_session(strict):
    strict("add --title Work")
    strict("claim T-1 --session s1", role="builder")
    assert strict(f"{APPROVE} --session s1", role="reviewer", status=1)["code"] == "self_review"
    strict(f"{APPROVE} --session s2", role="reviewer")


@pytest.mark.parametrize("committed", [True, False])
def test_one_that_released_it_without_committing_is_no_holder(strict, committed):
    first = strict.start()
    if committed:
        first.commit({"src/begun.py": ""})
    strict.builder("release T-1")
    strict("claim T-1", at=strict.main.worktree("second"), role="security")
    strict(APPROVE, at=first, role="builder", status=committed)


def test_an_approval_by_one_who_claims_it_afterwards_is_not_independent(strict):
    strict.approved()
    strict("claim T-1 --take-over --reason Mine", role="reviewer")
    assert strict.doubts() == {"independence": "fail"}


def test_work_that_nobody_claimed_cannot_be_approved_or_overridden_where_it_was_done(strict):
    strict.tree = strict.main.worktree("work")
    strict.builder("add --title Work --branch work")
    strict.submit()
    strict.builder(APPROVE, role="reviewer")
    assert (strict.verdict()["ready"], strict.doubts()) == (False, {"independence": "unknown"})
    strict.builder("set-status T-1 done --override --reason x", role="coordinator", status=1)


@pytest.mark.parametrize("step", ["rebase main", "merge main -m Main", "commit --amend -m Better"])
def test_an_approval_carries_over_to_the_same_change(strict, step):
    strict.approved(files={"src/app.py": APP.replace("line 5\n", "ours\n")})
    strict.main.commit({"src/app.py": APP.replace("line 7\n", "nearby\n")})
    strict.tree.git(*step.split())
    strict.builder("check")

    assert strict.doubts() == {}
    assert "carries over" in strict.check("reviews")["detail"]
    assert strict.builder("route review T-1")["requests"] == []
    assert [item["kind"] for item in strict("coordinator plan")["items"]] == ["review_complete"]
    strict.merge()
    strict("set-status T-1 done")
    assert strict.runs == (1 if "amend" in step else 2)


@pytest.mark.parametrize("routed", [True, False])
@pytest.mark.parametrize("moved", [True, False])
def test_any_other_commit_ends_an_approval(strict, routed, moved):
    strict.main.commit({"src/app.py": APP + APP})
    once = APP.replace("line 9\n", "line 9\nours\n")
    strict.approved(files={"src/app.py": once + APP})
    # The same hunk in another place has the same patch id.
    strict.tree.write({"src/app.py": APP + once} if moved else {"src/more.py": ""})
    strict.tree.git("add", "-A")
    strict.tree.git("commit", "--amend", "--no-edit")
    strict.builder("check")
    if routed:
        assert len(strict.builder("route review T-1")["requests"]) == 1

    assert strict.doubts()["reviews"] == "fail"
    strict.merge()
    assert strict.synced() == [("T-1", "landed")]
    strict("set-status T-1 done", status=1)


def test_a_routes_domain_is_needed_whether_or_not_it_was_asked(strict, configure):
    configure('[[review_routes]]\nmatch = "db/"\nreviewer = "security"')
    strict.start().commit({"db/schema.sql": "two\n"})
    strict.approve()
    assert strict.check("reviews")["detail"] == "security has not approved"
    assert strict.builder("set-status T-1 review")["review_domains"] == ["security"]
    assert [item["owner"] for item in strict("coordinator plan")["items"]] == ["security"]


def test_an_override_is_not_for_a_holder_and_is_a_fact_on_the_page(strict, read):
    strict.start().commit({"src/new.py": "BUG\n"})
    override = "set-status T-1 done --override"
    assert strict(override, status=1)["code"] == "reason_required"
    for role, at in [("builder", None), ("coordinator", strict.tree), ("", strict.tree)]:
        assert (
            strict(f"{override} --reason x", role=role, at=at, status=1)["code"] == "own_override"
        )

    strict(f"{override} --reason 'Shipped by hand'")

    [fact] = strict("show T-1")["overrides"]
    assert {"checks", "reviews", "landed"} <= set(fact["checks"])
    assert "Overridden coordinator closed it just now without proof" in read("/tasks/T-1/")


def test_a_person_may_override_their_own_task_but_no_released_gate(strict):
    strict("add --title Mine")
    strict("claim T-1", role="")
    strict("add --title Part --parent T-1")
    override = "set-status T-1 done --override --reason x"
    assert "unfinished children" in strict(override, role="", status=1)["message"]
    strict("set-status T-2 cancelled")
    assert strict(override, role="")["status"] == "done"


def test_research_needs_a_review_and_no_check_while_it_changes_nothing(strict):
    tree = strict.start()
    strict.paste(strict.check("changes")["command"], at=tree, role="builder")
    assert strict.doubts() == {"reviews": "fail"}
    strict.approve()
    tree.commit({"src/new.py": "BUG\n"})
    assert {"reviews", "checks"} <= set(strict.doubts())
    tree.git("reset", "--hard", "main")
    assert strict("set-status T-1 done")["status"] == "done"


def test_a_parent_needs_only_its_children_and_a_holder_cannot_fake_one(strict):
    strict("add EPIC --title All")
    strict.approved("--parent", "EPIC")
    strict.merge()
    assert strict.synced() == [("T-1", "landed"), ("T-1", "closed")]
    assert strict.say("set-status EPIC done") == (0, "EPIC is done.\n", "")

    strict.start(task="T-2", branch="lazy")
    strict.builder("add DUMMY --title x --parent T-2")
    strict.builder("set-status DUMMY cancelled")
    strict.builder("update T-1 --parent T-2")
    strict.tree.write({"done.yaml": "- {title: x, status: done, parent: T-2}"})
    strict.builder("import done.yaml")
    strict.builder("set-status T-2 done", status=1)

    strict("add UNCLAIMED --title x")
    strict.builder("update T-1 --parent UNCLAIMED")
    strict.builder("set-status UNCLAIMED done", status=1)


@pytest.mark.parametrize(
    "where", ["loose.toml", ".fairway/config.toml", "../x/.fairway/config.toml"]
)
def test_another_config_cannot_loosen_a_strict_workspace(strict, workspace, where):
    strict.start().commit({"src/new.py": "BUG\n"})
    strict.tree.write({where: '[states]\nterminal = ["done", "blocked"]'})
    store = strict("db check")["store"] if not workspace.db else workspace.db
    options = f"--config {where} --db {store}"
    assert strict.builder(f"set-status T-1 done {options}", status=1)["code"] == "gates_unmet"
    assert strict.builder(f"set-status T-1 blocked --reason x {options}")["closed_at"] is None


def test_a_commit_that_changes_the_config_is_never_hidden(strict):
    strict.approved(files={".fairway/config.toml": ""})
    assert strict.doubts() == {"changes": "warn"}


def test_init_can_be_strict_and_takes_the_main_branch_from_origin(tmp_path, monkeypatch):
    origin = Repo.create(tmp_path / "origin")
    origin.commit()
    origin.git("checkout", "-b", "stable")
    origin.git("clone", ".", tmp_path / "clone")
    Repo(tmp_path / "clone").git("branch", "main")
    monkeypatch.chdir(tmp_path / "clone")
    config = Path(Cli()("init", "--strict")["config"]).read_text()
    assert ("\nstrict = true\n" in config, 'main_branch = "stable"' in config) == (True, True)


def test_update_adds_and_removes_without_losing_the_rest(fairway):
    for _ in range(3):
        fairway("add", "--title", "x", "--tag", "a,b")
    fairway("update", "T-3", "--add-dependencies", "T-1,t-2", "--add-tag", "c", "--remove-tag", "A")
    task = fairway("update", "T-3", "--remove-dependencies", "t-1")
    assert (task["dependencies"], task["tags"]) == (["T-2"], ["b", "c"])
    assert fairway.refused("update", "T-2", "--add-depends-on", "T-3")["code"] == "dependency_loop"
