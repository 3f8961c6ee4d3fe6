"""Whether a change kept its tests, and whether they fail without it. With real pytest and node."""

import json
import shutil
import sys

import pytest

from tasks.actions.junit import LARGEST, read_report
from tests.fairway_site.conftest import read
from tests.support.proof import shop

__all__ = ["read", "shop"]

PYTHON = {
    "run": f"{sys.executable} -B -m pytest -p no:cacheprovider --disable-plugin-autoload"
    " --junitxml=junit.xml",
    "code": "price.py",
    "tests": "tests/test_price.py",
    "bug": "def half(cents):\n    return cents // 2\n",
    "fix": "def half(cents):\n    return (cents + 1) // 2\n",
    "start": "import pytest\nfrom price import half\n",
    "test": "def test_{0}():\n    assert half({1}) == {2}, 'OUTPUT'\n",
    "skipped": "@pytest.mark.skip\ndef test_{0}(): ...\n",
}
NODE = {
    "run": "node --test --test-reporter=junit --test-reporter-destination=junit.xml tests/*.js",
    "code": "price.js",
    "tests": "tests/price.test.js",
    "bug": "exports.half = (cents) => Math.floor(cents / 2);\n",
    "fix": "exports.half = (cents) => Math.ceil(cents / 2);\n",
    "start": "const {test} = require('node:test'), {equal} = require('node:assert');\n"
    "const {half} = require('../price');\n",
    "test": "test('test_{0}', () => equal(half({1}), {2}, 'OUTPUT'));\n",
    "skipped": "test.skip('test_{0}', () => 1);\n",
}


class Project:
    def __init__(self, shop, kind):
        self.shop, self.kind = shop, kind
        config, run = shop.main.path / ".fairway/config.toml", f"echo run >> $RUNS; {kind['run']}"
        check = f"{json.dumps(run)}\njunit = 'junit.xml'\ntests = ['tests/**']"
        config.write_text(config.read_text().replace('"sh test.sh"', check))
        self.old = [self.test("even", 4, 2), self.test("zero", 0, 0)]
        shop.main.commit(self.files("bug", self.old))

    def test(self, *parts):
        return self.kind["test"].format(*parts)

    def files(self, code, tests):
        kind = self.kind
        return {kind["code"]: kind[code], kind["tests"]: "".join([kind["start"], *tests])}

    def submit(self, files, *options, task="T-1"):
        """The outcome and detail of each of the two checks."""
        self.shop.start(*options, task=task, branch=task.lower()).commit(files)
        assert self.shop.builder("submit")["ok"]
        found = self.shop.verdict(task)["checks"]
        both = {one["name"]: one for one in found if one["name"] in ("tests_kept", "fails_before")}
        assert all(one["ok"] for one in both.values())
        return {name: f"{one['outcome']}: {one['detail']}" for name, one in both.items()}


@pytest.fixture(params=[PYTHON, NODE], ids=["pytest", "node"])
def project(request, shop):
    if request.param is NODE and not shutil.which("node"):
        pytest.skip("node is not installed")
    return Project(shop, request.param)


@pytest.mark.slow
def test_a_real_test_goes_from_red_to_green_and_an_idle_one_is_flagged(project, shop, read):
    real = project.submit(project.files("fix", [*project.old, project.test("odd", 5, 3)]))
    assert real["tests_kept"] == "pass: every test that passed on the base still does (2)"
    assert real["fails_before"].startswith("pass: 1 test went from red to green: ")
    assert real["fails_before"].endswith("test_odd")
    assert shop.runs == 4

    files = project.files("fix", [*project.old, project.test("six", 6, 3)])
    said = "its tests pass without the rest of the change, so they would not have caught it"
    assert project.submit(files, task="T-2")["fails_before"] == f"warn: {said}"
    assert shop.runs == 7  # The base has been run already.
    assert said in shop("review T-2", role="reviewer")["text"]
    assert said in read("/tasks/T-2/gates/")
    shop.builder("check")
    assert shop.runs == 7


@pytest.mark.slow
def test_a_test_that_is_skipped_or_gone_is_named(project, shop, read):
    kept = project.submit(project.files("fix", [project.kind["skipped"].format("even")]))
    assert kept["tests_kept"].startswith("warn: 2 tests passed on the base, but not now: ")
    assert "test_even (skipped)" in kept["tests_kept"]
    assert "test_zero (missing)" in kept["tests_kept"]

    shop.approve()
    [item] = shop("queue")["items"]
    assert item["state"] == "untested"
    assert kept["tests_kept"].removeprefix("warn: ") in item["warnings"]
    assert "test_zero (missing)" in read("/queue/states/")


@pytest.mark.slow
def test_a_gutted_test_cannot_hide_behind_a_real_one_and_a_moved_one_is_kept(shop):
    project = Project(shop, PYTHON)
    (even, zero), odd = project.old, project.test("odd", 5, 3)
    gutted = project.submit(project.files("fix", ["def test_even(): ...\n", zero, odd]))
    said = "warn: it changes or removes an assertion in tests/test_price.py"
    assert (gutted["tests_kept"], gutted["fails_before"][:4]) == (said, "pass")

    files = project.files("fix", [zero, odd]) | {"tests/test_more.py": PYTHON["start"] + even}
    files[PYTHON["tests"]] += "def test_even(): ...\n"
    assert project.submit(files, task="T-2")["tests_kept"].startswith("pass")


