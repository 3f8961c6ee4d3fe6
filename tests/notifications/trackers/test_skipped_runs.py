"""What a run on GitHub proves. A skipped or cancelled one replaces no earlier result."""

import pytest

from tests.support.github import head_of, pull_of


@pytest.fixture
def pull(shop, github, configure):
    configure('[[checks]]\nname = "ci"\ngithub = "build"')
    shop.main.commit()
    shop.start().commit({"src/new.py": "one\n"})
    shop.builder("submit --summary Done")
    return pull_of(shop, github)


def state(shop):
    """The outcome of `checks`, and whether the plan sends the task back."""
    is_sent_back = bool(shop("coordinator plan --kind pull_request_failed")["items"])
    return shop.doubts().get("checks", "pass"), is_sent_back


@pytest.mark.slow
@pytest.mark.parametrize("last", ["SKIPPED", "CANCELLED"])
@pytest.mark.parametrize(
    ("first", "expected"), [("FAILURE", ("fail", True)), ("SUCCESS", ("pass", False))]
)
@pytest.mark.parametrize("way", ["one sync", "another workflow", "the first is no longer listed"])
def test_the_earlier_result_stands(shop, pull, first, last, expected, way):
    pull.check("build", first)
    if way == "the first is no longer listed":  # So both are stored, and the readers must choose.
        shop("sync")
        pull["statusCheckRollup"]["contexts"].clear()
    pull.check("build", last, workflow="Labels" if way == "another workflow" else "CI")
    shop("sync")
    assert state(shop) == expected


@pytest.mark.slow
def test_a_skip_does_not_end_the_wait_for_a_run_that_is_under_way(shop, pull):
    pull.check("build", None)
    pull.check("build", "SKIPPED")
    shop("sync")
    assert state(shop) == ("unknown", False)


@pytest.mark.slow
def test_another_workflows_pass_does_not_hide_a_failure_whose_retry_was_cancelled(shop, pull):
    pull.check("build", "SUCCESS", workflow="Nightly")
    pull.check("build", "FAILURE")
    shop("sync")
    pull["statusCheckRollup"]["contexts"].pop()
    pull.check("build", "CANCELLED")
    shop("sync")
    assert state(shop) == ("fail", True)


@pytest.mark.slow
def test_the_failure_of_a_check_that_is_not_required_stands_until_a_new_commit(shop, pull):
    pull.check("lint", "FAILURE")
    shop("sync")
    pull["statusCheckRollup"]["contexts"].clear()
    pull.check("lint", "SKIPPED")
    shop("sync")
    assert shop.doubts()["no_failing_evidence"] == "fail"

    shop.tree.commit({"src/new.py": "two\n"})
    pull.push(*head_of(shop))
    pull.check("lint", "SKIPPED")
    shop("sync")
    assert "no_failing_evidence" not in shop.doubts()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("event", "ran_on", "outcome"),
    [
        ("push", "", "pass"),
        ("pull_request", "merge", "pass"),
        ("pull_request_target", "base", "warn"),
    ],
)
def test_a_pass_says_which_files_its_workflow_tested(shop, pull, event, ran_on, outcome):
    pull.check("build", "SUCCESS", event=event)
    shop("sync")
    [evidence] = (row for row in shop("task-detail T-1")["evidence"] if row["source"])
    assert (evidence["ran_on"], state(shop)) == (ran_on, (outcome, False))
