"""What a builder must mend before its change is sent for review."""

from collections.abc import Iterator

from tasks.checks import gates
from tasks.checks.structs import CheckRun
from tasks.diffs.files import Span, changed_files
from tasks.diffs.patches import hunks_of
from tasks.errors import suggest
from tasks.facts.standing import objections
from tasks.gates import Check, Outcome, Step, run_gates
from tasks.lanes.checkouts import checkouts
from tasks.lanes.structs import some_files
from tasks.models import Task
from tasks.models.facts import Result
from tasks.placeholders import Placeholder
from tasks.verdict.case import Case
from tasks.verdict.sight import Sight
from tasks.workspace import current_workspace
from tasks.worktrees.state import operation_in, unsaved_work

_MARKER = "<<<<<<< "
# The checks of the verdict that are the builder's to meet. The rest are about what comes later.
_ITS_OWN = (
    "branch",
    "changes",
    "scope",
    "clean_merge",
    gates.NAME,
    gates.KEPT,
    gates.FAILS_BEFORE,
    "no_failing_evidence",
    "evidence",
    "regression_pack",
    "pull_request",
)


def own_doubts(case: Case) -> list[Check]:
    """The checks that are the builder's to meet, and that do not pass."""
    checks = run_gates(case.task, Step.MERGE, Step.MERGE_IN_GIT, Step.PROOF, case=case)
    return [check for check in checks if check.name in _ITS_OWN and check.outcome != Outcome.PASS]


def conflict_markers(sight: Sight) -> Iterator[Check]:
    """A commit that has them merges cleanly, and passes every check that does not read the file."""
    if not sight.work or not sight.work.changes.merge_base:
        return
    span = Span(sight.work.changes.merge_base, sight.head)
    options = ("-r", "-M", "-z", "--name-only", "--no-ext-diff", "--no-textconv", f"-G^{_MARKER}")
    suspects = span.git("diff-tree", *options, span.old, span.new, "--").split("\0")[:-1]
    marked = [
        file.path
        for file in (changed_files(span, *suspects) if suspects else ())
        if any(
            line.new and line.text.startswith(_MARKER)
            for hunk in hunks_of(span, file, context=0)
            for line in hunk.lines
        )
    ]
    if marked:
        detail = f"conflict markers are left in {some_files(marked)}. If one is meant, indent it"
        yield Check("committed", False, detail)


def unsaved(task: Task, sight: Sight) -> Iterator[Check]:
    """Uncommitted files in the task's worktree, or a merge or rebase that is unfinished."""
    workspace = current_workspace()
    branch = sight.work.branch if sight.work else task.branch
    folder = workspace.git_dir and (checkouts().get(branch) if branch else workspace.worktree)
    if folder and (cause := unsaved_work(folder)):
        advice = (
            "Resolve its files, and commit" if operation_in(folder) else "Commit that, or remove it"
        )
        yield Check("committed", False, f"{folder} {cause}. {advice}")


def refuses(check: Check, case: Case) -> bool:
    """Whether one of `own_doubts` stops a submission. The others are only warnings.

    A stacked branch cannot be merged before the one below it, but it can be reviewed.
    """
    if check.name == "changes" and check.outcome == Outcome.UNKNOWN:
        return _has_no_branch(case)
    is_stacked = check.name == "changes" and case.sight.is_stacked
    return check.name == "branch" or (check.outcome == Outcome.FAIL and not is_stacked)


def _has_no_branch(case: Case) -> bool:
    """Such as a task that was imported in progress, or moved there without a claim."""
    return bool(current_workspace().git_dir) and not (case.sight.work or case.sight.problem)


def reworded(
    refusing: list[Check], case: Case, runs: list[CheckRun], *, is_dirty: bool, may_run: bool
) -> Iterator[Check]:
    """The verdict suggests `check` and `route review`, which `submit` runs by itself."""
    for check in refusing:
        if check.name == "changes" and _has_no_branch(case):
            detail = f"{check.detail}. Commit its work on a branch, and name that branch"
            fix = suggest("update", case.task.id, branch=Placeholder.BRANCH)
            yield Check(check.name, False, detail, fix)
        elif check.name == "changes":
            if not is_dirty:
                yield Check(
                    check.name,
                    False,
                    "no commit changes anything. If that is meant, add --no-change",
                )
        elif check.name != gates.NAME:
            yield check
        elif failed := [run.name for run in runs if run.result != Result.PASS]:
            yield Check(check.name, False, f"{some_files(failed)} did not pass")
        elif not may_run and check.command:
            cause = "This server runs none without --allow-checks"
            yield Check(check.name, False, f"{check.detail}. {cause}", check.command)
        elif not is_dirty and not case.is_empty:
            yield check


def unanswered(task: Task, sight: Sight, summary: str) -> Iterator[Check]:
    """Reviews that sent this same commit back, unless a summary replies to them."""
    for domain, review in objections(task).items():
        if review.commit == sight.head and not summary.strip():
            detail = f"{domain} sent this very commit back. Change it, or say why not in --summary"
            yield Check("reviews", False, detail)
