"""Asking git what has changed, and recording it. The plan reads only what this records."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from django.db.models import Exists, Max, OuterRef, Q, QuerySet

from tasks import git
from tasks.actions.edit import edit
from tasks.actions.record_verdict import (
    is_only_under_way,
    may_have_news,
    record_git_state,
    record_revert,
    record_verdict,
)
from tasks.actions.sessions import notice_departures
from tasks.actions.status import move
from tasks.actions.worktrees.folders import narrow_folders
from tasks.core.errors import Refusal, warn
from tasks.core.files import read_json, write_json
from tasks.core.git_process import GitError, without_hooks
from tasks.core.text import a_few
from tasks.git.branches import fetch_if_asked, main_branch
from tasks.git.checkouts import record_worktrees
from tasks.models import Holding, Landing, MergeState, QueueResult, Task
from tasks.models.landing import PASSED_REF, Queued
from tasks.models.proof import LandingMethod, Merging
from tasks.records.backlog import get_task, is_finished, is_open
from tasks.records.landings import LOOKED, SYNCED, Look, Synced, last_look, unmerged_closes
from tasks.records.parents import reasons_to_decide
from tasks.records.readiness import finished_headings
from tasks.records.reviews import approves, standing_of
from tasks.records.stacks import built_on_refusals
from tasks.store.connection import among
from tasks.store.transaction import Writer, write
from tasks.verdict.digests import verdict_digests
from tasks.verdict.git_snapshot import GitSnapshot, inspect_git
from tasks.verdict.queue import queue_candidates, queue_of, remember_passes
from tasks.verdict.recorded import is_handed_in, last_merge_state
from tasks.verdict.results import stored_results
from tasks.verdict.snapshot import load_snapshot
from tasks.verdict.table import judge
from tasks.work.reverts import RevertNews, keep_commits, possibly_reverted, revert_news
from tasks.workspace.actors import Actor
from tasks.workspace.config import CANCELLED, DONE, REVIEW
from tasks.workspace.current import current_config, current_workspace


def sync(actor: Actor) -> list[Synced]:
    """Record what git shows of every task, and return the news.

    Raises GitError without a repository or a main branch.
    """
    fetch_if_asked()
    file, done = current_workspace().safe_folder / SYNCED, []
    before = now = read_json(file, dict[str, str]) or {}
    with _one_look_at_git():
        narrow_folders()
        record_worktrees()
        notice_departures(actor)
        while True:  # Closing a task may be all that its parent was waiting for.
            news, now = _sync_changed_tasks(actor, now)
            done += (news := news or _look_for_reverts(actor) or _close_headings(actor))
            if not news:
                break
        if now != before:
            withdraw_lapsed_pass()
            with suppress(Refusal):  # Without it, the next `sync` only takes longer.
                write_json(file, now)
    with suppress(OSError):
        file.touch()
    return done


def sync_if_possible(actor: Actor) -> list[Synced]:
    """Sync, but return no news if git fails, for a caller that has messages to send anyway."""
    try:
        return sync(actor)
    except GitError as error:
        if error.code not in ("no_git", "base_missing"):
            warn(f"Nothing was synced. {error.message}")
        return []


def record_verdicts(actor: Actor, task_ids: Sequence[str], judged: str) -> None:
    """Record the verdicts of tasks that a command has changed, and has not `judged` itself."""
    record_worktrees()
    with _one_look_at_git():
        _record_each(actor, [task_id for task_id in task_ids if task_id != judged])
        # A task that has never passed is no other's base, and cannot have changed the queue.
        if QueueResult.objects.filter(task__in=among(task_ids), state=Queued.PASSED).exists():
            _record_each(actor, sorted(built_on_refusals(task_ids) - {*task_ids}))
            withdraw_lapsed_pass()


def record_tested(actor: Actor, task_ids: Sequence[str]) -> str:
    """Record the verdicts that a run of the queue has changed. Return what may still be merged."""
    with _one_look_at_git():
        record_worktrees()
        _record_each(actor, task_ids)
        return withdraw_lapsed_pass()


def _record_each(actor: Actor, task_ids: Sequence[str]) -> None:
    for task in map(get_task, task_ids):
        if not is_finished(task):
            seen = inspect_git(task)
            with write(actor) as writer:
                if seen.is_of(task := get_task(task.id)):
                    record_verdict(writer, task, seen)


def withdraw_lapsed_pass(*, afresh: bool = False) -> str:
    """Delete the queue's ref if merging it would land what the verdict no longer allows.

    Return its commit if that may still be merged, and otherwise "". `afresh` judges every task.
    """
    with git.cached():
        commit = current_workspace().git_dir and git.resolve(PASSED_REF)
        if not commit or main_branch().has(commit):
            return ""
        remember_passes(candidates := queue_candidates(afresh=afresh))
        if queue_of(candidates).commit == commit:
            return commit
    with without_hooks():  # It stays if a run of the queue has just replaced it.
        git.git("update-ref", "-d", PASSED_REF, commit, ok=(0, 1))
    return ""


@contextmanager
def _one_look_at_git() -> Iterator[None]:
    """Cache git's answers, with the queue's ref first, so that older branches never judge it."""
    with git.cached():
        if current_workspace().git_dir:
            git.resolve(PASSED_REF)
        yield


def _sync_changed_tasks(
    actor: Actor, before: dict[str, str]
) -> tuple[list[Synced], dict[str, str]]:
    """Look at each task whose digest has changed. Return the news, and the digests that hold."""
    digests, news = verdict_digests(_tasks_to_follow()), []
    for task_id in [task_id for task_id in digests if digests[task_id] != before.get(task_id)]:
        if is_only_under_way(task := get_task(task_id)):
            continue
        if may_have_news(task, seen := inspect_git(task)):
            news += (recorded := _record_task(actor, task_id, seen))
            if recorded:
                del digests[task_id]
        if seen.problem and seen.problem.code not in ("other_clone", "branch_missing"):
            warn(f"{seen.problem.message} {seen.problem.hint}".rstrip())
            digests.pop(task_id, None)
    return news, digests


def _record_task(actor: Actor, task_id: str, seen: GitSnapshot) -> list[Synced]:
    news = []
    with write(actor) as writer:
        task = get_task(task_id)
        if not seen.is_of(task):
            return []
        old, (followed, landing) = task.branch, record_git_state(writer, task, seen)
        if followed:
            news.append(Synced(task.id, "followed", f"from {old or 'main'} to {task.branch}"))
        if landing:
            how = LandingMethod(landing.how).label
            news.append(Synced(task.id, "landed", f"in {landing.commit[:12]}, by {how}"))
        news += _record_revert(writer, task, seen.reverts)
        news += _close(writer, task, seen)
        was = last_merge_state(task)
        if state := record_verdict(writer, task, seen):
            news += _verdict_news(task, was, state)
    return news


def _close_headings(actor: Actor) -> list[Synced]:
    """Close the headings whose children are done. No digest covers them, as they have no work."""
    headings, news = list(finished_headings()), []
    undecided = reasons_to_decide(headings)
    for task in headings:
        if task.id not in undecided and _reason_to_close(task, seen := inspect_git(task)):
            with write(actor) as writer:
                if seen.is_of(task := get_task(task.id)):
                    news += _close(writer, task, seen)
    return news


def _close(writer: Writer, task: Task, seen: GitSnapshot) -> list[Synced]:
    if not (reason := _reason_to_close(task, seen)):
        return []
    move(writer, task, DONE, reason=reason, seen=seen)
    if seen.landing:
        edit(writer, task, {"closed_commit": seen.landing.commit})
    return [Synced(task.id, "closed", "its verdict holds")]


def _reason_to_close(task: Task, seen: GitSnapshot) -> str:
    """Return why the task is over, if its verdict holds and nobody has to decide. Otherwise ""."""
    states = current_config().states
    if is_finished(task) or DONE not in states.terminal or not states.permits(task.status, DONE):
        return ""
    if not (reason := _why_it_is_over(task, seen)):
        return ""
    snapshot = load_snapshot(task, seen, closer=Actor())
    if not seen.landing and (not snapshot.needs_no_change or reasons_to_decide([task])):
        return ""
    return reason if not snapshot.is_reopened and judge(snapshot).ready else ""


def _why_it_is_over(task: Task, seen: GitSnapshot) -> str:
    if landing := seen.landing:
        is_unsent = landing.how == LandingMethod.DIRECT and not task.commit
        return "" if is_unsent or landing.how == LandingMethod.REPORTED else "It has landed."
    if task.no_change and (task.status == REVIEW or REVIEW not in current_config().states.allowed):
        return "It has nothing to land."
    is_over = not (task.owner or task.branch) and finished_headings().filter(id=task.id).exists()
    return "Its children are done." if is_over else ""


def _verdict_news(task: Task, was: MergeState | None, state: MergeState) -> Iterator[Synced]:
    had_conflict = was and was.state == Merging.CONFLICT
    if state.state == Merging.CONFLICT:
        if not (was and had_conflict and was.files == state.files):
            yield Synced(task.id, "conflict", f"with {state.base}: {a_few(state.files)}")
    elif state.state == Merging.CLEAN:
        if was and had_conflict:
            yield Synced(task.id, "clean", f"it no longer conflicts with {was.base}")
        approvals = standing_of(task).values()
        if approvals and all(map(approves, approvals)) and was and was.commit != state.commit:
            moved = (result for result in stored_results(state.checks) if result.name == "head")
            yield from (Synced(task.id, "moved", result.detail) for result in moved)


def _look_for_reverts(actor: Actor) -> list[Synced]:
    """Look at the landings that may have left main, or come back, since the last look."""
    main, news = main_branch(), list[Synced]()
    look = Look(main.tips, Landing.objects.aggregate(last=Max("id"))["last"])
    if look == last_look():
        return []
    for task in map(get_task, sorted(possibly_reverted(main))):
        found = revert_news(task)
        if found.revert:
            keep_commits(found.revert)
        if found.revert or found.landing:
            with write(actor) as writer:
                news += _record_revert(writer, task, found)
    with suppress(Refusal):
        write_json(current_workspace().safe_folder / LOOKED, look)
    return news


def _record_revert(writer: Writer, task: Task, found: RevertNews) -> Iterator[Synced]:
    if (revert := record_revert(writer, task, found)) and revert.is_gone:
        yield Synced(task.id, "reverted", f"it was {revert.words}")
    elif revert:
        yield Synced(task.id, "restored", "its reverted change is back")


def _tasks_to_follow() -> QuerySet[Task]:
    claimed = Exists(Holding.objects.filter(task=OuterRef("id")))
    landed = Exists(Landing.objects.filter(task=OuterRef("id")))
    # A task that was closed before its merge is followed until it lands.
    closed_early = Q(claimed, ~landed, id__in=Holding.objects.exclude(branch="").values("task"))
    closed_early |= Q(id__in=unmerged_closes().values("task"))
    has_work = ~Q(branch="") | Q(claimed) | is_handed_in()
    return Task.objects.filter((is_open() & has_work) | (closed_early & ~Q(status=CANCELLED)))
