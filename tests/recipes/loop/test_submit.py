import pytest

from tests.support.templates import templated


@templated
def start(shop, agent):
    shop("add --title x --must-not-touch db/")
    agent("next")


@pytest.fixture
def builder(shop, agent):
    start(shop, agent)
    return agent


def problems(agent, *more):
    result = agent("submit", *more, status=1)
    assert agent.shop.task()["status"] != "review" or result["problems"][0]["name"] == "reviews"
    return [one["name"] for one in result["problems"]]


@pytest.mark.slow
def test_everything_that_is_wrong_is_listed_at_once(shop, builder):
    builder.tree.commit({"db/schema.sql": "two\n", "src/app.py": "BUG\n"})
    shop.main.commit({"src/app.py": "ours\n"})
    assert problems(builder) == ["scope", "clean_merge", "checks"]
    assert "| src/app.py:1:BUG" in shop.say("submit T-1").out
    builder.tree.write({"notes.txt": "x"})
    assert problems(builder) == ["committed", "scope", "clean_merge"]


def test_a_cause_that_fails_several_checks_is_printed_once(shop, builder):
    builder.tree.commit({"src/a.py": "a\n"})
    builder("submit")
    builder.tree.git("switch", "-c", "other")
    builder.tree.commit({"src/a.py": "b\n"})
    assert shop.say("submit T-1").out.count("may have moved") == 1


def test_nothing_is_submitted_as_a_change_unless_that_is_meant(shop, builder):
    assert problems(builder) == ["changes"]
    assert builder("submit --no-change --summary 'It needs no fix.'")["ok"]
    assert shop.runs == 0


@pytest.mark.slow
def test_no_change_waives_nothing_for_a_change(builder):
    builder.tree.commit({"src/a.py": "BUG\n"})
    assert problems(builder, "--no-change") == ["checks"]


def test_a_command_that_was_seen_to_fail_must_pass_first(shop, builder):
    builder.tree.commit({"src/a.py": "a\n"})
    builder("run T-1 -- false", status=1)
    assert problems(builder) == ["no_failing_evidence"]


def test_a_commit_that_comes_while_the_checks_run_is_not_submitted(shop, builder):
    builder.tree.commit({"src/a.py": "a\n"})
    shop("update T-1 --check 'git commit -q --allow-empty -m Late'")
    assert problems(builder) == ["checks"]


@pytest.mark.slow
def test_the_summary_is_the_handoff_and_only_lapsed_domains_are_asked_again(shop, builder):
    shop("update T-1 --review-domains reviewer,security")
    assert builder.hand_in({"src/a.py": "a\n"}, "Counts tries.")["requested"] == [
        "reviewer",
        "security",
    ]
    assert shop("inbox", role="security")["items"][0]["text"].endswith("\n\nCounts tries.")
    shop("review T-1 --approve", role="reviewer")
    shop("review T-1 --changes -m 'Is it safe?'", role="security")
    assert problems(builder) == ["reviews"]
    assert builder("submit --summary 'It is: nothing is logged.'")["requested"] == ["security"]
    assert shop.runs == 1


def test_only_started_work_can_be_submitted(shop):
    shop("add --title x")
    assert shop("submit T-1", status=1)["code"] == "not_started"
    assert shop("submit", status=1)["code"] == "task_required"


@pytest.mark.slow
def test_work_on_main_itself_is_checked_too(shop):
    shop("add --title x")
    shop("next --here", role="builder")
    shop.main.commit({"src/a.py": "BUG\n"})
    assert [one["name"] for one in shop("submit", role="builder", status=1)["problems"]] == [
        "checks"
    ]
    shop.main.commit({"src/a.py": "fine\n"})
    assert shop("submit", role="builder")["ok"]
    assert "+fine" in shop("review T-1", role="reviewer")["text"]


@pytest.mark.slow
def test_work_that_went_round_submit_comes_back_to_its_builder(shop, agent):
    shop("add --title Work")
    agent.next()
    agent.tree.commit({"src/new.py": "BUG\n"})
    agent("submit", status=1)
    agent("route review T-1")

    said = shop("review T-1 --approve", role="reviewer")["text"]
    assert "It cannot be merged yet: at " in said
    step = agent("next")
    assert (step["kind"], "tests failed" in step["text"]) == ("revise", True)


@pytest.mark.slow
def test_a_commit_after_the_approval_comes_back_unless_it_is_a_clean_rebase(shop, agent):
    shop("add --title Work")
    agent.next()
    agent.hand_in({"src/new.py": "new\n"})
    shop.approve()
    agent.tree.git("commit", "--amend", "-m", "Other words")
    assert agent.next() == ("idle", None)

    agent.tree.commit({"src/new.py": "newer\n"})
    assert "which nobody was asked to review" in agent("next")["text"]
    agent("submit")
    assert agent.next() == ("idle", None)


def test_committed_conflict_markers_are_refused(shop, agent):
    shop("add --title Work")
    agent.next()
    agent.tree.commit(
        {"a.md": "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> main\n", "b.rst": "Heading\n=======\n"}
    )
    [problem] = agent("submit", status=1)["problems"]
    assert problem["detail"].startswith("conflict markers are left in a.md.")


def test_work_that_is_on_no_known_branch_is_not_submitted_unchecked(shop):
    shop("add --title x")
    shop("set-status T-1 in_progress")
    shop.main.worktree("work").commit({"src/a.py": "a\n"})
    [problem] = shop("submit T-1", status=1)["problems"]
    assert (problem["name"], shop.task()["status"]) == ("changes", "in_progress")
    shop.paste(problem["command"].replace("<its branch>", "work"))
    assert (shop("submit T-1")["ok"], shop.runs) == (True, 1)
