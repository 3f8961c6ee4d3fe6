"""Moving a task from one state to another: into review, and past its transitions and gates."""

from contextlib import suppress

from django.db.models import Q

from tasks import git
from tasks.actors import Actor
from tasks.backlog.closing import check_closing, refuse_pending_handbacks
from tasks.backlog.editing import edit
from tasks.backlog.restarting import restart_if_reverted
from tasks.backlog.selectors import check_status, get_task, is_finished, task_row
from tasks.backlog.structs import TaskRow
from tasks.config import BLOCKED, CANCELLED, REVIEW, TODO
from tasks.contract.guards import guard_edit, guard_override, hiding_fields
from tasks.errors import Refusal, suggest, warn
from tasks.facts.selectors import reviews_of
from tasks.facts.standing import awaited_domains, needed_domains
from tasks.facts.structs import HandoffRow, RoutedReview
from tasks.landing.reverts import RevertNews, keep_commits, revert_news
from tasks.landing.selectors import was_reverted
from tasks.lanes.changes import missing_branch
from tasks.lanes.structs import some_files
from tasks.lanes.work import find_work
from tasks.models import Event, Handoff, Review, StatusChange, Submission, Task
from tasks.models.event import NOTIFIED
from tasks.models.facts import Purpose
from tasks.placeholders import Placeholder
from tasks.store.transaction import Writer, write
from tasks.structs import row_of
from tasks.verdict.git_snapshot import GitSnapshot, inspect_git, unasked
from tasks.verdict.recording import (
    carry_approvals,
    follow,
    record_git_state,
    record_revert,
    record_verdict,
)
from tasks.workspace import current_config


def set_status(
    actor: Actor,
    task_id: str,
    status: str,
    *,
    reason: str = "",
    commit: str = "",
    reopen: bool = False,
    override: bool = False,
) -> TaskRow:
    status, commit, config = check_status(status), git.commit_name(commit), current_config()
    task = get_task(task_id)
    if override:
        _check_override(actor, task, status, reason)
    field = "closed_commit" if status in config.states.terminal else "commit"
    values = {field: commit} if commit else {}
    hiding = hiding_fields(actor, task, values)
    starts_again = reopen and _notice_a_revert(actor, task)
    if status == REVIEW and task.status != REVIEW and not starts_again:
        guard_edit(actor, task, values, hiding)
        send_for_review(
            actor, task.id, reason=reason, reopen=reopen, commit=commit, asks_again=False
        )
        return task_row(get_task(task.id))
    seen = inspect_git(task) if _finishes(status) and task.status != status else unasked()
    with write(actor) as writer:
        task = get_task(task_id)
        if not seen.is_of(task):
            message = f"{task.id} was pointed at other commits just now. Look at it again."
            raise Refusal("task_changed", message, suggest("merge-ready", task.id))
        guard_edit(actor, task, values, hiding)
        record_git_state(writer, task, seen, closing=True)
        move(writer, task, status, reason=reason, reopen=reopen, seen=seen, override=override)
        if values:
            edit(writer, task, values, hiding=hiding)
        return task_row(task)


