"""Each way in which unproven work once passed."""

import re

import pytest

from tests.cli.test_mcp import agent
from tests.support.git import Repo
from tests.support.proof import APP


def close(shop, **who):
    """It must be refused. Returns the causes."""
    outcome = shop.say("set-status T-1 done", **who)
    assert outcome.status == 1
    return outcome.err


def test_a_builder_closes_its_own_unreviewed_work(shop):
    shop.start().commit({"src/new.py": "new\n"})
    shop("add --title Next --dependencies T-1")

    said = close(shop, at=shop.tree, role="builder")

    assert "reviewer has not approved" in said
    assert "tests has not run" in said
    assert "its change is not on main" in said
    assert shop("ready")["items"] == []


@pytest.mark.slow
def test_a_branch_with_no_commit_and_true_as_its_proof(shop):
    shop.start()
    shop.builder("run T-1 -- true")
    shop.builder("route review T-1")
    shop.approve()
    assert shop.doubts() == {"changes": "fail", "checks": "fail"}
    assert shop.say("merge-ready T-1").out.startswith("T-1 is not ready")


@pytest.mark.slow
@pytest.mark.parametrize("result", ["pass", "skipped", "blocked"])
def test_a_reported_result_clears_no_observed_failure(shop, result):
    shop.approved()
    shop.builder("run T-1 -- test -e /nowhere", status=1)
    shop.builder(f"record evidence T-1 --command-text 'test -e /nowhere' --result {result}")
    assert shop.doubts() == {"no_failing_evidence": "fail"}
    assert shop("packet context T-1")["task_state"]["evidence"][0]["result"] == "fail"


@pytest.mark.slow
def test_a_pass_in_another_checkout_clears_no_failure_and_the_suggested_run_is_on_the_branch(shop):
    tree = shop.start()
    tree.commit({"src/new.py": "BUG\n"})
    shop.builder("run T-1 -- sh test.sh", status=1)
    assert shop("run T-1 -- sh test.sh")["elsewhere"]
    fix = shop.check("no_failing_evidence")["command"]
    assert shop.paste(fix).status == 1

    tree.commit({"src/new.py": "mended\n"})
    assert shop.paste(fix).status == 0
    assert "no_failing_evidence" not in shop.doubts()


@pytest.mark.slow
def test_a_holder_drops_the_domain_that_rejected_it(shop):
    shop.approved("--review-domains", "reviewer,security")
    shop("record review T-1 --verdict reject", role="security")

    shop.builder("update T-1 --review-domains reviewer --reason Slow", status=1)

    assert not shop.verdict()["ready"]
    assert "security rejected it" in shop.check("reviews")["detail"]
    assert shop("set-status T-1 done", status=1)["code"] == "gates_unmet"


def test_a_domain_that_the_coordinator_drops_still_shows_its_objection(shop):
    shop.approved("--review-domains", "reviewer,security")
    shop("record review T-1 --verdict reject", role="security")
    shop("update T-1 --review-domains reviewer --reason 'Not its area'")
    assert shop.doubts() == {"reviews": "fail"}  # until the coordinator has decided
    assert shop.paste(shop("coordinator plan --kind escalated")["items"][0]["command"]).status == 0
    assert (shop.verdict()["ready"], shop.doubts()) == (True, {"reviews": "warn"})


@pytest.mark.slow
def test_a_holder_empties_its_boundary_and_rewrites_its_acceptance(shop):
    shop.approved("--must-not-touch", "db/", "--acceptance", "Pays", files={"db/schema.sql": "2\n"})

    result = shop.builder("update T-1 --must-not-touch '' --acceptance imports", status=1)

    said = result["message"]
    assert "acceptance by replacing `Pays` with `imports`" in said
    assert "must_not_touch by removing `db/`" in said
    assert shop.doubts() == {"scope": "fail"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "attempt",
    [
        "update T-1 --target-paths db/",
        "update T-1 --must-not-touch vendor/",
        "record handoff T-1 --to builder --payload x --lift-boundary --as dev",
    ],
)
def test_a_holder_cannot_lift_what_a_packet_forbids(shop, configure, attempt):
    configure('[review_domain_aliases]\ndev = "builder"')
    shop.approved(files={"db/schema.sql": "two\n"})
    shop("packet context T-1 --must-not-touch db/ --record")
    shop.say(attempt, at=shop.tree, role="builder")
    assert shop.doubts() == {"scope": "fail"}


