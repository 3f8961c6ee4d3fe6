"""What `merge-ready` asks git about a task's branch: its head, its scope and a clean merge."""

from collections.abc import Iterator

from tasks.errors import Refusal, suggest
from tasks.gates import Check, Outcome
from tasks.git import same_commit
from tasks.lanes.checkouts import checkouts, git_on
from tasks.lanes.scope import ScopeCheck, scope_check
from tasks.lanes.structs import some_files
from tasks.models import Task
from tasks.verdict.case import Case
from tasks.verdict.sight import look


def branch(task: Task, case: Case | None = None) -> Iterator[Check]:
    case = case or Case(task, look(task))
    work, problem = case.sight.work, case.sight.problem
    if problem and (task.branch or problem.code == "branch_moved"):
        yield Check("branch", False, problem.message, problem.hint, Outcome.UNKNOWN)
    if not work or not (work.branch or work.changed):
        return
    if work.branch and not work.landing:
        yield _head(case, work.branch)
    try:
        scope = _scope(scope_check(task, work.changes, ask_git=False))
    except Refusal as error:
        scope = Check("branch", False, error.message, error.hint, Outcome.UNKNOWN)
    for check in [scope, *([] if work.landing else [_clean_merge(case)])]:
        yield (
            check
            if work.branch or check.ok
            else case.finding(check.name, check.detail, check.command)
        )


def _head(case: Case, branch: str) -> Check:
    task, head = case.task, case.sight.head
    if branch != task.branch:
        branch += f" (once {task.branch or 'no branch'})"
    if task.commit and same_commit(task.commit, head):
        return Check("head", True, f"{branch} is at the task's commit, {head[:12]}")
    if task.commit in case.sight.same_change:
        detail = f"{branch} is at {head[:12]}, the same change as its commit {task.commit[:12]}"
        return Check("head", True, detail)
    wanted = (
        f"task's commit is {task.commit[:12]}"
        if task.commit
        else "task has sent no commit for review"
    )
    detail, fix = (
        f"{branch} is at {head[:12]}, and the {wanted}",
        suggest("route", "review", task.id),
    )
    if case.strict:  # The other checks judge the head itself, and refuse it if they must.
        return Check("head", True, detail, fix, Outcome.WARN)
    return Check("head", False, detail, fix)


def _scope(scope: ScopeCheck) -> Check:
    if scope.ok:
        drift = f"; outside its paths: {some_files(scope.drift)}" if scope.drift else ""
        return Check("scope", True, f"no forbidden file changed{drift}")
    detail = f"it changed what it must not touch: {some_files(scope.violations)}"
    return Check("scope", False, detail, suggest("scope", "check", scope.task_id), looks=True)


def _clean_merge(case: Case) -> Check:
    names = " and ".join(side.name for side, _merge in case.sight.merges)
    diverged = f"{names} have diverged, and " if len(case.sight.merges) > 1 else ""
    for side, merge in case.sight.merges:
        if not merge.clean:
            fix = git_on(case.task.branch, checkouts(), "merge", side.name)
            detail = f"{diverged}it conflicts with {side.name}: {some_files(merge.files)}"
            return Check("clean_merge", False, detail, fix)
    if diverged:
        detail = f"{diverged}it merges cleanly into each"
        return Check("clean_merge", True, detail, "", Outcome.WARN)
    return Check("clean_merge", True, f"it merges cleanly into {names}")
