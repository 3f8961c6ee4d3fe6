"""Running one check, in a folder that holds exactly the commit that is judged."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from msgspec import Struct, structs

from tasks import git
from tasks.actions.junit import REPORTER_VARIABLES, Report, read_report, report_stamps
from tasks.actions.logged_runs import new_log, run_logged
from tasks.actions.worktrees.folders import one_at_a_time
from tasks.actions.worktrees.own_files import producing
from tasks.actions.worktrees.setting_up import SetUpFailed, set_up, tear_down
from tasks.actions.worktrees.submodules import update_submodules
from tasks.core import times
from tasks.core.errors import Refusal, warn
from tasks.core.files import is_scratch, locked, read_json, scratch_folder, write_json
from tasks.core.git_process import GitError, without_hooks
from tasks.core.text import a_few
from tasks.git import head_of, worktrees
from tasks.git.changes import uncommitted
from tasks.git.submodules import checkouts_in
from tasks.models.facts import Result
from tasks.records.reviews import signature
from tasks.store.connection import release_connection
from tasks.workspace.config import RequiredCheck
from tasks.workspace.current import current_workspace
from tasks.workspace.worktree_record import Record, free_port_offset, save_record, variables_of

REPORTS_KEPT = 200
# The project's hooks are for people's checkouts, and a sparse one would leave tests out.
_PLAIN_CHECKOUT = ("-c", "core.hooksPath=/dev/null", "-c", "core.sparseCheckout=false")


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
    """Run the check in the folder, and read its report. `label` begins the log's name."""
    log = new_log(f"{label}-{check.name}")
    before = report_stamps(folder, check.junit) if check.junit else {}
    release_connection()
    started = time.monotonic()
    variables = variables_of(folder) | (REPORTER_VARIABLES if check.junit else {})
    ending = run_logged(check.run, folder, log, check.timeout, variables)
    seconds = round(time.monotonic() - started, 3)
    report = read_report(folder, check.junit, before) if check.junit else None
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


def run_to_its_end(folder: Path, check: RequiredCheck, label: str) -> Run:
    """Run the check as one step of many, so that an interrupt stops them all."""
    if (run := run_in(folder, check, label)).interrupted:
        raise KeyboardInterrupt
    return run


@contextmanager
def place_to_check(commit: str, worktree: Path | None) -> Iterator[Path]:
    """Yield `worktree` if that holds exactly the commit, and otherwise a scratch one."""
    # Two runs in one folder would get in each other's way. The crew also tells a check by this.
    with locked(worktree) if worktree else nullcontext():
        is_at_it = worktree and (not commit or head_of(worktree) == commit)
        if worktree and is_at_it and not (commit and _hides_files(worktree)):
            with producing(worktree, by_a_check=True):
                yield worktree
        else:
            with scratch_worktree(commit) as folder:
                yield folder


@contextmanager
def scratch_worktree(commit: str) -> Iterator[Path]:
    """Yield a new worktree at the commit, set up as any other, and then remove it."""
    with _scratch_checkout(commit) as folder:
        with one_at_a_time():
            save_record(folder, Record("", free_port_offset(), is_scratch=True))
        with without_hooks():
            update_submodules(folder)
        try:
            set_up(folder)
            yield folder
        except SetUpFailed as failure:
            raise KeyboardInterrupt if failure.interrupted else failure from None
        finally:
            tear_down(folder)


@contextmanager
def _scratch_checkout(commit: str) -> Iterator[Path]:
    with scratch_folder() as scratch:
        folder, git_dir = scratch / "check", Path(current_workspace().git_dir or "")
        # A client's sandbox lets no worktree be added, so there it is a clone.
        if (git_dir / "worktrees").is_dir() and not os.access(git_dir / "worktrees", os.W_OK):
            options = ("--shared", "--no-checkout", f"--separate-git-dir={scratch / 'git'}")
            git.git(*_PLAIN_CHECKOUT, "clone", *options, str(git_dir), str(folder))
            git.git(*_PLAIN_CHECKOUT, "checkout", "--detach", commit, cwd=folder)
            yield folder
            return
        for left in worktrees():
            if is_scratch(left.parent) and not left.exists():
                _remove_worktree(left)
        with one_at_a_time():
            git.git(*_PLAIN_CHECKOUT, "worktree", "add", "--detach", str(folder), commit)
        try:
            yield folder
        finally:
            _remove_worktree(folder)


def refuse_dirty(worktree: Path) -> None:
    if paths := [file.path for file in uncommitted(worktree)]:
        raise Refusal(
            "dirty_tree",
            f"A check proves a commit, and {worktree} has changes that are in none: "
            f"{a_few(paths)}. Commit them, remove them, or have git ignore them.",
        )


def is_as_committed(folder: Path, commit: str) -> bool:
    """Return whether the folder is at the commit, with no tracked file changed."""
    with suppress(GitError):
        return not commit or (
            head_of(folder) == commit and not uncommitted(folder, untracked=False)
        )
    return False


def _hides_files(worktree: Path) -> bool:
    """Return whether git was told to overlook some files, and so could miss a change."""
    listed = (
        git.git("ls-files", "-v", "-z", cwd=folder) for folder in checkouts_in(worktree).values()
    )
    if hides := any(re.search("(?:^|\0)[a-zS] ", files) for files in listed):
        warn(
            f"{worktree} is sparse or has files that git takes as unchanged, so a copy is checked."
        )
    return hides


def _remove_worktree(folder: Path) -> None:
    with suppress(GitError), one_at_a_time():  # The next run tries again.
        git.remove_worktree(folder)


def save_run(check: RequiredCheck, tree: str, run: Run) -> None:
    """Save the run in a file: a comparison needs every test's name, and the store has none."""
    file = _run_file(check, tree)
    with suppress(OSError, Refusal):
        write_json(file, structs.replace(run, tail=""))
        for old in sorted(file.parent.glob("*.json"), key=os.path.getmtime)[:-REPORTS_KEPT]:
            old.unlink()


def saved_run(check: RequiredCheck, tree: str) -> Run | None:
    return read_json(_run_file(check, tree), Run)


def _run_file(check: RequiredCheck, tree: str) -> Path:
    name = f"{signature(check.run, check.junit)}-{tree}.json"
    return current_workspace().safe_folder / "reports" / name
