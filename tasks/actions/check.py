"""`fairway check`: running a task's required checks, and recording what they showed."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from django.db.models import Q
from msgspec import Struct, to_builtins

from tasks import git
from tasks.actions.check_runs import (
    Run,
    is_as_committed,
    keep,
    kept,
    place_to_check,
    prepared,
    refuse_dirty,
    run_in,
    run_to_its_end,
)
from tasks.actions.junit import Report
from tasks.actions.observe import recording
from tasks.actions.worktrees.submodules import update_submodules
from tasks.core.errors import Refusal, suggest
from tasks.core.git_process import without_hooks
from tasks.core.privacy import mask
from tasks.core.structs import Outcome
from tasks.core.text import a_few, counted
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

NAMED = 10
Finding = tuple[Outcome, str]


# MERGED
# `fairway check`: running a task's required checks, and recording what they showed.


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
    task = task_meant(actor, task_id)
    update_submodules_of(task)
    return run_checks(actor, find_target(task, scratch=scratch), again=again)


def update_submodules_of(task: Task) -> None:
    """Git moves none in a merge, and one that is left behind would pass for uncommitted work."""
    if current_workspace().git_dir and (worktree := checkouts().get(task.branch)):
        update_submodules(worktree)


@git.cached()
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


# MERGED
# Whether a change kept the tests that passed, and whether its own tests fail without it.


def compare(
    task: Task, check: RequiredCheck, changes: Changes, own: Run, *, again: bool
) -> dict[str, Finding]:
    """`own` is the check's run on the change, which passed."""
    tests = changes.touching(check.tests) if check.tests else []
    findings: dict[str, Finding] = {}
    is_a_fix = task.kind.lower() == "bug"
    if check.tests and not tests and is_a_fix:
        findings[FAILS_BEFORE] = Outcome.WARN, "it fixes a bug, and changes no test"
    if tests and tests == changes.paths:
        findings[FAILS_BEFORE] = Outcome.WARN, "it changes only tests, so they pass on the base too"
    wanted = [KEPT] if check.junit else []
    wanted += [FAILS_BEFORE] if tests and FAILS_BEFORE not in findings else []
    if not wanted:
        return findings
    if own.report and own.report.problem:
        return findings | dict.fromkeys(wanted, (Outcome.UNKNOWN, f"its {own.report.problem}"))
    try:
        base = _on_the_base(task, check, changes.merge_base, again)
        if KEPT in wanted:
            findings[KEPT] = tests_kept(base, own, _failed_earlier(task, check))
        if FAILS_BEFORE in wanted:
            with prepared(changes.merge_base) as folder:
                laid = ("--source", changes.head, "--staged", "--worktree", "--pathspec-file-nul")
                git.git(
                    "restore", *laid, "--pathspec-from-file=-", stdin="\0".join(tests), cwd=folder
                )
                with without_hooks():
                    update_submodules(folder, every=True)
                without = run_to_its_end(folder, check, f"{task.id}-before")
            findings[FAILS_BEFORE] = fails_before(base, without, own, is_a_fix=is_a_fix)
    except Refusal as refusal:  # such as a set-up that fails
        cause = f"it could not be run on the base. {refusal.message.splitlines()[0]}"
        findings = dict.fromkeys(wanted, (Outcome.UNKNOWN, cause)) | findings
    return findings


def tests_kept(base: Run, own: Run, failed_earlier: Collection[str]) -> Finding:
    assert base.report
    assert own.report
    if base.report.problem:
        return Outcome.UNKNOWN, f"on the base, its {base.report.problem}. See {base.log}"
    if base.report.failed and not base.report.passed:
        return Outcome.UNKNOWN, f"no test passed on the base. See {base.log}"
    doubts = [doubt(base.report, own.report) for doubt in (_lost, _new_skips, _new_todos)]
    doubts.append(_failures_that_left(failed_earlier, base.report, own.report))
    if any(doubts):
        return Outcome.WARN, "; ".join(filter(None, doubts))
    if len(own.report.passed) == own.report.todos:
        return Outcome.WARN, "every test is skipped"
    count = len(base.report.passed) - base.report.todos
    return Outcome.PASS, f"every test that passed on the base still does ({count:,})"