def send_for_review(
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
    """Move a task to review, and ask each domain that it needs.

    `submit`, `route review` and `set-status review` all end here. What is sent is the head of the
    task's branch or, if it has none, `commit` or HEAD.

    `set-status` turns `asks_again` off, so that a first entry into review keeps the requests that
    were made by hand. `submit` gives its `submission`, and as `seen` the commit that it checked.
    """
    task = get_task(task_id)
    seen = seen or _inspect_for_review(task, commit)
    commit, work = seen.head or (_branch_head(task) if task.branch else task.commit), seen.work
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
        if REVIEW in current_config().states.allowed or is_finished(task):
            move(writer, task, REVIEW, reason=reason, reopen=reopen)
        if submission:
            submission.task, submission.commit = task, task.commit
            writer.append(submission)
        payload = _request_text(task, submission)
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


def move(
    writer: Writer,
    task: Task,
    status: str,
    *,
    reason: str = "",
    reopen: bool = False,
    seen: GitSnapshot | None = None,
    override: bool = False,
) -> None:
    """The one place where a status changes. To stay changes nothing, but why it is blocked."""
    if status not in current_config().states.terminal and (reopen or status == TODO):
        status = restart_if_reverted(writer, task, status)
    if status == task.status and not (status == BLOCKED and reason):
        return
    _check_move(task, status, reason, reopen)
    closing, facts = status in current_config().states.terminal, []
    if _finishes(status):
        excuse = reason if override else ""
        facts = check_closing(writer.actor, task, status, seen or unasked(), excuse)
    elif closing:
        refuse_pending_handbacks(task, status)
    for fact in (StatusChange(task=task, old=task.status, new=status, reason=reason), *facts):
        writer.append(fact)
    task.status, task.updated_at = status, writer.now
    task.closed_at = writer.now if closing else None
    if status == TODO:
        task.claimed_at, task.caller = None, ""
    writer.save(task)
    if status == TODO:
        edit(writer, task, {"owner": "", "seat": ""}, reason=reason)
    if task.closed_commit and not closing:
        edit(writer, task, {"closed_commit": ""})


def _notice_a_revert(actor: Actor, task: Task) -> bool:
    """Record a revert that no `sync` has seen, and return whether the task's change is gone."""
    news = RevertNews()
    with suppress(git.GitError):
        news = revert_news(task)
    if news.revert:
        keep_commits(news.revert)
        with write(actor) as writer:
            record_revert(writer, task, news)
    return Task.objects.filter(was_reverted(), id=task.id).exists()


def _check_move(task: Task, status: str, reason: str, reopen: bool) -> None:
    config = current_config()
    if is_finished(task) and not reopen:
        raise Refusal(
            "task_finished",
            f"{task.id} is {task.status}. Leaving a terminal state needs --reopen.",
            suggest("set-status", task.id, status, reopen=True, reason=reason),
        )
    if status != task.status and not config.states.permits(task.status, status):
        others = [one for one in config.states.allowed if config.states.permits(task.status, one)]
        raise Refusal(
            "invalid_transition",
            f"[states] transitions does not let {task.id} go from {task.status} to {status}. "
            f"It can go to: {', '.join(others) or 'nothing'}.",
            suggest("set-status", task.id, others[0]) if others else "",
        )
    if status == BLOCKED and config.gates.require_blocked_reason and not reason.strip():
        raise Refusal(
            "reason_required",
            f"Blocking {task.id} needs --reason.",
            suggest("set-status", task.id, BLOCKED, reason=Placeholder.WHY, reopen=reopen),
        )


def _finishes(status: str) -> bool:
    return status != CANCELLED and status in current_config().states.terminal


def _check_override(actor: Actor, task: Task, status: str, reason: str) -> None:
    if not _finishes(status):
        raise Refusal("usage", f"--override is for finishing a task, and not for {status}.")
    if not reason.strip():
        raise Refusal("reason_required", "An override needs --reason, which stays on the task.")
    guard_override(actor, task)


def _request_text(task: Task, submission: Submission | None) -> str:
    text = f"Review {task.id}" + (f" at {task.commit[:12]}." if task.commit else ".")
    if task.no_change:
        text += " It is meant to change no file."
    return f"{text}\n\n{submission.summary}".rstrip() if submission else text


def _was_asked_by_hand(task: Task) -> bool:
    events = Event.objects.filter(task=task)
    has_history = Q(kind=Review.event_kind) | Q(kind=StatusChange.event_kind, subject=REVIEW)
    messages = events.filter(kind__in=[Handoff.event_kind, NOTIFIED])
    return messages.exists() and not events.filter(has_history).exists()


def _branch_head(task: Task) -> str:
    if head := git.resolve(f"refs/heads/{task.branch}"):
        return head
    raise missing_branch(task.branch, task.id)


def _inspect_for_review(task: Task, commit: str) -> GitSnapshot:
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
