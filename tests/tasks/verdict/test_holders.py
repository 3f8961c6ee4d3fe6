"""Who may approve, loosen and override."""

from pathlib import Path

import pytest

from tasks.records.contract import loosens
from tasks.workspace.config import Config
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


def test_a_holder_may_tighten_and_the_coordinator_may_loosen(shop):
    shop.start("--must-not-touch", "db/", "--acceptance", "Pays")
    shop.builder("update T-1 --acceptance Pays --acceptance Refunds --check true")
    error = shop.builder("update T-1 --must-not-touch ''", status=1)
    assert shop.paste(error["hint"], role="builder").status == 0
    assert "must_not_touch by removing `db/`" in shop("inbox")["items"][0]["text"]
    assert "  must_not_touch: db/ -> -\n" in shop.say("update T-1 --must-not-touch ''").out
    assert shop.check("contract")["detail"] == (
        "builder, a contributor, added the acceptance line `Refunds`"
    )


def test_loosening_just_before_the_claim_is_shown(shop):
    shop("add --title Work --must-not-touch db/")
    shop.tree = shop.main.worktree("work")
    shop.builder("update T-1 --must-not-touch ''")
    shop.builder("claim T-1")
    assert shop.doubts()["contract"] == "warn"


def test_an_import_loosens_no_more_than_an_update(shop, tmp_path):
    shop.start("--must-not-touch", "db/")
    (plan := tmp_path / "plan.yaml").write_text("- {id: T-1, title: Work, must_not_touch: [x/]}")
    shop.builder(f"import {plan} --update", status=1)
    assert shop.check("contract")["outcome"] == "pass"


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
def test_a_holder_cannot_hide_its_commits(shop, hide):
    tree = shop.start()
    tree.git("branch", "first", tree.commit({"src/bad.py": "bad\n"}))
    tree.commit({"src/good.py": "good\n"})
    shop("lane set stacked --base first")
    shop.builder(hide, status=1)
    assert shop.check("contract")["outcome"] == "pass"


def test_a_base_set_before_any_commit_hides_none_from_the_verdict(shop):
    tree = shop.start()
    tree.git("branch", "first")
    shop.builder("lane set work --base first")
    tree.git("branch", "-f", "first", tree.commit({"src/bad.py": "bad\n"}))
    shop("update T-1 --must-not-touch src/bad.py")
    shop.submit()
    shop.approve()
    assert shop.doubts() == {"changes": "fail", "scope": "fail"}
    shop.main.git("merge", "--ff-only", "work")
    assert shop.doubts() == {"scope": "fail"}


@pytest.mark.parametrize("role", ["builder", "dev", "reviewer", ""])
def test_no_name_approves_from_the_holders_worktree_wherever_that_is_moved(shop, configure, role):
    configure('[review_domain_aliases]\ndev = "builder"')
    shop.submitted()
    shop.builder("release T-1")
    shop.main.git("worktree", "move", shop.tree.path, moved := shop.tree.path.with_name("new"))
    shop.tree = Repo(moved)
    error = shop.builder(f"{APPROVE} --reviewer reviewer", role=role, status=1)
    assert error["code"] == "self_review"
    shop.builder("record review T-1 --verdict changes", role="reviewer")
    assert shop.approve()["reviewer"] == "reviewer"


def test_no_name_approves_from_the_holders_session(shop):
    shop("add --title Work")
    shop("claim T-1 --session s1", role="builder")
    assert shop(f"{APPROVE} --session s1", role="reviewer", status=1)["code"] == "self_review"
    shop(f"{APPROVE} --session s2", role="reviewer")


@pytest.mark.parametrize("committed", [True, False])
def test_one_that_released_it_without_committing_is_no_holder(shop, committed):
    first = shop.start()
    if committed:
        first.commit({"src/begun.py": ""})
    shop.builder("release T-1")
    shop("claim T-1", at=shop.main.worktree("second"), role="security")
    shop(APPROVE, at=first, role="builder", status=committed)


def test_an_approval_by_one_who_claims_it_afterwards_is_not_independent(shop):
    shop.approved()
    shop("claim T-1 --take-over --reason Mine", role="reviewer")
    assert shop.doubts() == {"independence": "fail"}


def test_work_that_nobody_claimed_cannot_be_approved_or_overridden_where_it_was_done(shop):
    shop.tree = shop.main.worktree("work")
    shop.builder("add --title Work --branch work")
    shop.submit()
    shop.builder(APPROVE, role="reviewer")
    assert (shop.verdict()["ready"], shop.doubts()) == (False, {"independence": "unknown"})
    shop.builder("set-status T-1 done --override --reason x", role="coordinator", status=1)


@pytest.mark.parametrize("step", ["rebase main", "merge main -m Main", "commit --amend -m Better"])
def test_an_approval_carries_over_to_the_same_change(shop, step):
    shop.approved(files={"src/app.py": APP.replace("line 5\n", "ours\n")})
    shop.main.commit({"src/app.py": APP.replace("line 7\n", "nearby\n")})
    shop.tree.git(*step.split())
    shop.builder("check")

    assert shop.doubts() == {}
    assert "carries over" in shop.check("reviews")["detail"]
    assert shop.builder("route review T-1")["requests"] == []
    assert [item["kind"] for item in shop("coordinator plan")["items"]] == ["review_complete"]
    shop.merge()
    shop("set-status T-1 done")
    assert shop.runs == (1 if "amend" in step else 2)


