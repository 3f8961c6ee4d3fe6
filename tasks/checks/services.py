"""`fairway check`: running a task's required checks, and recording what they showed."""

from collections.abc import Iterator
from pathlib import Path

from django.db.models import Q
from msgspec import to_builtins

from tasks import git
from tasks.actors import Actor
from tasks.backlog.selectors import get_task, unfinished
from tasks.checks.comparing import compare
from tasks.checks.gates import of_the_tests
from tasks.checks.places import checkout_of, head_of, is_as_committed, refuse_dirty
from tasks.checks.running import Run, keep, kept, run_in
from tasks.checks.selectors import all_checks, comparison_of, required_checks, runs_of
from tasks.checks.structs import CheckReport, CheckRun
from tasks.config import IN_PROGRESS, RequiredCheck
from tasks.errors import Refusal, suggest
from tasks.facts.observing import recording
from tasks.facts.selectors import counted_evidence
from tasks.lanes.changes import Changes
from tasks.lanes.work import Work, committed_work
from tasks.models import Comparison, Evidence, Task
from tasks.models.facts import Result
from tasks.privacy import mask
from tasks.store.opening import reopen
from tasks.store.transaction import write
from tasks.workspace import current_workspace


def check_task(
    actor: Actor,
    task_id: str = "",
    *,
    again: bool = False,
    scratch: bool = False,
    work: Work | None = None,
    leave_to_github: bool = False,
) -> CheckReport:
    """`work` saves finding it again, if the caller has just done so."""
    task = get_task(task_id) if task_id else held_here(actor)
    if not all_checks(task):
        config = current_workspace().config_path
        raise Refusal(
            "no_checks",
            f'No check is configured. Add to {config}:\n[[checks]]\nname = "tests"\n'
            'run = "make test"',
        )
    if not leave_to_github and not any(check.run for check in all_checks(task)):
        message = "Every check is left to GitHub, and has no `run`. A sync reads their results."
        raise Refusal("no_checks", message, suggest("sync"))
    work = work or committed_work(task)
    commit = work.changes.head if work else git.resolve(task.commit or "HEAD")
    here = git.worktree_of(work.branch) if work and work.branch else current_workspace().worktree
    worktree = None if scratch else here
    if not (commit and git.resolve(commit)):
        raise Refusal("no_commit", f"{task.id} has no commit here to check.")
    if worktree and head_of(worktree) == commit:
        refuse_dirty(worktree)
    needed = [
        check
        for check in required_checks(task, work.changes if work else None)
        if check.run and not (check.github and leave_to_github)
    ]
    tree = git.tree_of(commit)
    runs = list(_run_all(actor, task, needed, commit, tree, worktree, again))
    is_ok = all(one.result == Result.PASS for one in runs)
    if is_ok and work and work.changed:
        for check in needed:
            _compare(actor, task, check, work.changes, again)
    findings = list(of_the_tests(task, needed, tree)) if is_ok and work and work.changed else []
    return CheckReport(task.id, commit, tree, is_ok, runs, findings)


def held_here(actor: Actor) -> Task:
    branch = git.current_branch()
    here = unfinished().filter(
        Q(branch=branch) & ~Q(branch="")
        | Q(seat=actor.seat)
        | Q(caller=actor.seat, owner=actor.role)
    )
    at_work = here.filter(status=IN_PROGRESS)
    for tasks in (here, here.filter(branch=branch), at_work.filter(branch=branch), at_work):
        if len(found := list(tasks.order_by("key")[:2])) == 1:
            return found[0]
    started = unfinished().filter(caller=actor.seat).order_by("key").first()
    if started and not here.exists():
        message = (
            f"{started.id} was started from here by {started.owner}, so add --as {started.owner}."
        )
        raise Refusal("task_required", message)
    held = "several tasks" if here.exists() else "no task"
    raise Refusal("task_required", f"This worktree holds {held}, so name one.", suggest("list"))


def _run_all(
    actor: Actor,
    task: Task,
    needed: list[RequiredCheck],
    commit: str,
    tree: str,
    worktree: Path | None,
    again: bool,
) -> Iterator[CheckRun]:
    def is_due(check: RequiredCheck) -> bool:
        lacks_report = _wants_comparing(task, check, tree) and not kept(check, tree)
        return again or lacks_report or not runs_of(check, tree, counted_evidence(task)).passed

    if not any(map(is_due, needed)):
        yield from (_run_of(task, check, tree, ran=False) for check in needed)
        return
    with checkout_of(commit, worktree) as folder:
        for check in needed:
            run = _run(actor, task, check, commit, tree, folder) if is_due(check) else None
            yield _run_of(task, check, tree, ran=bool(run), tail=run.tail if run else "")
            if run and run.interrupted:
                return


def _run(
    actor: Actor, task: Task, check: RequiredCheck, commit: str, tree: str, folder: Path
) -> Run:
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
                )
            )
    if result == Result.PASS and (check.junit or check.tests):
        keep(check, tree, run)
    return run


def _wants_comparing(task: Task, check: RequiredCheck, tree: str) -> bool:
    return bool(check.junit or check.tests) and not comparison_of(task, check, tree)


def _compare(actor: Actor, task: Task, check: RequiredCheck, changes: Changes, again: bool) -> None:
    tree = git.tree_of(changes.head)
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
