"""The gates that look at a task's reviews, evidence and handoffs."""

from collections.abc import Iterator

from tasks.checks.gates import checks
from tasks.errors import suggest
from tasks.facts.selectors import is_required_of_github, latest_results, retraction_command
from tasks.facts.structs import EvidenceRow
from tasks.gates import Check, Outcome
from tasks.git import same_commit
from tasks.lanes.checkouts import in_its_worktree
from tasks.models import Handoff, Task
from tasks.models.facts import Result
from tasks.names import COORDINATOR
from tasks.placeholders import Placeholder
from tasks.text import one_line
from tasks.verdict import reviews as review_checks
from tasks.verdict.case import Case
from tasks.workspace import current_config

NO_FAILURE = "no_failing_evidence"


def reviews_before_done(task: Task, case: Case | None = None) -> Iterator[Check]:
    if current_config().gates.require_review_before_done:
        yield from reviews(task, case)


def reviews(task: Task, case: Case | None = None) -> Iterator[Check]:
    yield review_checks.reviews(case or Case(task))


def evidence_before_done(task: Task, case: Case | None = None) -> Iterator[Check]:
    if _evidence_required():
        yield from evidence(task, case)
        required = checks(task, case := case or Case(task))
        # With `strict`, the verdict has those that could not be made already.
        yield from (c for c in required if c.outcome == Outcome.FAIL or not (c.ok or case.strict))


def evidence(task: Task, case: Case | None = None) -> Iterator[Check]:
    case = case or Case(task)
    counted = [row for row in case.evidence if _counts(row, case)]
    failing = [row for row in latest_results(counted) if row.failed]
    yield from (_failure(case, row) for row in failing)
    if case.evidence and not failing:
        which = "no other command's" if counted != case.evidence else "no command's"
        yield Check(NO_FAILURE, True, f"{which} latest result fails")
    elif not failing and not (case.needs_no_change or _is_proven_by_checks(case)):
        yield Check(NO_FAILURE, True, "there is no evidence at all", "", Outcome.UNKNOWN)
    if _evidence_required():
        yield _a_pass(case, [row for row in counted if row.result == Result.PASS])


def handoff(task: Task) -> Iterator[Check]:
    if not current_config().gates.require_handoff_before_merge_ready:
        return
    if Handoff.objects.filter(task=task).exists():
        yield Check("handoff", True, "a handoff is recorded")
    else:
        fix = suggest("record", "handoff", task.id, to=COORDINATOR, payload=Placeholder.MESSAGE)
        yield Check("handoff", False, "no handoff is recorded", fix)


def _counts(row: EvidenceRow, case: Case) -> bool:
    if row.source:  # GitHub runs its checks again for each commit.
        return row.tree == case.sight.tree or same_commit(row.commit, case.commit)
    # A required check's failure is for `checks` to judge, and only while it is required.
    return not row.check or row.result == Result.PASS


def _evidence_required() -> bool:
    gates = current_config().gates
    return gates.require_evidence_before_done or gates.require_observed_evidence


def _is_proven_by_checks(case: Case) -> bool:
    """With no evidence, that is a change that no required check covers."""
    return all(check.outcome == Outcome.PASS for check in checks(case.task, case))


def _failure(case: Case, row: EvidenceRow) -> Check:
    if row.source:
        detail = f"`{one_line(row.command_text)[:200]}` failed on this commit: {row.artifact}"
        retract = "" if is_required_of_github(row) else retraction_command(row)
        return Check(NO_FAILURE, False, f"{detail} (evidence {row.id})", retract)
    detail = (
        f"the latest result of `{one_line(row.command_text)[:200]}` is {row.result} "
        f"(evidence {row.id}): run it again{' on its branch' if row.observed else ''}, or retract "
        "it if it is obsolete"
    )
    fix = retraction_command(row)
    if row.observed:  # `run` stored its command quoted, so it can be run again as it is.
        fix = f"{in_its_worktree(case.task.branch, 'run', case.task.id)} -- {row.command_text}"
    return Check(NO_FAILURE, False, detail, fix)


def _a_pass(case: Case, passes: list[EvidenceRow]) -> Check:
    task = case.task
    wanted, fix = (
        "passing evidence",
        in_its_worktree(task.branch, "run", task.id, "--", Placeholder.COMMAND),
    )
    if current_config().gates.require_observed_evidence:
        if not (commit := case.commit if case.strict else task.commit):
            detail = "observed evidence must be on the task's commit, and it has none"
            return Check(
                "evidence",
                False,
                detail,
                in_its_worktree(task.branch, "update", task.id, commit="HEAD"),
            )
        wanted = f"observed pass on a clean tree at {commit[:12]}"
        passes = [
            row
            for row in passes
            if row.observed and row.dirty is False
            if same_commit(row.commit, commit) or (row.tree and row.tree == case.sight.tree)
        ]
    if passes:
        return Check("evidence", True, f"{wanted}: evidence {passes[-1].id}")
    return Check("evidence", False, f"there is no {wanted}", fix)
