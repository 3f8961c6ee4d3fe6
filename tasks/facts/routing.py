"""Asking for reviews: which domains, and of which commit."""

from contextlib import suppress

from django.db.models import Q

from tasks import git
from tasks.actors import Actor
from tasks.backlog.editing import edit
from tasks.backlog.selectors import get_task, is_finished
from tasks.backlog.status import move
from tasks.config import REVIEW
from tasks.errors import Refusal, warn
from tasks.facts.selectors import reviews_of
from tasks.facts.standing import awaited_domains, needed_domains
from tasks.facts.structs import HandoffRow, RoutedReview
from tasks.landing.selectors import was_reverted
from tasks.lanes.changes import missing_branch
from tasks.lanes.structs import some_files
from tasks.lanes.work import find_work
from tasks.models import Event, Handoff, Review, StatusChange, Submission, Task
from tasks.models.event import NOTIFIED
from tasks.models.facts import Purpose
from tasks.store.transaction import write
from tasks.structs import row_of
from tasks.suggestions import reopen_reverted
from tasks.verdict.git_snapshot import GitSnapshot, inspect_git
from tasks.verdict.recording import carry_approvals, follow, record_verdict
from tasks.workspace import current_config


def route_review(
    actor: Actor,
    task_id: str,
    *,
    no_change: bool = False,
    reason: str = "",
    reopen: bool = False,
    commit: str = "",
    asks_again: bool = True,
    submission: Submission | None = None,
    seen: GitSnapshot | None = None,
) -> RoutedReview:
    """Send the head of the task's branch for review or, if it has none, `commit` or HEAD.

    Without `asks_again`, a first entry into review keeps the requests that were made by hand.
    `submit` gives the summary for the reviewers, and what git showed of the commit that it checked.
    """
    config = current_config()
    task = get_task(task_id)
    if reopen and Task.objects.filter(was_reverted(), id=task.id).exists():
        message = f"{task.id} was reverted, so it has nothing to review. Start it again."
        raise Refusal("reverted", message, reopen_reverted(config, task.id, task.status))
    seen = seen or _inspect(task, commit)
    commit, work = seen.head or (_head(task) if task.branch else task.commit), seen.work
    if work and (paths := [file.path for file in work.changes.files if file.uncommitted]):
        warn(f"The review leaves out what is not committed: {some_files(paths)}.")
    if work and no_change and work.changed:
        warn(f"{task.id} changes {some_files(work.changes.paths)}, so --no-change waives nothing.")
        no_change = False
    with write(actor) as writer:
        task = get_task(task_id)
        asked = [] if asks_again or not _was_asked_by_hand(task) else task.review_domains
        follow(writer, task, seen)
        carry_approvals(writer, task, seen)
        domains = needed_domains(task, seen.changes, reviews_of([task.id]))
        edit(writer, task, {"review_domains": domains, "commit": commit or task.commit})
        task.fork, task.no_change = seen.fork, no_change
        writer.save(task)
        if REVIEW in config.states.allowed or is_finished(task):
            move(writer, task, REVIEW, reason=reason, reopen=reopen)
        payload = f"Review {task.id}" + (f" at {task.commit[:12]}." if task.commit else ".")
        if no_change:
            payload += " It is meant to change no file."
        if submission:
            submission.task, submission.commit = task, task.commit
            payload = f"{payload}\n\n{writer.append(submission).summary}".rstrip()
        requests = [
            writer.append(
                Handoff(task=task, to=domain, purpose=Purpose.REVIEW_REQUEST, payload=payload)
            )
            for domain in awaited_domains(task)
            if domain not in asked
        ]
        record_verdict(writer, task, seen)
    shown = [row_of(HandoffRow, request) for request in requests]
    return RoutedReview(task.id, task.id, task.status, task.commit, domains, shown)


def _was_asked_by_hand(task: Task) -> bool:
    events = Event.objects.filter(task=task)
    has_history = Q(kind=Review.event_kind) | Q(kind=StatusChange.event_kind, subject=REVIEW)
    messages = events.filter(kind__in=[Handoff.event_kind, NOTIFIED])
    return messages.exists() and not events.filter(has_history).exists()


def _head(task: Task) -> str:
    if head := git.resolve(f"refs/heads/{task.branch}"):
        return head
    raise missing_branch(task.branch, task.id)


def _inspect(task: Task, commit: str) -> GitSnapshot:
    if not task.branch:  # What it sends is the current commit, unless its work is on a branch now.
        with suppress(git.GitError):
            work = find_work(task)
            if not (work and work.branch):
                task.commit, task.fork = commit or git.resolve("HEAD") or task.commit, ""
    seen = inspect_git(task)
    # Without its changed files, a review can still be asked for if no route depends on them.
    is_lost = seen.problem and seen.problem.code in ("branch_moved", "other_clone")
    if seen.problem and (is_lost or (task.branch and current_config().review_routes)):
        raise seen.problem
    return seen
