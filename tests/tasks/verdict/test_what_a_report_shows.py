"""A check's own report decides with its exit status. The reports have the real runners' shapes."""

import pytest

from tasks.actions.check_runs import Run
from tasks.actions.comparison import tests_kept as judge_kept
from tasks.actions.junit import read_report
from tasks.models.facts import Result
from tasks.records.checks import runs_of
from tasks.records.facts import evidence_of
from tasks.workspace.current import current_config


def case(name, inside="", time="0.01"):
    return f'<testcase name="{name}" time="{time}">{inside}</testcase>'


def suite(*cases, **totals):
    attributes = "".join(f' {key}="{value}"' for key, value in totals.items())
    return f"<testsuite{attributes}>{''.join(cases)}</testsuite>"


OLD = case("old")
FAILURE, SKIP, TODO = "<failure/>", "<skipped/>", '<skipped type="todo"/>'


@pytest.fixture
def read(workspace, tmp_path):
    def read(*texts):
        for number, text in enumerate(texts):
            (tmp_path / f"{number}.xml").write_text(text)
        return read_report(tmp_path, "*.xml", {})

    return read


@pytest.fixture
def kept(read):
    def kept(base, own):
        runs = (Run(Result.PASS, 0, "", "", 0, read(text)) for text in (base, own))
        return "{}: {}".format(*judge_kept(*runs, ()))

    return kept


@pytest.fixture
def shop(shop):
    """Its check exits 0, and reports whatever is in `given.xml`."""
    config = shop.main.path / ".fairway/config.toml"
    check = '"sh test.sh | tail"\njunit = "junit.xml"'
    config.write_text(config.read_text().replace('"sh test.sh"', check))
    shop.main.commit({"test.sh": "cp given.xml junit.xml; exit 1", "given.xml": suite(OLD)})
    return shop


@pytest.mark.parametrize(
    "text",
    [
        suite(OLD, case("new", FAILURE)),
        suite(OLD, case("new", "<error/>")),
        suite(OLD, case("new", SKIP + "<error/>")),
        suite(OLD, case("new", FAILURE + "<rerunFailure/>")),
        suite(OLD, errors=1),
        suite(OLD, "<error>The fixture broke</error>"),
        f'<testsuites failures="2">{suite(OLD)}</testsuites>',
        f"<testsuites>{suite(OLD)}<!-- fail 1 --></testsuites>",
        f"<testsuite>{case('new', FAILURE)}<testcase",
        suite(tests=0),
        "<testsuites/>",
    ],
)
def test_a_report_with_a_failure_or_with_no_test_fails(read, text):
    assert read(text).fails


@pytest.mark.parametrize(
    "text",
    [
        suite(OLD, errors=0, failures="", tests="many"),
        suite(case("new", SKIP)),
        f"<testsuites>{suite(case('new', TODO + FAILURE), failures=1)}</testsuites>",
        f"<testsuites>{case('old', '<!-- fail 1 -->')}<!-- fail 0 --></testsuites>",
    ],
)
def test_a_skip_or_an_expected_failure_does_not(read, text):
    assert (read(text).fails, read(text).problem) == (False, "")


def test_a_broken_file_hides_no_failure_in_another(read):
    report = read("<html/>", f"<testsuites errors='1'>{suite(OLD, errors=1)}</testsuites>")
    assert report.summary == (
        "Its report *.xml is not JUnit XML: it begins with <html>. "
        "Tests so far: 1 failed (a failure outside the tests of 1.xml)."
    )


def test_a_failing_report_stops_check_and_submit_whatever_the_exit_status(shop):
    shop.start().commit({"given.xml": suite(OLD, case("new", FAILURE))})
    [run] = shop.builder("check", status=1)["checks"]
    assert run["notes"] == "Exit status 0. Tests: 1 passed, 1 failed (new), 0 skipped."
    assert not shop.builder("submit", status=1)["ok"]
    assert shop.doubts()["checks"] == "fail"


