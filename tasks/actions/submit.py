"""`fairway submit`: proving a change, and only then sending it for review."""

from contextlib import suppress

from msgspec import Struct, structs

from tasks import git
from tasks.actions.check import find_target, named_or_current_task, run_checks, update_submodules_of
from tasks.actions.guards import guard_submission
from tasks.actions.status import send_for_review
from tasks.core.errors import Refusal, suggest
from tasks.core.git_process import GitError, without_hooks
from tasks.core.text import a_few
from tasks.git.branches import main_branch
from tasks.git.changes import uncommitted
from tasks.git.checkouts import checkouts
from tasks.git.unsaved import operation_in, unsaved_work
from tasks.models import Submission, Task
from tasks.models.facts import Result
from tasks.records.backlog import is_finished
from tasks.records.checks import CheckRun, all_checks
from tasks.records.holders import lost_tasks, tasks_held_by
from tasks.store.connection import note_judged
from tasks.verdict.git_snapshot import GitSnapshot, inspect_git
from tasks.verdict.results import GateResult, Stage
from tasks.verdict.snapshot import load_snapshot
from tasks.verdict.table import BUILDERS_GATES, judge
from tasks.workspace.actors import Actor
from tasks.workspace.config import TODO
from tasks.workspace.current import current_config, current_workspace


class Submitted(Struct):
    task_id: str
    ok: bool  # It was sent for review.
    commit: str
    problems: list[GateResult]
    warnings: list[GateResult]
    checks: list[CheckRun]
    requested: list[str]  # the domains that were asked
    review_domains: list[str] = []  # with those whose approval still stands


def submit(
    actor: Actor,
    task_id: str = "",
    *,
    summary: str = "",
    no_change: bool = False,
    may_run: bool = True,
) -> Submitted:
    """Run the task's checks, judge it, and send it for review unless a gate stops that.

    Without `may_run`, the required checks must have passed on this tree before.
    """
    task = named_or_current_task(actor, task_id or _lost_here(actor))
    if is_finished(task) or task.status == TODO:
        hint = suggest("next", as_=actor.named_role)
        raise Refusal("not_started", f"{task.id} is {task.status}, so has nothing to submit.", hint)
    guard_submission(actor, task)
    task.no_change = no_change

    # Look at the work, and run its checks.
    with without_hooks(unless=may_run):
        update_submodules_of(task)
    with git.cached():
        seen = inspect_git(task)
        heads_before = git.branch_heads() if seen.work else {}
        unsaved = _describe_unsaved(task, seen)
        has_changes = seen.work.changed if seen.work else not current_config().gates.git
        needs_checks = may_run and not unsaved and has_changes and all_checks(task)
        target = needs_checks and find_target(task, leave_to_github=True)
    runs = run_checks(actor, target).checks if target else []

    # Judge it by the gates that its builder can meet.
    snapshot = load_snapshot(task, seen)
    snapshot.stage, snapshot.summary, snapshot.unsaved = Stage.SUBMIT, summary, unsaved
    judged = judge(snapshot)
    warnings = [result for result in judged.warnings if result.name in BUILDERS_GATES]
    if not judged.ready:
        problems = _for_the_builder(judged.unmet, runs, may_run=may_run)
        return Submitted(task.id, False, seen.head, problems, warnings, runs, [])

    # Send the commit that was checked, and no later one.
    heads = git.branch_heads() if seen.work else {}
    if seen.work and seen.work.branch and heads.get(seen.work.branch) != seen.head:
        message = f"{task.id} got another commit while it was being checked. Submit it again."
        raise Refusal("task_changed", message, suggest("submit", task.id, as_=actor.named_role))
    routed = send_for_review(
        actor,
        task.id,
        no_change=snapshot.needs_no_change,
        submission=Submission(summary=summary),
        seen=seen if task.branch else None,
    )
    if heads == heads_before and _nothing_moved(seen):
        note_judged(task.id)
    asked = [request.to for request in routed.requests]
    return Submitted(task.id, True, routed.commit, [], warnings, runs, asked, routed.review_domains)


def _lost_here(actor: Actor) -> str:
    """Return the id of a task that has moved away from an agent that now holds none, or ""."""
    if tasks_held_by(actor):
        return ""
    return next((task.id for task in lost_tasks(actor)), "")


def _describe_unsaved(task: Task, seen: GitSnapshot) -> str:
    """Describe uncommitted files in the task's worktree, or an unfinished merge or rebase."""
    workspace = current_workspace()
    branch = seen.work.branch if seen.work else task.branch
    folder = workspace.git_dir and (checkouts().get(branch) if branch else workspace.worktree)
    if not (folder and current_config().gates.git and (cause := unsaved_work(folder))):
        return ""
    advice = (
        "Resolve its files, and commit" if operation_in(folder) else "Commit that, or remove it"
    )
    return f"{folder} {cause}. {advice}"


def _for_the_builder(
    unmet: list[GateResult], runs: list[CheckRun], *, may_run: bool
) -> list[GateResult]:
    """Leave out what only follows from uncommitted work, and the advice to run the checks."""
    names = {result.name for result in unmet}
    failed = [run.name for run in runs if run.result != Result.PASS]
    problems = []
    for result in sorted(unmet, key=lambda result: result.name != "committed"):
        if result.name == "checks" and failed:
            result = structs.replace(result, detail=f"{a_few(failed)} did not pass", command="")
        elif result.name == "checks" and result.command and not may_run:
            detail = f"{result.detail}. This server runs none without --allow-checks"
            result = structs.replace(result, detail=detail)
        elif (result.name == "checks" and names & {"committed", "changes"}) or (
            result.name == "changes" and "committed" in names
        ):
            continue
        problems.append(result)
    return problems


def _nothing_moved(seen: GitSnapshot) -> bool:
    """Return whether main stayed where it was while the checks ran, and they left no file."""
    with suppress(GitError):
        if seen.work and [side for side, _merge in seen.merges] == main_branch().sides:
            worktree = seen.work.changes.worktree
            return not (worktree and uncommitted(worktree))
    return False


# What `next` and the hooks ask about a submission


@git.cached()
def unsubmitted_head(task: Task) -> str:
    """Return the head of the task's work, if that has a change that was not submitted."""
    if task.commit and git.branch_head(task.branch) == task.commit:
        return ""
    seen = inspect_git(task)
    has_news = seen.work and seen.work.changed and task.commit not in seen.same_change
    return seen.head if has_news else ""
