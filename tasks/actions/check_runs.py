"""Running one check in a folder, and on a commit that no worktree has."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import DecodeError, Struct, json, structs

from tasks import git, times
from tasks.checks.places import can_check_in, scratch_checkout
from tasks.checks.process import new_log, run_check
from tasks.checks.reports import REPORTER_VARIABLES, Report, read_report, stamps
from tasks.config import RequiredCheck
from tasks.errors import Refusal
from tasks.facts.standing import signature
from tasks.files import locked, write_file
from tasks.models.facts import Result
from tasks.store.connection import let_go
from tasks.workspace import current_workspace
from tasks.worktrees.locks import one_at_a_time
from tasks.worktrees.own_files import producing
from tasks.worktrees.record import Record, free_port_offset, save_record, variables_of
from tasks.worktrees.setting_up import SetUpFailed, set_up, tear_down
from tasks.worktrees.submodules import update_submodules

REPORTS_KEPT = 200


class Run(Struct):
    result: Result
    status: int
    notes: str
    log: str
    seconds: float
    report: Report | None  # if the check names one
    tail: str = ""
    interrupted: bool = False


def run_in(folder: Path, check: RequiredCheck, label: str) -> Run:
    log, before = new_log(f"{label}-{check.name}"), check.junit and stamps(folder, check.junit)
    let_go()
    started = time.monotonic()
    variables = variables_of(folder) | (REPORTER_VARIABLES if check.junit else {})
    ending = run_check(check.run, folder, log, check.timeout, variables)
    seconds = round(time.monotonic() - started, 3)
    report = read_report(folder, check.junit, before or {}) if check.junit else None
    cause = ": the shell could not start a program" if ending.status in (126, 127) else ""
    result = Result.FAIL if ending.status or (report and report.fails) else Result.PASS
    notes = f"Exit status {ending.status}{cause}."
    if ending.interrupted:
        result, notes = Result.PARTIAL, "It was interrupted."
    elif ending.timed_out:
        result, notes = Result.FAIL, f"It was stopped after {times.short_duration(check.timeout)}."
    elif report:
        notes += f" {report.summary}"
    return Run(
        result, ending.status, notes, str(log), seconds, report, ending.tail, ending.interrupted
    )


@contextmanager
def place_to_check(commit: str, worktree: Path | None) -> Iterator[Path]:
    """Yield `worktree` if that holds exactly the commit, and otherwise a scratch one."""
    if worktree and can_check_in(worktree, commit):
        # Two runs in one folder would get in each other's way.
        with locked(worktree), producing(worktree, by_a_check=True):
            yield worktree
    else:
        with prepared(commit) as folder:
            yield folder


@contextmanager
def prepared(commit: str) -> Iterator[Path]:
    """A new scratch worktree, set up as any other. Nothing is left in it from another commit."""
    with scratch_checkout(commit) as folder:
        with one_at_a_time():
            save_record(folder, Record("", free_port_offset(), is_scratch=True))
        with git.without_hooks():
            update_submodules(folder)
        try:
            set_up(folder)
            yield folder
        except SetUpFailed as failure:
            raise KeyboardInterrupt if failure.interrupted else failure from None
        finally:
            tear_down(folder)


def run_to_its_end(folder: Path, check: RequiredCheck, label: str) -> Run:
    """For a run that is one step of many."""
    if (run := run_in(folder, check, label)).interrupted:
        raise KeyboardInterrupt
    return run


def keep(check: RequiredCheck, tree: str, run: Run) -> None:
    """In a file, since a later comparison needs every test's name, and the store does not."""
    file = _file(check, tree)
    with suppress(OSError, Refusal):
        write_file(file, json.encode(structs.replace(run, tail="")).decode())
        for old in sorted(file.parent.glob("*.json"), key=os.path.getmtime)[:-REPORTS_KEPT]:
            old.unlink()


def kept(check: RequiredCheck, tree: str) -> Run | None:
    with suppress(OSError, DecodeError):
        return json.decode(_file(check, tree).read_bytes(), type=Run)
    return None


def _file(check: RequiredCheck, tree: str) -> Path:
    return (
        current_workspace().safe_folder
        / "reports"
        / f"{signature(check.run, check.junit)}-{tree}.json"
    )