ASSERTS = "assert half(4) == 2, 'OUTPUT'"


@pytest.mark.slow
@pytest.mark.parametrize(
    "body",
    [
        f"    return\n    {ASSERTS}\n",
        f"    if False:\n        {ASSERTS}\n",
        f"    try:\n        {ASSERTS}\n    except AssertionError: ...\n",
        f'    """\n    {ASSERTS}\n    """\n',
        f"    {ASSERTS}\ndef test_even(): ...\n",
    ],
    ids=["return", "if", "try", "string", "defined again"],
)
def test_a_test_that_is_switched_off_with_its_lines_in_place_is_named(shop, body):
    project = Project(shop, PYTHON)
    files = project.files("fix", [f"def test_even():\n{body}", project.old[1]])
    files["price.py"] = "def half(cents):\n    return cents\n"
    assert project.submit(files)["tests_kept"] == (
        "warn: 1 test would not pass without its edits to the tests: tests.test_price::test_even"
    )


@pytest.mark.slow
def test_a_new_file_of_tests_costs_no_run_of_the_old_ones(shop):
    project = Project(shop, PYTHON)
    new = {"tests/test_odd.py": PYTHON["start"] + project.test("odd", 5, 3)}
    assert project.submit(project.files("fix", project.old) | new)["tests_kept"][:4] == "pass"
    assert shop.runs == 3


@pytest.mark.slow
def test_a_task_whose_paths_name_a_file_of_tests_should_change_one(shop):
    project = Project(shop, PYTHON)
    files = project.files("fix", project.old)
    assert "fails_before" not in project.submit(files, "--target-paths", "price.py,tests/")
    found = project.submit(files, "--target-paths", "price.py,tests/test_new.py", task="T-2")
    said = "warn: its paths name tests/test_new.py, and it changes no test"
    assert found["fails_before"] == said


@pytest.mark.slow
def test_a_run_that_leaves_before_its_tests_is_one_reason_to_look(shop):
    project = Project(shop, PYTHON)
    project.submit(project.files("fix", ["import os\nos._exit(0)\n", *project.old]))
    shop.approve()
    [row] = shop("catch-up")["ready"]["risky"]["items"]
    assert [risk["text"] for risk in row["risks"]] == [
        "its report junit.xml was not written, so nothing shows that any test ran"
    ]


@pytest.mark.slow
def test_only_a_bug_must_change_a_test(project):
    files = project.files("fix", project.old)
    assert "fails_before" not in project.submit(files)
    found = project.submit(files, "--kind", "bug", task="T-2")
    assert found["fails_before"] == "warn: it fixes a bug, and changes no test"


def test_the_store_has_the_names_of_failing_tests_and_never_their_output(project, shop, tmp_path):
    shop.start().commit(project.files("bug", [*project.old, project.test("odd", 5, 3)]))
    [run] = shop.builder("check", status=1)["checks"]
    shop("db export", export := tmp_path / "all.jsonl")

    assert "2 passed, 1 failed (" in run["notes"]
    assert ("test_odd" in export.read_text(), "OUTPUT" in export.read_text()) == (True, False)


@pytest.mark.slow
def test_tests_that_cannot_be_loaded_without_the_change_count_as_red(shop):
    files = {"tax.py": "RATE = 2\n", "tests/test_tax.py": "import tax\ndef test_rate(): ...\n"}
    assert Project(shop, PYTHON).submit(files)["fails_before"] == (
        "pass: without the change, these cannot even be loaded: tests.test_tax"
    )
    shop("update T-1 --kind bug")
    assert "no test was seen to catch the bug" in shop.say("check T-1 --again").out


ENTITIES = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 12))
BOMB = f'<!DOCTYPE a [<!ENTITY e0 "aaaaaaaaaa">{ENTITIES}]><testsuite>&e11;</testsuite>'


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("<testsuite><testcase", "is not JUnit XML: unclosed"),
        ("<html/>", "is not JUnit XML: it begins with <html>"),
        ("", "is not JUnit XML: no element"),
        (BOMB, "is not JUnit XML: it declares entities"),
    ],
    ids=["cut", "other", "empty", "bomb"],
)
def test_a_file_that_is_no_report_is_named_with_its_cause(workspace, tmp_path, text, cause):
    (tmp_path / "junit.xml").write_text(text)
    assert read_report(tmp_path, "junit.xml", {}).problem.startswith(f"report junit.xml {cause}")


@pytest.mark.parametrize(
    ("run", "files", "cause"),
    [
        ("true", {}, "was not written"),
        ("true", {"junit.xml": "<testsuite/>"}, "was left by an earlier run"),
        (f"truncate -s {LARGEST + 1} junit.xml", {}, "is over the limit of 64 MiB"),
        ("cp given junit.xml", {"given": "<testsuite><testcase"}, "is not JUnit XML: unclosed"),
    ],
    ids=["missing", "stale", "huge", "cut"],
)
def test_a_report_that_cannot_be_read_is_unknown_with_its_cause(shop, run, files, cause):
    project = Project(shop, PYTHON | {"run": run})
    found = project.submit(files | {"tests/test_new.py": "", "new.py": ""})
    for name in ("tests_kept", "fails_before"):
        assert found[name].startswith(f"unknown: its report junit.xml {cause}")
