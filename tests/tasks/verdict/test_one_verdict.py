"""Whatever keeps a task from being merged, the plan, the queue and the pages say the same."""

import subprocess

import pytest
from django.test import Client

from tests.support.agreement import assert_all_views_agree
from tests.support.paste import acting, paste
from tests.tasks.actions.test_queue import approved


def plan(shop):
    return [(row["kind"], row["owner"]) for row in shop("coordinator plan")["items"]]


def fails_its_check(shop):
    shop.start().commit({"src/new.py": "BUG\n"})
    shop.builder("check", status=1)
    shop.builder("route review T-1")
    shop.approve()


def gets_another_commit(shop):
    shop.approved()
    shop.tree.commit({"src/more.py": "more\n"})


def gets_a_stricter_boundary(shop):
    shop.approved()
    shop("update T-1 --must-not-touch src/")


def gets_a_failure(shop):
    shop.approved()
    shop.builder("run T-1 -- false", status=1)


def has_conflict_markers(shop):
    shop.approved(files={"src/new.py": "<<<<<<< HEAD\n"})


def gets_a_dependency(shop):
    shop.approved()
    shop("add T-2 --title First")
    shop("update T-1 --dependencies T-2")


def loses_its_branch(shop):
    shop.approved()
    shop.main.git("worktree", "remove", shop.tree.path)
    shop.main.git("branch", "-D", "work")


def gets_another_route(shop):
    shop.approved()
    config = shop.main.path / ".fairway/config.toml"
    route = '[[review_routes]]\nmatch = "src/**"\nreviewer = "security"\n'
    shop.main.commit({config: config.read_text() + route})


def is_left_out_and_main_moves(shop):
    shop.approved()
    shop.main.commit({"test.sh": "! ls src/new.py\n"})
    shop("queue test", status=1)
    shop.main.commit({"other.txt": "other\n"})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("story", "gate", "row"),
    [
        (fails_its_check, "checks", ("unmet_gates", "builder")),
        (gets_another_commit, "reviews", ("unmet_gates", "builder")),
        (gets_a_stricter_boundary, "scope", ("unmet_gates", "builder")),
        (gets_a_failure, "no_failing_evidence", ("unmet_gates", "builder")),
        (has_conflict_markers, "committed", ("unmet_gates", "builder")),
        (gets_a_dependency, "dependencies", ("unmet_gates", "coordinator")),
        (loses_its_branch, "branch", ("unmet_gates", "builder")),
        (gets_another_route, "reviews", ("review_wait", "security")),
        (is_left_out_and_main_moves, "queue", ("queue_failed", "builder")),
    ],
)
def test_every_view_says_why_it_cannot_be_merged(shop, read, story, gate, row):
    story(shop)
    shop("sync")
    assert gate in assert_all_views_agree(shop, read)
    shop("inbox")  # Being told does not settle it.
    assert gate in assert_all_views_agree(shop, read)
    assert row in plan(shop)


@pytest.mark.slow
@pytest.mark.parametrize("story", [fails_its_check, gets_a_stricter_boundary, gets_a_failure])
def test_a_command_records_the_verdict_with_no_sync_and_the_builder_revises(shop, read, story):
    story(shop)
    [gate] = assert_all_views_agree(shop, read)
    step = shop.builder("next")
    assert (step["kind"], f"{gate}: " in step["text"].replace("\\", "")) == ("revise", True)


def test_the_page_says_that_an_approval_has_lapsed_before_any_sync(shop, read):
    gets_another_commit(shop)
    page = read("/tasks/T-1/gates/")
    assert "reviewer Approval lapsed" in page
    assert "fairway land" not in page
    assert "fairway land" not in read("/tasks/T-1/").partition("Review signature")[2]


@pytest.mark.slow
def test_a_task_that_the_queue_left_out_stays_out_when_it_is_submitted_again(shop, read):
    is_left_out_and_main_moves(shop)
    assert "it is still left out" in shop.say("submit", shop.tree, "builder").out
    assert shop.builder("next")["kind"] == "revise"
    assert assert_all_views_agree(shop, read) == {"queue"}
    assert [(row["state"], row["outdated"]) for row in shop("queue")["items"]] == [("failed", True)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "review T-1 --reject -m No --as reviewer",
        "set-status T-1 cancelled",
        "set-status T-1 blocked --reason Legal",
        "release T-1",
        "update T-1 --acceptance Faster",
        "update T-1 --must-not-touch src/",
        "update T-1 --check false",
        "record evidence T-1 --command-text e2e --result fail",
    ],
)
def test_what_passed_is_withdrawn_once_a_task_in_it_may_not_be_merged(shop, command):
    shop.approved()
    approved(shop, "T-2", {"src/b.py": "b\n"})
    shop("queue test")
    shop(command)
    assert shop.main.git("for-each-ref", "refs/fairway/queue") == ""
    assert [task["task_id"] for task in shop("land")["landed"]] == ["T-2"]
    assert not (shop.main.path / "src/new.py").exists()


