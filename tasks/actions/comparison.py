"""Whether a change kept the tests that passed, and whether its own tests fail without it."""

import re
from collections import Counter
from collections.abc import Collection

from tasks import git
from tasks.actions.check_runs import Run, run_to_its_end, save_run, saved_run, scratch_worktree
from tasks.actions.junit import Report
from tasks.actions.worktrees.submodules import update_submodules
from tasks.core.errors import Refusal
from tasks.core.git_process import without_hooks
from tasks.core.patterns import matching
from tasks.core.structs import Outcome
from tasks.core.text import a_few, counted
from tasks.git.changes import Changes
from tasks.git.diffs import Span
from tasks.models import Task
from tasks.models.facts import Result
from tasks.records.checks import FAILS_BEFORE, KEPT
from tasks.records.facts import counted_evidence
from tasks.work.assertions import lost_assertions
from tasks.workspace.config import RequiredCheck

NAMED_TESTS = 10
Finding = tuple[Outcome, str]


def compare_tests(
    task: Task, check: RequiredCheck, changes: Changes, own: Run, *, again: bool
) -> dict[str, Finding]:
    """Return each gate's finding. `own` is the check's run on the change, which passed."""
    tests = changes.touching(check.tests) if check.tests else []
    findings: dict[str, Finding] = {}
    is_a_fix = task.kind.lower() == "bug"
    if check.tests and not tests and (named := _named_tests(task, check)):
        findings[FAILS_BEFORE] = Outcome.WARN, f"its paths name {named}, and it changes no test"
    if check.tests and not tests and is_a_fix:
        findings[FAILS_BEFORE] = Outcome.WARN, "it fixes a bug, and changes no test"
    if tests and tests == changes.paths:
        findings[FAILS_BEFORE] = Outcome.WARN, "it changes only tests, so they pass on the base too"
    wanted = [KEPT] if check.junit else []
    wanted += [FAILS_BEFORE] if tests and FAILS_BEFORE not in findings else []
    if not wanted:
        return findings
    if own.report and own.report.problem:
        cause = f"its {own.report.problem}, so nothing shows that any test ran"
        return findings | dict.fromkeys(wanted, (Outcome.UNKNOWN, cause))
    try:
        base = _run_on_base(task, check, changes.merge_base, again)
        if KEPT in wanted:
            findings[KEPT] = tests_kept(base, own, _failed_earlier(task, check))
            if findings[KEPT][0] == Outcome.PASS and _edits_any(changes, tests):
                findings[KEPT] = _weakened(task, check, changes, tests, base) or findings[KEPT]
        if FAILS_BEFORE in wanted:
            label = f"{task.id}-before"
            without = _run_mixed(check, changes.merge_base, changes.head, tests, label)
            findings[FAILS_BEFORE] = _fails_before(base, without, own, is_a_fix=is_a_fix)
    except Refusal as refusal:  # such as a set-up that fails
        cause = f"it could not be run on the base. {refusal.message.splitlines()[0]}"
        findings = dict.fromkeys(wanted, (Outcome.UNKNOWN, cause)) | findings
    return findings


def _named_tests(task: Task, check: RequiredCheck) -> str:
    """Name the files of tests that the task's paths spell out, which its plan expects to change."""
    files = [path for path in task.target_paths if re.fullmatch(r"[^*?!]+\.\w+", path)]
    return a_few(matching(check.tests, files))


def _edits_any(changes: Changes, tests: list[str]) -> bool:
    return any(file.change != "created" and {*file.paths} & {*tests} for file in changes.files)


def _run_on_base(task: Task, check: RequiredCheck, commit: str, again: bool) -> Run:
    """Return the check's run on the base, which is saved for each tree."""
    tree = git.tree_of(commit)
    if not again and (run := saved_run(check, tree)) and not (run.report and run.report.problem):
        return run
    with scratch_worktree(commit) as folder:
        save_run(check, tree, run := run_to_its_end(folder, check, f"{task.id}-base"))
    return run


def _run_mixed(check: RequiredCheck, commit: str, other: str, tests: list[str], label: str) -> Run:
    """Return the check's run on a commit, with the files `tests` as the `other` commit has them."""
    restore = ("restore", "--source", other, "--staged", "--worktree")
    from_stdin = ("--pathspec-file-nul", "--pathspec-from-file=-")
    with scratch_worktree(commit) as folder:
        with without_hooks():
            git.git(*restore, *from_stdin, stdin="\0".join(tests), cwd=folder)
            update_submodules(folder, every=True)
        return run_to_its_end(folder, check, label)


def tests_kept(base: Run, own: Run, failed_earlier: Collection[str]) -> Finding:
    """Judge whether the change lost, skipped or put off any test."""
    assert base.report
    assert own.report
    if base.report.problem:
        return Outcome.UNKNOWN, f"on the base, its {base.report.problem}. See {base.log}"
    if base.report.failed and not base.report.passed:
        return Outcome.UNKNOWN, f"no test passed on the base. See {base.log}"
    doubts = [doubt(base.report, own.report) for doubt in (_lost_tests, _new_skips, _new_todos)]
    doubts.append(_vanished_failures(failed_earlier, base.report, own.report))
    if any(doubts):
        return Outcome.WARN, "; ".join(filter(None, doubts))
    if len(own.report.passed) == own.report.todos:
        return Outcome.WARN, "every test is skipped"
    count = len(base.report.passed) - base.report.todos
    return Outcome.PASS, f"every test that passed on the base still does ({count:,})"


