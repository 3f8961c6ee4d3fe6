"""`fairway submit`: proving a change, and only then sending it for review."""

from collections.abc import Iterator

from msgspec import Struct

from tasks import git
from tasks.actors import Actor
from tasks.backlog.selectors import get_task, is_finished
from tasks.checks import gates
from tasks.checks.selectors import all_checks
from tasks.checks.services import check_task, held_here
from tasks.checks.structs import CheckRun
from tasks.config import TODO
from tasks.diffs.files import Span, changed_files
from tasks.diffs.patches import hunks_of
from tasks.errors import Refusal, suggest
from tasks.facts.routing import route_review
from tasks.facts.standing import approves, standing_of
from tasks.gates import Check, Outcome, Step, run_gates
from tasks.lanes.checkouts import checkouts
from tasks.lanes.structs import some_files
from tasks.models import Submission, Task
from tasks.models.facts import Result
from tasks.placeholders import Placeholder
from tasks.verdict.case import Case
from tasks.verdict.sight import Sight, look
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


class Submitted(Struct):
    task_id: str
    ok: bool  # It was sent for review.
    commit: str
    problems: list[Check]
    warnings: list[Check]
    checks: list[CheckRun]
    requested: list[str]  # the domains that were asked


def submit(
    actor: Actor,
    task_id: str = "",
    *,
    summary: str = "",
    no_change: bool = False,
    may_run: bool = True,
) -> Submitted:
    """Without `may_run`, the required checks must have passed on this tree before."""
    task = get_task(task_id) if task_id else held_here(actor)
    if is_finished(task) or task.status == TODO:
        hint = suggest("next", as_=actor.named_role)
        raise Refusal("not_started", f"{task.id} is {task.status}, so has nothing to submit.", hint)
    task.no_change = no_change
    case = Case(task, sight := look(task), strict=True)
    problems, runs = list(_unsaved(task, sight)), []
    is_dirty = bool(problems)
    if may_run and not is_dirty and sight.work and not case.is_empty and all_checks(task):
        runs = check_task(actor, task.id, work=sight.work, leave_to_github=True).checks
    found = _own_doubts(case)
    refusing = [check for check in found if _refuses(check, case)]
    problems += _worded(refusing, case, runs, is_dirty=is_dirty, may_run=may_run)
    problems += [*_conflict_markers(sight), *_unanswered(task, sight, summary)]
    warnings = [
        check for check in found if check not in refusing and check.name != "no_failing_evidence"
    ]
    if problems:
        return Submitted(task.id, False, sight.head, problems, warnings, runs, [])
    if (
        task.branch
        and git.branch_heads().get(sight.work.branch if sight.work else "") != sight.head
    ):
        message = f"{task.id} got another commit while it was being checked. Submit it again."
        raise Refusal("task_changed", message, suggest("submit", task.id, as_=actor.named_role))
    routed = route_review(
        actor,
        task.id,
        no_change=case.needs_no_change,
        submission=Submission(summary=summary),
        sight=sight if task.branch else None,
    )
    asked = [request.to for request in routed.requests]
    return Submitted(task.id, True, routed.commit, [], warnings, runs, asked)


def left_to_submit(task: Task) -> list[str]:
    """Why a task that is in review needs its holder again, in sentences."""
    head = git.branch_heads().get(task.branch, "")
    was_submitted = Submission.objects.filter(task=task, commit=task.commit).exists()
    if not head or (was_submitted and head == task.commit):
        return []
    case = Case(task, sight := look(task), strict=True)
    if not sight.work:
        return []
    if task.commit not in sight.same_change:
        return [f"Its branch has moved on to {sight.head[:12]}, which nobody was asked to review"]
    return [f"{one.name}: {one.detail}" for one in _own_doubts(case) if _refuses(one, case)]


def unsubmitted_head(task: Task) -> str:
    """The head of its work, if that changes something and is not what was submitted."""
    if task.commit and git.branch_heads().get(task.branch) == task.commit:
        return ""
    sight = look(task)
    has_news = sight.work and sight.work.changed and task.commit not in sight.same_change
    return sight.head if has_news else ""


def _own_doubts(case: Case) -> list[Check]:
    checks = run_gates(case.task, Step.MERGE, Step.MERGE_IN_GIT, Step.PROOF, case=case)
    return [check for check in checks if check.name in _ITS_OWN and check.outcome != Outcome.PASS]


def _conflict_markers(sight: Sight) -> Iterator[Check]:
    """Such a commit merges cleanly, and passes every check that does not read the file."""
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


def _unsaved(task: Task, sight: Sight) -> Iterator[Check]:
    workspace = current_workspace()
    branch = sight.work.branch if sight.work else task.branch
    folder = workspace.git_dir and (checkouts().get(branch) if branch else workspace.worktree)
    if folder and (unsaved := unsaved_work(folder)):
        advice = (
            "Resolve its files, and commit" if operation_in(folder) else "Commit that, or remove it"
        )
        yield Check("committed", False, f"{folder} {unsaved}. {advice}")


def _refuses(check: Check, case: Case) -> bool:
    """A stacked branch can be reviewed before the one below it lands."""
    if check.name == "changes" and check.outcome == Outcome.UNKNOWN:
        return _has_no_branch(case)
    is_stacked = check.name == "changes" and case.sight.is_stacked
    return check.name == "branch" or (check.outcome == Outcome.FAIL and not is_stacked)


def _has_no_branch(case: Case) -> bool:
    """As a task that was imported in progress, or moved there without a claim."""
    return bool(current_workspace().git_dir) and not (case.sight.work or case.sight.problem)


def _worded(
    refusing: list[Check], case: Case, runs: list[CheckRun], *, is_dirty: bool, may_run: bool
) -> Iterator[Check]:
    """The verdict's own words and commands are for one who goes step by step."""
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


def _unanswered(task: Task, sight: Sight, summary: str) -> Iterator[Check]:
    for domain, review in standing_of(task).items():
        if review and not approves(review) and review.commit == sight.head and not summary.strip():
            detail = f"{domain} sent this very commit back. Change it, or say why not in --summary"
            yield Check("reviews", False, detail)