@pytest.mark.slow
@pytest.mark.parametrize("routed", [True, False])
@pytest.mark.parametrize("moved", [True, False])
def test_any_other_commit_ends_an_approval(shop, routed, moved):
    shop.main.commit({"src/app.py": APP + APP})
    once = APP.replace("line 9\n", "line 9\nours\n")
    shop.approved(files={"src/app.py": once + APP})
    # The same hunk in another place has the same patch id.
    shop.tree.write({"src/app.py": APP + once} if moved else {"src/more.py": ""})
    shop.tree.git("add", "-A")
    shop.tree.git("commit", "--amend", "--no-edit")
    shop.builder("check")
    if routed:
        assert len(shop.builder("route review T-1")["requests"]) == 1

    assert shop.doubts()["reviews"] == "fail"
    shop.merge()
    assert shop.synced() == [("T-1", "landed")]
    shop("set-status T-1 done", status=1)


def test_a_routes_domain_is_needed_whether_or_not_it_was_asked(shop, configure):
    configure('[[review_routes]]\nmatch = "db/"\nreviewer = "security"')
    shop.start().commit({"db/schema.sql": "two\n"})
    shop.approve()
    assert shop.check("reviews")["detail"] == "security has not approved"
    assert shop.builder("set-status T-1 review")["review_domains"] == ["security"]
    assert [item["owner"] for item in shop("coordinator plan")["items"]] == ["security"]


def test_an_override_is_not_for_a_holder_and_is_a_fact_on_the_page(shop, read):
    shop.start().commit({"src/new.py": "BUG\n"})
    override = "set-status T-1 done --override"
    assert shop(override, status=1)["code"] == "reason_required"
    for role, at in [("builder", None), ("coordinator", shop.tree), ("", shop.tree)]:
        assert shop(f"{override} --reason x", role=role, at=at, status=1)["code"] == "own_override"

    shop(f"{override} --reason 'Shipped by hand'")

    [fact] = shop("show T-1")["overrides"]
    assert {"checks", "reviews", "landed"} <= set(fact["checks"])
    assert "Overridden coordinator closed it just now without proof" in read("/tasks/T-1/")


def test_a_person_may_override_their_own_task_but_no_released_gate(shop):
    shop("add --title Mine")
    shop("claim T-1", role="")
    shop("add --title Part --parent T-1")
    override = "set-status T-1 done --override --reason x"
    assert "unfinished children" in shop(override, role="", status=1)["message"]
    shop("set-status T-2 cancelled")
    assert shop(override, role="")["status"] == "done"


def test_research_needs_a_review_and_no_check_while_it_changes_nothing(shop):
    tree = shop.start()
    shop.paste(shop.check("changes")["command"], at=tree, role="builder")
    assert shop.doubts() == {"reviews": "fail"}
    shop.approve()
    tree.commit({"src/new.py": "BUG\n"})
    assert {"reviews", "checks"} <= set(shop.doubts())
    tree.git("reset", "--hard", "main")
    assert shop("set-status T-1 done")["status"] == "done"


def test_a_parent_needs_only_its_children_and_a_holder_cannot_fake_one(shop):
    shop("add EPIC --title All")
    shop.approved("--parent", "EPIC")
    shop.merge()
    assert shop.synced() == [("T-1", "landed"), ("T-1", "closed"), ("EPIC", "closed")]

    shop.start(task="T-2", branch="lazy")
    shop.builder("add DUMMY --title x --parent T-2")
    shop.builder("set-status DUMMY cancelled")
    shop.builder("update T-1 --parent T-2")
    shop.tree.write({"done.yaml": "- {title: x, status: done, parent: T-2}"})
    shop.builder("import done.yaml")
    shop.builder("set-status T-2 done", status=1)

    shop("add UNCLAIMED --title x")
    shop.builder("update T-1 --parent UNCLAIMED")
    shop.builder("set-status UNCLAIMED done", status=1)


@pytest.mark.parametrize(
    "where", ["loose.toml", ".fairway/config.toml", "../x/.fairway/config.toml"]
)
def test_another_config_cannot_loosen_a_strict_workspace(shop, workspace, where):
    shop.start().commit({"src/new.py": "BUG\n"})
    shop.tree.write({where: '[states]\nterminal = ["done", "blocked"]'})
    store = shop("db check")["store"] if not workspace.db else workspace.db
    options = f"--config {where} --db {store}"
    assert shop.builder(f"set-status T-1 done {options}", status=1)["code"] == "gates_unmet"
    assert shop.builder(f"set-status T-1 blocked --reason x {options}")["closed_at"] is None


def test_a_commit_that_changes_the_config_is_never_hidden(shop):
    shop.approved(files={".fairway/config.toml": ""})
    assert shop.doubts() == {"changes": "warn"}


def test_init_takes_the_main_branch_from_origin(tmp_path, monkeypatch):
    origin = Repo.create(tmp_path / "origin")
    origin.commit()
    origin.git("checkout", "-b", "stable")
    origin.git("clone", ".", tmp_path / "clone")
    Repo(tmp_path / "clone").git("branch", "main")
    monkeypatch.chdir(tmp_path / "clone")
    config = Path(Cli()("init", "--strict")["config"]).read_text()
    assert 'main_branch = "stable"' in config


def test_update_adds_and_removes_without_losing_the_rest(fairway):
    for _ in range(3):
        fairway("add", "--title", "x", "--tag", "a,b")
    fairway("update", "T-3", "--add-dependencies", "T-1,t-2", "--add-tag", "c", "--remove-tag", "A")
    task = fairway("update", "T-3", "--remove-dependencies", "t-1")
    assert (task["dependencies"], task["tags"]) == (["T-2"], ["b", "c"])
    assert fairway.refused("update", "T-2", "--add-depends-on", "T-3")["code"] == "dependency_loop"