def _weakened(
    task: Task, check: RequiredCheck, changes: Changes, tests: list[str], base: Run
) -> Finding | None:
    """Return a doubt if tests may still pass only because they now ask for something else."""
    if paths := lost_assertions(Span(changes.merge_base, changes.head), tests):
        return Outcome.WARN, f"it changes or removes an assertion in {a_few(paths)}"
    if tests == changes.paths:  # With the base's tests, it is the base.
        return None
    # An early `return` or an `if False:` ends a test, and leaves every line of it in place.
    old = _run_mixed(check, changes.head, changes.merge_base, tests, f"{task.id}-old-tests")
    assert base.report
    assert old.report
    if old.report.problem:
        return Outcome.UNKNOWN, f"with the base's tests, its {old.report.problem}. See {old.log}"
    if not (lost := sorted({*base.report.passed} - {*old.report.passed})):
        return None
    count, named = counted(len(lost), "test"), a_few(lost, NAMED_TESTS)
    return Outcome.WARN, f"{count} would not pass without its edits to the tests: {named}"


def _lost_tests(base: Report, own: Report) -> str:
    """Name the tests that passed on the base, and are now skipped or missing."""
    if not (lost := list((Counter(base.passed) - Counter(own.passed)).elements())):
        return ""
    skipped = {*own.skipped}
    named = [f"{name} (skipped)" for name in lost if name in skipped]
    named += [f"{name} (missing)" for name in lost if name not in skipped]
    count = counted(len(lost), "test")
    return f"{count} passed on the base, but not now: {a_few(named, NAMED_TESTS)}"


def _new_skips(base: Report, own: Report) -> str:
    """Name the skipped tests that are new, or that failed on the base."""
    lost = Counter(base.passed) - Counter(own.passed)
    if not (skipped := list((Counter(own.skipped) - Counter(base.skipped) - lost).elements())):
        return ""
    failed = {*base.failed}
    named = [f"{name} ({'failed on the base' if name in failed else 'new'})" for name in skipped]
    return f"it skips {counted(len(skipped), 'test')}: {a_few(named, NAMED_TESTS)}"


def _new_todos(base: Report, own: Report) -> str:
    """Name the tests that may have become a todo, where the report writes one as a pass."""
    before = {*base.maybe_todo}
    still = min(base.todos, sum(name in before for name in own.maybe_todo))
    if (count := own.todos - still) <= 0:
        return ""
    named = a_few(sorted(own.maybe_todo, key=before.__contains__), NAMED_TESTS)
    which = named if count == len(own.maybe_todo) else f"among {named}"
    return f"it has {counted(count, 'new todo')}, which the report shows as passed: {which}"


def _failed_earlier(task: Task, check: RequiredCheck) -> set[str]:
    """Return the tests that failed on the task's earlier commits."""
    trees = {row.tree for row in counted_evidence(task) if row.check == check.name and row.failed}
    runs = (saved_run(check, tree) for tree in trees)
    return {name for run in runs if run and run.report for name in run.report.failed}


def _vanished_failures(failed: Collection[str], base: Report, own: Report) -> str:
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
    return f"{count} failed on this task, and then went missing: {a_few(gone, NAMED_TESTS)}"


def _fails_before(base: Run, without: Run, own: Run, *, is_a_fix: bool) -> Finding:
    """Judge whether the change's tests fail in `without`, their run on the base's other files."""
    no_catch = "its tests pass without the rest of the change, so they would not have caught it"
    if without.report and without.report.problem:
        return Outcome.UNKNOWN, f"without the change, its {without.report.problem}"
    if without.result == Result.PASS:
        return Outcome.WARN, no_catch
    if not (base.report and without.report and own.report):
        if base.result == Result.PASS:
            return Outcome.PASS, "its tests fail without the rest of the change"
        return Outcome.UNKNOWN, f"the check fails on the base anyway. See {base.log}"
    if base.report.problem or not without.report.failed:
        return Outcome.UNKNOWN, f"the check fails, and no report says which test. See {without.log}"
    if not (newly_failed := {*without.report.failed} - {*base.report.failed}):
        return Outcome.WARN, f"{no_catch}. Only those fail that failed on the base anyway"
    if mended := [name for name in own.report.passed if name in newly_failed]:
        count = counted(len(mended), "test")
        return Outcome.PASS, f"{count} went from red to green: {a_few(mended, NAMED_TESTS)}"
    # A file of tests that cannot be loaded is reported under its own name.
    if unloaded := sorted(newly_failed - {*own.report.skipped, *own.report.failed}):
        detail = f"without the change, these cannot even be loaded: {a_few(unloaded)}"
        if is_a_fix:  # Importing any new name does that, whatever the test then asserts.
            return Outcome.WARN, f"{detail}. So no test was seen to catch the bug"
        return Outcome.PASS, detail
    return Outcome.WARN, no_catch
