"""`fairway check`: running a task's required checks, and recording what they showed."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec import to_builtins

from tasks import git
from tasks.actors import Actor
from tasks.checks.comparing import compare
from tasks.checks.held import task_meant
from tasks.checks.places import is_as_committed, refuse_dirty
from tasks.checks.running import Run, keep, kept, place_to_check, run_in
from tasks.checks.selectors import (
    FAILS_BEFORE,
    KEPT,
    all_checks,
    comparison_of,
    required_checks,
    runs_of,
)
from tasks.checks.structs import CheckReport, CheckRun
from tasks.config import RequiredCheck
from tasks.errors import Refusal, suggest
from tasks.facts.observing import recording
from tasks.facts.selectors import counted_evidence
from tasks.lanes.changes import Changes
from tasks.lanes.checkouts import checkouts, worktree_of
from tasks.lanes.work import Work, committed_work
from tasks.models import Comparison, Evidence, Task
from tasks.models.facts import Result
from tasks.privacy import mask
from tasks.store.opening import reopen
from tasks.store.transaction import write
from tasks.text import a_few
from tasks.verdict.git_snapshot import GitSnapshot
from tasks.verdict.loading import load_snapshot
from tasks.verdict.table import gate_results
from tasks.workspace import current_config, current_workspace
from tasks.worktrees.submodules import update_submodules


class Target(NamedTuple):
    """The commit that is to be checked, and the checks that it needs."""

    task: Task
    commit: str  # empty with no repository, where the files are checked as they are
    tree: str
    checks: list[RequiredCheck]
    worktree: Path | None  # With none, they run in a scratch one.
    changes: Changes | None  # None unless its commits are known to change something


def check_task(
    actor: Actor, task_id: str = "", *, again: bool = False, scratch: bool = False
) -> CheckReport:
    task = task_meant(actor, task_id)
    update_submodules_of(task)
    return run_checks(actor, find_target(task, scratch=scratch), again=again)


def update_submodules_of(task: Task) -> None:
    """Git moves none in a merge, and one that is left behind would pass for uncommitted work."""
    if current_workspace().git_dir and (worktree := checkouts().get(task.branch)):
        update_submodules(worktree)


@git.remembering()
def find_target(task: Task, *, scratch: bool = False, leave_to_github: bool = False) -> Target:
    """With `leave_to_github`, a check that GitHub runs too is left out."""
    if not all_checks(task):
        config = current_workspace().config_path
        raise Refusal(
            "no_checks",
            f"No check is configured. Add this to {config}, and commit it:\n"
            '[[checks]]\nname = "tests"\nrun = "make test"',
        )
    if not leave_to_github and not any(check.run for check in all_checks(task)):
        message = "Every check is left to GitHub, and has no `run`. A sync reads their results."
        raise Refusal("no_checks", message, suggest("sync"))
    if not (current_workspace().git_dir or current_config().gates.git):
        checks = [check for check in all_checks(task) if check.run]
        return Target(task, "", "", checks, current_workspace().worktree, None)
    work = committed_work(task)
    commit = work.changes.head if work else git.resolve(task.commit or "HEAD")
    # A landed task's own commits may have been thrown away since.
    if not commit or (work and work.landing and not git.resolve(commit)):
        raise Refusal("no_commit", f"{task.id} has no commit here to check.")
    here = worktree_of(work.branch) if work and work.branch else current_workspace().worktree
    worktree = None if scratch else here
    if worktree and git.head_of(worktree) == commit:
        refuse_dirty(worktree)
    checks = [
        check
        for check in required_checks(task, work.changes if work else None)
        if check.run and not (check.github and leave_to_github)
    ]
    changes = work.changes if work and work.changed else None
    return Target(task, commit, git.tree_of(commit), checks, worktree, changes)


def run_checks(actor: Actor, target: Target, *, again: bool = False) -> CheckReport:
    """One that has passed on this tree before is run only with `again`."""
    runs, findings = list(_run_all(actor, target, again)), []
    is_ok = all(one.result == Result.PASS for one in runs)
    if is_ok and target.changes:
        for check in target.checks:
            _compare(actor, target, check, target.changes, again)
        work = Work("", target.changes)
        seen = GitSnapshot(work=work, head=target.commit, tree=target.tree)
        snapshot = load_snapshot(target.task, seen)
        findings = [*gate_results(KEPT, snapshot), *gate_results(FAILS_BEFORE, snapshot)]
    return CheckReport(target.task.id, target.commit, target.tree, is_ok, runs, findings)


def _run_all(actor: Actor, target: Target, again: bool) -> Iterator[CheckRun]:
    task, tree = target.task, target.tree

    def is_due(check: RequiredCheck) -> bool:
        lacks_report = _wants_comparing(task, check, tree) and not kept(check, tree)
        return (
            again
            or lacks_report
            or not tree
            or not runs_of(check, tree, counted_evidence(task)).passed
        )

    if not any(map(is_due, target.checks)):
        yield from (_run_of(task, check, tree, ran=False) for check in target.checks)
        return
    with place_to_check(target.commit, target.worktree) as folder:
        for check in target.checks:
            run = _run(actor, target, check, folder) if is_due(check) else None
            yield _run_of(task, check, tree, ran=bool(run), tail=run.tail if run else "")
            if run and run.interrupted:
                return


def _run(actor: Actor, target: Target, check: RequiredCheck, folder: Path) -> Run:
    task, commit, tree = target.task, target.commit, target.tree
    was_clean = is_as_committed(folder, commit)
    run = run_in(folder, check, task.id)
    result, notes = run.result, run.notes
    with recording(task, mask(check.run), result, run.status):
        dirty = not (was_clean and is_as_committed(folder, commit))
        if dirty and result == Result.PASS:
            result, notes = Result.PARTIAL, "It passed, but tracked files changed as it ran."
        with write(actor) as writer:
            writer.append(
                Evidence(
                    task=task,
                    command_text=check.run,
                    result=result,
                    observed=True,
                    commit=commit,
                    tree=tree,
                    dirty=dirty,
                    check_name=check.name,
                    duration_seconds=run.seconds,
                    artifact=run.log,
                    artifact_type="log",
                    notes=notes,
                    retried_tests=a_few(run.report.retried) if run.report else "",
                )
            )
    if result != Result.PARTIAL and (check.junit or check.tests):
        keep(check, tree, run)
    return run


def _wants_comparing(task: Task, check: RequiredCheck, tree: str) -> bool:
    return bool(check.junit or check.tests) and not comparison_of(task, check, tree)


def _compare(
    actor: Actor, target: Target, check: RequiredCheck, changes: Changes, again: bool
) -> None:
    task, tree = target.task, target.tree
    if (own := kept(check, tree)) and (again or _wants_comparing(task, check, tree)):
        comparison = Comparison(
            task=task,
            check_name=check.name,
            command_text=check.run,
            tree=tree,
            base=changes.merge_base,
            findings=to_builtins(compare(task, check, changes, own, again=again)),
        )
        reopen()
        with write(actor) as writer:
            writer.append(comparison)


def _run_of(task: Task, check: RequiredCheck, tree: str, *, ran: bool, tail: str = "") -> CheckRun:
    runs = runs_of(check, tree, counted_evidence(task))
    assert runs.latest
    return CheckRun(
        name=check.name,
        command=runs.latest.command_text,
        result=runs.latest.result,
        ran=ran,
        flaky=runs.flaky,
        evidence_id=runs.latest.id,
        duration_seconds=runs.latest.duration_seconds,
        notes=runs.latest.notes,
        log=runs.latest.artifact,
        tail="" if runs.passed else tail,
    )
