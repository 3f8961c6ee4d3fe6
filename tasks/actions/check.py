"""`fairway check`: running a task's required checks, and recording what they showed."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from django.db.models import Q
from msgspec import Struct, to_builtins

from tasks import git
from tasks.actions.check_runs import (
    Run,
    is_as_committed,
    place_to_check,
    refuse_dirty,
    run_in,
    save_run,
    saved_run,
)
from tasks.actions.comparison import compare_tests
from tasks.actions.observe import recording
from tasks.actions.worktrees.submodules import update_submodules
from tasks.core.errors import Refusal, suggest
from tasks.core.privacy import mask
from tasks.core.text import a_few
from tasks.git.changes import Changes
from tasks.git.checkouts import checkouts, worktree_of
from tasks.models import Comparison, Evidence, Task
from tasks.models.facts import Result
from tasks.records.backlog import ID_ORDER, get_task, unfinished
from tasks.records.checks import (
    FAILS_BEFORE,
    KEPT,
    CheckRun,
    all_checks,
    comparison_of,
    required_checks,
    runs_of,
)
from tasks.records.facts import counted_evidence
from tasks.store.opening import reopen
from tasks.store.transaction import write
from tasks.verdict.git_snapshot import GitSnapshot
from tasks.verdict.results import GateResult
from tasks.verdict.snapshot import load_snapshot
from tasks.verdict.table import gate_results
from tasks.work.commits import Work, committed_work
from tasks.workspace.actors import Actor
from tasks.workspace.config import IN_PROGRESS, RequiredCheck
from tasks.workspace.current import current_config, current_workspace


class Target(NamedTuple):
    """The commit that is to be checked, and the checks that it needs."""

    task: Task
    commit: str  # empty with no repository, where the files are checked as they are
    tree: str
    checks: list[RequiredCheck]
    worktree: Path | None  # With none, they run in a scratch one.
    changes: Changes | None  # None unless its commits are known to change something


class CheckReport(Struct):
    task_id: str
    commit: str
    tree: str
    ok: bool
    checks: list[CheckRun]
    tests: list[GateResult] = []  # `tests_kept` and `fails_before`, as in the verdict


def check_task(
    actor: Actor, task_id: str = "", *, again: bool = False, scratch: bool = False
) -> CheckReport:
    task = named_or_current_task(actor, task_id)
    update_submodules_of(task)
    return run_checks(actor, find_target(task, scratch=scratch), again=again)


def named_or_current_task(actor: Actor, task_id: str) -> Task:
    """Return the named task or, with no id, the one that is being worked on here.

    The actor need not be its holder. Among several, the current branch and `in_progress` decide.
    """
    if task_id:
        return get_task(task_id)
    branch = git.current_branch()
    here = unfinished().filter(
        Q(branch=branch) & ~Q(branch="")
        | Q(seat=actor.seat)
        | Q(caller=actor.seat, owner=actor.role)
    )
    at_work = here.filter(status=IN_PROGRESS)
    for tasks in (here, here.filter(branch=branch), at_work.filter(branch=branch), at_work):
        if len(found := list(tasks.order_by(ID_ORDER)[:2])) == 1:
            return found[0]
    started = unfinished().filter(caller=actor.seat).order_by(ID_ORDER).first()
    if started and not here.exists():
        message = (
            f"{started.id} was started from here by {started.owner}, so add --as {started.owner}."
        )
        raise Refusal("task_required", message)
    held = "several tasks" if here.exists() else "no task"
    raise Refusal("task_required", f"This worktree holds {held}, so name one.", suggest("list"))


def update_submodules_of(task: Task) -> None:
    """Update the submodules in the task's worktree.

    Git moves none in a merge, and one that is left behind would pass for uncommitted work.
    """
    if current_workspace().git_dir and (worktree := checkouts().get(task.branch)):
        update_submodules(worktree)


@git.cached()
def find_target(task: Task, *, scratch: bool = False, leave_to_github: bool = False) -> Target:
    """Return what to check, and where. `leave_to_github` omits the checks that GitHub runs."""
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
    """Run and record the checks. A check that has passed on this tree runs only with `again`."""
    runs, findings = list(_run_all(actor, target, again)), []
    is_ok = all(run.result == Result.PASS for run in runs)
    names_tests = any(check.names_its_tests for check in all_checks(target.task))
    if is_ok and target.changes and names_tests:
        for check in target.checks:
            _record_comparison(actor, target, check, target.changes, again)
        work = Work("", target.changes)
        seen = GitSnapshot(work=work, head=target.commit, tree=target.tree)
        snapshot = load_snapshot(target.task, seen)
        findings = [*gate_results(KEPT, snapshot), *gate_results(FAILS_BEFORE, snapshot)]
    return CheckReport(target.task.id, target.commit, target.tree, is_ok, runs, findings)


def _run_all(actor: Actor, target: Target, again: bool) -> Iterator[CheckRun]:
    task, tree = target.task, target.tree

    def is_due(check: RequiredCheck) -> bool:
        if again or not tree:
            return True
        lacks_report = _wants_comparing(task, check, tree) and not saved_run(check, tree)
        return lacks_report or not runs_of(check, tree, counted_evidence(task)).passed

    if not any(map(is_due, target.checks)):
        yield from (_latest_run(task, check, tree, ran=False) for check in target.checks)
        return
    with place_to_check(target.commit, target.worktree) as folder:
        for check in target.checks:
            run = _run_and_record(actor, target, check, folder) if is_due(check) else None
            yield _latest_run(task, check, tree, ran=bool(run), tail=run.tail if run else "")
            if run and run.interrupted:
                return


def _run_and_record(actor: Actor, target: Target, check: RequiredCheck, folder: Path) -> Run:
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
    if result != Result.PARTIAL and check.names_its_tests:
        save_run(check, tree, run)
    return run


def _wants_comparing(task: Task, check: RequiredCheck, tree: str) -> bool:
    return check.names_its_tests and not comparison_of(task, check, tree)


def _record_comparison(
    actor: Actor, target: Target, check: RequiredCheck, changes: Changes, again: bool
) -> None:
    task, tree = target.task, target.tree
    if (own := saved_run(check, tree)) and (again or _wants_comparing(task, check, tree)):
        comparison = Comparison(
            task=task,
            check_name=check.name,
            command_text=check.run,
            tree=tree,
            base=changes.merge_base,
            findings=to_builtins(compare_tests(task, check, changes, own, again=again)),
        )
        reopen()
        with write(actor) as writer:
            writer.append(comparison)


def _latest_run(
    task: Task, check: RequiredCheck, tree: str, *, ran: bool, tail: str = ""
) -> CheckRun:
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