@pytest.mark.slow
def test_a_boundary_lifted_from_the_holders_worktree_under_another_name(shop):
    shop.approved(files={"db/schema.sql": "two\n"})
    shop("packet context T-1 --must-not-touch db/ --record")
    lift = "record handoff T-1 --to builder --payload x --lift-boundary"
    shop.builder(lift, role="coordinator", status=1)
    assert shop.doubts() == {"scope": "fail"}


def test_a_builder_releases_its_task_and_approves_it(shop):
    shop.submitted()
    shop.builder("release T-1")
    shop.builder("record review T-1 --verdict approve --domain reviewer", status=1)
    shop.merge()
    said = close(shop, at=shop.tree, role="builder")
    assert "reviewer has not approved" in said


@pytest.mark.slow
def test_changes_asked_for_from_the_page_of_a_task_that_was_only_moved_to_review(shop, read):
    shop.start().commit({"src/new.py": "new\n"})
    shop.builder("check")
    shop.builder("set-status T-1 review")
    ask = re.search("Ask for changes (fairway .*?) Commit", read("/tasks/T-1/"))[1]

    shop.paste(ask.replace("<why>", "No test"), role="reviewer")

    assert shop.doubts()["reviews"] == "fail"
    for page in ("/tasks/T-1/", "/tasks/T-1/gates/"):
        assert "reviewer wants changes" in read(page)
        assert "every gate is met" not in read(page)


@pytest.mark.slow
def test_a_squashed_branch_whose_lines_main_has_changed_since(shop):
    shop.approved(files={"src/app.py": APP.replace("line 2\n", "ours\n")})
    squashed = shop.squash()
    shop.main.commit({"src/app.py": APP.replace("line 2\n", "later\n")})

    assert (shop.doubts(), shop("conflicts")["items"]) == ({}, [])
    assert squashed[:12] in shop.check("landed")["detail"]


@pytest.mark.slow
@pytest.mark.parametrize("synced", [True, False])
def test_a_merged_branch_that_broke_its_boundary(shop, read, synced):
    shop.approved("--must-not-touch", "db/", files={"db/schema.sql": "two\n"})
    shop.merge()
    if synced:
        assert shop.synced() == [("T-1", "landed")]
        shop.main.git("worktree", "remove", shop.tree.path)
        shop.main.git("branch", "-d", "work")

    assert "Modified db/schema.sql +1 −1 Must not touch" in read("/tasks/T-1/changes/")
    assert "it changed what it must not touch: db/schema.sql" in read("/tasks/T-1/gates/")
    assert shop("scope check T-1", status=1)["violations"] == ["db/schema.sql"]


@pytest.mark.slow
def test_a_branch_renamed_after_the_claim(shop):
    shop.start().git("branch", "-m", "better-name")
    shop.tree.commit({"src/new.py": "new\n"})
    assert shop("scope check T-1")["branch"] == "better-name"
    assert shop("conflicts")["unchecked"] == []
    shop.submit({"src/new.py": "newer\n"})
    shop.approve()
    assert (shop.doubts(), shop.task()["branch"]) == ({}, "better-name")
    assert [lane["branch"] for lane in shop("lane list")["items"]] == ["better-name"]