def test_a_rejected_change_does_not_land_through_a_later_run_that_tests_nothing(shop):
    shop.approved()
    shop("queue test")
    shop("review T-1 --reject -m No", role="reviewer")
    paste("fairway queue test && git merge --ff-only refs/fairway/queue")
    assert not (shop.main.path / "src/new.py").exists()


@pytest.mark.slow
def test_the_gates_beside_a_diff_and_in_a_brief_are_of_the_commit_shown(shop, read):
    shop.start("--target-paths", "src/")
    shown = shop.submit({"elsewhere.txt": "x\n", "src/new.py": "new\n"})
    shop.tree.git("rm", "elsewhere.txt")
    shop.tree.commit()

    assert f"/gates/?only=checks&amp;commit={shown}" in Client().get("/tasks/T-1/diff/").text
    assert "outside its paths" in read(f"/tasks/T-1/gates/?only=checks&commit={shown}")
    assert "outside its paths" in shop("review T-1", role="reviewer")["text"]
    assert "outside its paths" not in read("/tasks/T-1/gates/?only=checks")


@pytest.mark.slow
def test_a_check_that_passes_only_with_another_command_shows_both(shop):
    fails_its_check(shop)
    config = shop.main.path / ".fairway/config.toml"
    config.write_text(config.read_text().replace("sh test.sh", "sh test.sh || true"))
    shop.builder("check", status=1)
    assert shop.doubts() == {"checks": "fail", "rules": "warn"}

    assert subprocess.run(shop.check("rules")["command"], shell=True).returncode == 0
    shop.builder("check")
    assert shop.doubts() == {"checks": "warn"}
    assert "`sh test.sh` (evidence" in (detail := shop.check("checks")["detail"])
    assert detail.endswith("changed to `sh test.sh || true`")


@pytest.mark.slow
def test_with_no_review_a_submitted_task_is_queued_and_closed(shop, configure, read):
    configure('[gates]\nreview = "none"')
    shop.start().commit({"src/new.py": "new\n"})
    assert shop.builder("submit")["requested"] == []
    assert (assert_all_views_agree(shop, read), shop.doubts()) == (set(), {"reviews": "off"})
    [row] = shop("coordinator plan")["items"]
    assert paste(acting(row)[0]) == 0
    assert shop.task()["status"] == "done"


@pytest.mark.slow
def test_with_no_review_an_objection_still_holds_the_task(shop, configure, read):
    configure('[gates]\nreview = "none"')
    shop.start().commit({"src/new.py": "new\n"})
    shop.builder("submit")
    shop("review T-1 --changes -m No", role="reviewer")
    assert assert_all_views_agree(shop, read) == {"reviews"}
    assert shop.builder("next")["kind"] == "revise"


@pytest.mark.slow
def test_a_tick_tells_the_holder_of_a_gate_that_it_must_mend(shop, configure):
    configure(
        '[[provider_targets]]\ndomain = "builder"\nprovider = "codex"\n'
        'type = "thread"\ntarget = "thread-1"'
    )
    gets_another_commit(shop)
    shop("sync")
    rows = shop("coordinator tick --send")["items"]
    [message] = [row for row in rows if row["kind"] == "unmet_gates"]
    assert "T-1 cannot be merged as it is" in message["prompt"]


@pytest.mark.parametrize(
    ("name", "text", "warns"),
    [
        ("test.sh", "true\n", True),
        ("tests/conftest.py", "", True),
        ("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '-k good'\n", True),
        ("web/package.json", '{"scripts": {"test": "true"}}\n', True),
        ("pyproject.toml", "[project]\ndependencies = ['rich']\n", False),
        ("Makefile", "docs:\n", False),
    ],
)
def test_a_change_to_how_its_own_checks_run_warns(shop, name, text, warns):
    shop.approved(files={name: text})
    assert shop.doubts() == ({"check_settings": "warn"} if warns else {})