@pytest.mark.slow
def test_the_queue_leaves_out_a_task_whose_report_fails_only_on_todays_main(shop):
    shop.approved()
    script = "test -e src/new.py && cp bad.xml junit.xml || cp given.xml junit.xml"
    shop.main.commit({"test.sh": script, "bad.xml": suite(case("old", FAILURE))})
    shop.say("queue test")
    [item] = shop("queue")["items"]
    assert (item["state"], "1 failed (old)" in item["reason"]) == ("failed", True)


def test_jest_junit_is_told_to_report_a_file_that_cannot_be_loaded(shop):
    script = 'test "$JEST_JUNIT_REPORT_TEST_SUITE_ERRORS" = true && cp given.xml junit.xml'
    shop.start().commit({"test.sh": script})
    assert "1 passed" in shop.builder("check")["checks"][0]["notes"]


@pytest.mark.parametrize("mark", [SKIP, '<skipped type="pytest.xfail"/>', TODO, TODO + FAILURE])
def test_a_test_that_does_not_count_is_named_whether_it_is_old_or_new(kept, mark):
    assert kept(suite(OLD), suite(case("old", mark), case("new", mark))) == (
        "warn: 1 test passed on the base, but not now: old (skipped); it skips 1 test: new (new)"
    )


def test_a_skip_is_named_if_it_hides_a_failure_and_not_if_it_was_there_before(kept):
    own = suite(OLD, case("hard", SKIP))
    assert kept(own, own) == "pass: every test that passed on the base still does (1)"
    assert kept(suite(OLD, case("hard", FAILURE)), own) == (
        "warn: it skips 1 test: hard (failed on the base)"
    )
    assert kept(suite(case("a", SKIP)), suite(case("a", SKIP))) == "warn: every test is skipped"


def test_a_todo_that_jest_junit_writes_as_a_pass_is_found_by_the_totals(kept):
    def jest(instant, todos):
        cases = (case(name, time="0" if name in instant else "0.002") for name in "abc")
        return suite(*cases, tests=3 - todos)

    said = "warn: it has 1 new todo, which the report shows as passed: "
    assert kept(jest("", 0), jest("b", 1)) == f"{said}b"
    assert kept(jest("a", 0), jest("ab", 1)) == f"{said}among a, b"
    assert kept(jest("a", 1), jest("b", 1)) == f"{said}b"
    assert kept(jest("a", 1), jest("ab", 1)).startswith("pass: ")


@pytest.mark.parametrize(
    "text",
    [
        *(suite(case("old", f"<{tag}/>")) for tag in ("flakyFailure", "flakyError", "rerunError")),
        suite(OLD, OLD, name="pytest", tests=1),
    ],
)
def test_a_pass_on_a_retry_is_told_from_a_clean_one(read, text):
    assert read(text).summary == "Tests: 1 passed (old only on a retry), 0 failed, 0 skipped."


def test_a_retry_makes_the_tree_flaky_and_a_clean_run_does_not_clear_it(shop, monkeypatch):
    script = 'cp "${REPORT:-retry.xml}" junit.xml'
    shop.start().commit({"test.sh": script, "retry.xml": suite(case("old", "<flakyFailure/>"))})
    assert shop.builder("check")["checks"][0]["flaky"]
    monkeypatch.setenv("REPORT", "given.xml")
    tree = shop.builder("check --again")["tree"]

    runs = runs_of(current_config().checks[0], tree, evidence_of(["T-1"]))
    assert (runs.passed, runs.flakiness) == (True, "passed old only on a retry")
    assert shop.doubts()["checks"] == "warn"


@pytest.mark.parametrize(
    ("failed", "detail"),
    [
        ("new", "1 test failed on this task, and then went missing: new"),
        ("tests.test_other", "every test that passed on the base still does (1)"),
    ],
)
def test_a_new_test_that_failed_and_then_went_missing_is_named(shop, failed, detail):
    shop.start().commit({"given.xml": suite(OLD, case(failed, FAILURE))})
    shop.builder("submit", status=1)
    shop.tree.commit({"given.xml": suite(OLD, case("tests.test_other::test_it"))})
    shop.builder("submit")
    assert shop.check("tests_kept")["detail"] == detail