def _lost(base: Report, own: Report) -> str:
    """Name the tests that passed on the base, and are now skipped or missing."""
    if not (lost := list((Counter(base.passed) - Counter(own.passed)).elements())):
        return ""
    skipped = {*own.skipped}
    named = [f"{name} (skipped)" for name in lost if name in skipped]
    named += [f"{name} (missing)" for name in lost if name not in skipped]
    return f"{counted(len(lost), 'test')} passed on the base, and no longer: {a_few(named, NAMED)}"


def _failed_earlier(task: Task, check: RequiredCheck) -> set[str]:
    """Return the tests that failed on the task's earlier commits."""
    trees = {row.tree for row in counted_evidence(task) if row.check == check.name and row.failed}
    runs = (kept(check, tree) for tree in trees)
    return {name for run in runs if run and run.report for name in run.report.failed}


def _failures_that_left(failed: Collection[str], base: Report, own: Report) -> str:
    """Name the new tests that failed on this task, and that no longer run."""
    known = {*base.passed, *own.passed, *own.skipped}
    # A file that could not be loaded was reported under its own name, as a path or a module.
    gone = sorted(
        name
        for name in {*failed} - known
        if not re.search(r"\.[cm]?[jt]sx?$", name)
        and not any(other.startswith((f"{name}:", f"{name}.")) for other in known)
    )
    if not gone:
        return ""
    count = counted(len(gone), "test")
    return f"{count} failed on this task, and then went missing: {a_few(gone, NAMED)}"


def _new_skips(base: Report, own: Report) -> str:
    """Name the skipped tests that are new, or that failed on the base."""
    lost = Counter(base.passed) - Counter(own.passed)
    if not (skipped := list((Counter(own.skipped) - Counter(base.skipped) - lost).elements())):
        return ""
    failed = {*base.failed}
    named = [f"{name} ({'failed on the base' if name in failed else 'new'})" for name in skipped]
    return f"it skips {counted(len(skipped), 'test')}: {a_few(named, NAMED)}"


def _new_todos(base: Report, own: Report) -> str:
    """Name the tests that may have become a todo, where the report writes one as a pass."""
    before = {*base.maybe_todo}
    still = min(base.todos, sum(name in before for name in own.maybe_todo))
    if (count := own.todos - still) <= 0:
        return ""
    named = a_few(sorted(own.maybe_todo, key=before.__contains__), NAMED)
    which = named if count == len(own.maybe_todo) else f"among {named}"
    return f"it has {counted(count, 'new todo')}, which the report shows as passed: {which}"


def fails_before(base: Run, without: Run, own: Run, *, is_a_fix: bool) -> Finding:
    """`without` is of the change's tests over the base's other files."""
    idle = "its tests pass without the rest of the change, so they would not have caught it"
    if without.report and without.report.problem:
        return Outcome.UNKNOWN, f"without the change, its {without.report.problem}"
    if without.result == Result.PASS:
        return Outcome.WARN, idle
    if not (base.report and without.report and own.report):
        if base.result == Result.PASS:
            return Outcome.PASS, "its tests fail without the rest of the change"
        return Outcome.UNKNOWN, f"the check fails on the base anyway. See {base.log}"
    if base.report.problem or not without.report.failed:
        return Outcome.UNKNOWN, f"the check fails, and no report says which test. See {without.log}"
    if not (newly := {*without.report.failed} - {*base.report.failed}):
        return Outcome.WARN, f"{idle}. Only those fail that failed on the base anyway"
    if mended := [name for name in own.report.passed if name in newly]:
        count = counted(len(mended), "test")
        return Outcome.PASS, f"{count} went from red to green: {a_few(mended, NAMED)}"
    # A file of tests that cannot be loaded is reported under its own name.
    if unloaded := sorted(newly - {*own.report.skipped, *own.report.failed}):
        detail = f"without the change, these cannot even be loaded: {a_few(unloaded)}"
        if is_a_fix:  # Importing any new name does that, whatever the test then asserts.
            return Outcome.WARN, f"{detail}. So no test was seen to catch the bug"
        return Outcome.PASS, detail
    return Outcome.WARN, idle


def _on_the_base(task: Task, check: RequiredCheck, commit: str, again: bool) -> Run:
    """Once for each tree."""
    tree = git.tree_of(commit)
    if not again and (run := kept(check, tree)) and not (run.report and run.report.problem):
        return run
    with prepared(commit) as folder:
        keep(check, tree, run := run_to_its_end(folder, check, f"{task.id}-base"))
    return run


# MERGED
# Which task `check` and `submit` are about, when they are given no id.


def task_meant(actor: Actor, task_id: str) -> Task:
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
