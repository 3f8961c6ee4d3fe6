"""Reading the JUnit report of a run: which tests passed, failed and were skipped."""

import re
from collections import Counter
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, iterparse

from msgspec import Struct

from tasks import git
from tasks.core.git_process import GitError
from tasks.core.privacy import mask
from tasks.core.text import a_few, one_line
from tasks.workspace.current import HOME

LARGEST = 64 * 1024 * 1024  # bytes
MOST_TAGS = 2_000_000
NAME_LENGTH = 300
# What pytest calls its one suite, and node the class of every test.
_MEANINGLESS_NAMES = ("", "pytest", "test")

_FAILURES = {"failure", "error"}
_RETRIES = {"flakyFailure", "flakyError", "rerunFailure", "rerunError", "rerun"}
# Node's totals are the only sign of a test that failed after its subtests had passed.
_NODE_TOTAL = re.compile(r"\s*(fail|cancelled) [1-9]\d*\s*")

# Without this, jest-junit leaves out a file of tests that cannot be loaded.
REPORTER_VARIABLES = {"JEST_JUNIT_REPORT_TEST_SUITE_ERRORS": "true"}

Stamps = dict[Path, tuple[int, int]]


class Report(Struct):
    passed: list[str] = []
    failed: list[str] = []
    skipped: list[str] = []
    problem: str = ""  # why it could not be read to its end
    retried: list[str] = []  # those that passed only on a retry
    # jest-junit writes a todo as a pass. The report tells how many there are, but not which.
    todos: int = 0
    maybe_todo: list[str] = []

    @property
    def is_empty(self) -> bool:
        return not (self.problem or self.passed or self.failed or self.skipped)

    @property
    def fails(self) -> bool:
        """Return whether the report fails its check, whatever the exit status was."""
        return bool(self.failed) or self.is_empty

    @property
    def summary(self) -> str:
        if self.is_empty:
            return "Its report shows no test."
        failed = f"{len(self.failed):,} failed"
        failed += f" ({a_few(self.failed)})" if self.failed else ""
        if self.problem:
            return f"Its {self.problem}." + (f" Tests so far: {failed}." if self.failed else "")
        passed = f"{len(self.passed) - self.todos:,} passed"
        passed += f" ({a_few(self.retried)} only on a retry)" if self.retried else ""
        return f"Tests: {passed}, {failed}, {len(self.skipped) + self.todos:,} skipped."


class _Suite(Struct):
    """What has been read so far of a <testsuite>, or of the <testsuites> around them all."""

    name: str
    cases: int = 0  # directly in it
    passed: list[str] = []
    untimed: list[str] = []  # those that passed in no time at all
    claims_failure: bool = False  # in its totals, or in an element of its own
    shows_failure: bool = False  # in a test at any depth


def report_stamps(folder: Path, pattern: str) -> Stamps:
    """Return each report's inode and time, which tell a new report from an earlier run's."""
    files = (file for file in folder.glob(pattern) if file.is_file())
    return {file: (file.stat().st_ino, file.stat().st_ctime_ns) for file in files}


def read_report(folder: Path, pattern: str, before: Stamps) -> Report:
    """Read the files that were written since `before`, and delete those that git would show."""
    now = report_stamps(folder, pattern)
    written = sorted(file for file in now if now[file] != before.get(file))
    report = Report()
    try:
        if not written:
            cause = "was left by an earlier run" if now else "was not written"
            report.problem = f"report {pattern} {cause}"
        elif sum(file.stat().st_size for file in written) > LARGEST:
            report.problem = f"report {pattern} is over the limit of {LARGEST >> 20} MiB"
        elif sum(map(_count_tags, written)) > MOST_TAGS:
            report.problem = f"report {pattern} is over the limit of {MOST_TAGS:,} tags"
        else:
            for file in written:
                try:
                    _Reader(report, folder).read(file)
                except (ParseError, ValueError, LookupError, OSError) as error:
                    report.problem = f"report {pattern} is not JUnit XML: {mask(str(error))[:200]}"
        return report
    finally:
        # In Fairway's own folder, even an ignored one goes. `worktree prune` would stop at it.
        if pattern.startswith(f"{HOME}/"):
            _delete_untracked(folder, written)
        else:
            new = [file for file in written if file not in before]
            _delete_untracked(folder, new, "--exclude-standard")