@pytest.mark.slow
def test_an_upstream_that_is_ahead_and_conflicts(shop, tmp_path):
    shop.approved(files={"src/app.py": "ours\n"})
    shop.main.git("clone", tmp_path / "origin.git", tmp_path / "other")
    (other := Repo(tmp_path / "other")).commit({"src/app.py": "theirs\n"})
    other.git("push")
    shop.main.git("fetch")

    assert shop.check("clean_merge")["detail"] == "it conflicts with origin/main: src/app.py"
    assert shop("conflicts")["items"][0]["files"] == ["src/app.py"]
    shop.main.commit({"README.md": ""})
    assert "main and origin/main have diverged" in shop.check("clean_merge")["detail"]
    assert shop.doubts() == {"clean_merge": "fail"}


@pytest.mark.slow
@pytest.mark.parametrize("entry", ["vendor/", "vendor/**", "vendor/lib/core.py"])
def test_a_forbidden_submodule_is_bumped_or_edited(shop, tmp_path, entry):
    (library := Repo.create(tmp_path / "library")).commit({"lib/core.py": "one\n"})
    from_a_folder = ("-c", "protocol.file.allow=always", "submodule")
    shop.main.git(*from_a_folder, "add", library.path, "vendor")
    shop.main.commit()
    tree = shop.start("--must-not-touch", entry)
    tree.git(*from_a_folder, "update", "--init")
    tree.git("config", "submodule.vendor.ignore", "all")
    tree.git("config", "diff.ignoreSubmodules", "all")

    (inner := Repo(tree.path / "vendor")).write({"lib/core.py": "two\n"})
    assert shop("scope check T-1", status=1)["violations"] == ["vendor"]
    assert shop.builder("check", status=1)["code"] == "dirty_tree"
    tree.git("update-index", "--cacheinfo", f"160000,{inner.commit()},vendor")
    tree.git("commit", "--allow-empty", "-m", "Bump")
    assert shop("scope check T-1", status=1)["violations"] == ["vendor"]


def test_a_branch_whose_name_could_be_a_hash(shop):
    shop.main.git("branch", "added")
    head = shop.main.git("rev-parse", "HEAD")
    assert shop("add --title x --commit added")["commit"] == head
    assert shop("add --title x --commit decade")["commit"] == "decade"


@pytest.mark.slow
def test_a_config_with_no_review_state_and_keys_of_another_program(shop, configure):
    configure('[states]\nallowed = ["todo", "in_progress", "blocked", "done"]\n[worktrees]\nx = 1')
    assert ["not used" in shop.say("list").err for _ in range(2)] == [True, False]
    shop.submitted()
    assert shop.task()["status"] == "in_progress"
    assert [item["kind"] for item in shop("coordinator plan")["items"]] == ["review_wait"]
    shop.approve()
    assert shop.doubts() == {}


@pytest.mark.slow
def test_every_surface_has_the_same_verdict(shop, read):
    shop.approved()
    shop.tree.commit({"src/more.py": "more\n"})
    verdict, page = shop.verdict(), read("/tasks/T-1/gates/")

    assert shop("packet context T-1")["task_state"]["verdict"] == {
        key: value for key, value in verdict.items() if key != "schema"
    }
    with agent() as client:
        assert client("fairway_task", id="T-1", verdict=True) == verdict
    assert verdict["headline"].capitalize() in page
    assert [check for check in verdict["checks"] if check["detail"] not in page] == []
    said = close(shop)
    assert [
        c for c in verdict["checks"] if c["outcome"] == "fail" and c["detail"] not in said
    ] == []


@pytest.mark.slow
def test_a_blocked_task_is_named_as_blocked(shop):
    shop.approved()
    shop("set-status T-1 blocked --reason 'No key'")
    assert (shop.verdict()["headline"], shop.doubts()) == (
        "blocked: No key",
        {"status": "fail"},
    )
    shop.paste(shop.check("status")["command"])
    assert shop.doubts() == {}


def test_a_task_is_not_finished_by_a_child_that_was_cancelled(shop):
    shop.start()
    shop.builder("add T-2 --title Part --parent T-1")
    shop.builder("set-status T-2 cancelled")
    shop.builder("set-status T-1 done", status=1)
    assert shop.doubts()["reviews"] == "fail"
