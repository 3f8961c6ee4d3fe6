"""Reading the JUnit report of a run: which tests passed, failed and were skipped."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from xml.etree.ElementTree import ParseError, iterparse

from msgspec import Struct

from tasks import git
from tasks.lanes.structs import some_files
from tasks.privacy import mask
from tasks.text import one_line

LARGEST = 64 * 1024 * 1024  # bytes
NAME_LENGTH = 300
# What pytest calls its one suite, and node the class of every test.
_SAY_NOTHING = ("", "pytest", "test")

Stamps = dict[Path, tuple[int, int]]


class Report(Struct):
    passed: list[str] = []
    failed: list[str] = []
    skipped: list[str] = []
    problem: str = ""  # why it could not be read

    @property
    def summary(self) -> str:
        if self.problem:
            return f"Its {self.problem}."
        names = f" ({some_files(self.failed)})" if self.failed else ""
        counts = f"{len(self.passed):,} passed, {len(self.failed):,} failed{names}"
        return f"Tests: {counts}, {len(self.skipped):,} skipped."


def stamps(folder: Path, pattern: str) -> Stamps:
    """Taken before a run, they tell its report from one that an earlier run left."""
    files = (file for file in folder.glob(pattern) if file.is_file())
    return {file: (file.stat().st_ino, file.stat().st_ctime_ns) for file in files}


def read_report(folder: Path, pattern: str, before: Stamps) -> Report:
    now = stamps(folder, pattern)
    written = sorted(file for file in now if now[file] != before.get(file))
    try:
        if not written:
            cause = "was left by an earlier run" if now else "was not written"
            return Report(problem=f"report {pattern} {cause}")
        if sum(file.stat().st_size for file in written) > LARGEST:
            return Report(problem=f"report {pattern} is over the limit of {LARGEST >> 20} MiB")
        report = Report()
        for name, outcome in (one for file in written for one in _cases(file)):
            # A name may hold the worktree's path, which differs from run to run.
            plain = one_line(name.replace(f"{folder}/", ""))[: 10 * NAME_LENGTH]
            getattr(report, outcome).append(mask(plain)[:NAME_LENGTH])
        return report
    except (ParseError, ValueError, LookupError, OSError) as error:
        return Report(problem=f"report {pattern} is not JUnit XML: {mask(str(error))[:200]}")
    finally:
        _clear(folder, [file for file in written if file not in before])


def _cases(file: Path) -> Iterator[tuple[str, str]]:
    """Node puts tests outside any suite too, and nests suites."""
    suites: list[str] = []
    with file.open("rb") as stream:
        for number, (event, element) in enumerate(iterparse(stream, ("start", "end"))):
            if number == 0 and element.tag not in ("testsuites", "testsuite"):
                raise ValueError(f"it begins with <{element.tag}>")
            if element.tag == "testsuite" and event == "start":
                suites.append(element.get("name", ""))
            elif element.tag == "testsuite":
                suites.pop()
            elif element.tag == "testcase" and event == "end":
                inside = {child.tag for child in element}
                outcome = "skipped" if "skipped" in inside else "passed"
                if inside & {"failure", "error"} and outcome != "skipped":
                    outcome = "failed"
                places = dict.fromkeys([*suites, element.get("classname", "")])
                named = [
                    *(one for one in places if one not in _SAY_NOTHING),
                    element.get("name", ""),
                ]
                yield "::".join(named), outcome
                element.clear()


def _clear(folder: Path, new: list[Path]) -> None:
    """A report that git does not ignore would make the worktree dirty."""
    with suppress(git.GitError, OSError):
        names = [str(file.relative_to(folder)) for file in new]
        options = ("-z", "--others", "--exclude-standard", "--", *names)
        for name in git.git("ls-files", *options, cwd=folder).split("\0")[:-1] if new else ():
            (folder / name).unlink()