def _count_tags(file: Path) -> int:
    with suppress(OSError):  # Its reader names the cause.
        return file.read_bytes().count(b"<")
    return 0


class _Reader:
    """Adds the tests of one file to a report. Node nests suites, and has tests outside them."""

    def __init__(self, report: Report, folder: Path) -> None:
        self._report, self._folder = report, folder
        self._suites: list[_Suite] = []

    def read(self, file: Path) -> None:
        tags: list[str] = []  # of the elements that are open
        content = file.read_bytes()
        if b"<!ENTITY" in content.partition(b"<testsuite")[0]:
            raise ValueError("it declares entities, which could stand for any amount of text")
        for event, element in iterparse(BytesIO(content), ("start", "end", "comment")):
            is_suite = element.tag in ("testsuites", "testsuite")
            if event == "comment":
                if len(tags) == 1 and _NODE_TOTAL.fullmatch(element.text or ""):
                    self._suites[0].claims_failure = True
            elif event == "start":
                if not tags and not is_suite:
                    raise ValueError(f"it begins with <{element.tag}>")
                if is_suite:
                    name = element.get("name", "") if element.tag == "testsuite" else ""
                    self._suites.append(_Suite(name))
                tags.append(element.tag)
            else:
                tags.pop()
                if is_suite:
                    self._end_suite(element, file.name)
                elif element.tag == "testcase":
                    self._add_case(element)

    def _add_case(self, case: Element) -> None:
        report, suite = self._report, self._suites[-1]
        name = self._name(case.get("classname", ""), case.get("name", ""))
        inside = {child.tag for child in case}
        suite.cases += 1
        suite.shows_failure |= bool(inside & (_FAILURES | _RETRIES))
        # Node runs a todo and writes its failure, which is expected, as that of an xfail is.
        if inside & _FAILURES and case.find("skipped[@type='todo']") is None:
            report.failed.append(name)
        elif "skipped" in inside or case.get("status") in ("notrun", "disabled"):
            report.skipped.append(name)
        else:
            suite.passed.append(name)
            if inside & _RETRIES:
                report.retried.append(name)
            if case.get("time") == "0":
                suite.untimed.append(name)
        case.clear()

    def _end_suite(self, element: Element, file_name: str) -> None:
        report, suite = self._report, self._suites[-1]
        suite.claims_failure |= any(child.tag in _FAILURES for child in element)
        suite.claims_failure |= any(_total(element, key) for key in ("failures", "errors"))
        if suite.claims_failure and not suite.shows_failure:
            report.failed.append(self._name("", f"a failure outside the tests of {file_name}"))
        total = _total(element, "tests")
        uncounted = 0 if total is None else suite.cases - total
        if uncounted and suite.name == "pytest":
            # pytest-rerunfailures writes each try as a pass, and counts the test once.
            tries = Counter(suite.passed)
            report.retried += [name for name in tries if tries[name] > 1]
            suite.passed = list(tries)
        elif 0 < uncounted <= len(suite.untimed):
            report.todos += uncounted
            report.maybe_todo += suite.untimed
        report.passed += suite.passed
        self._suites.pop()
        if self._suites:
            self._suites[-1].shows_failure |= suite.shows_failure or suite.claims_failure

    def _name(self, classname: str, name: str) -> str:
        places = dict.fromkeys([*(suite.name for suite in self._suites), classname])
        whole = "::".join([*(place for place in places if place not in _MEANINGLESS_NAMES), name])
        # A name may hold the worktree's path, which differs from run to run.
        plain = one_line(whole.replace(f"{self._folder}/", ""))[: 10 * NAME_LENGTH]
        return mask(plain)[:NAME_LENGTH]


def _total(suite: Element, key: str) -> int | None:
    return int(text) if (text := suite.get(key, "")).isdecimal() else None


def _delete_untracked(folder: Path, files: list[Path], *options: str) -> None:
    """Delete those of the files that git lists as untracked, since they make a worktree dirty."""
    with suppress(GitError, OSError):
        names = [str(file.relative_to(folder)) for file in files]
        listing = ("ls-files", "-z", "--others", *options, "--", *names)
        for name in git.listed_by(*listing, cwd=folder) if files else ():
            (folder / name).unlink()
