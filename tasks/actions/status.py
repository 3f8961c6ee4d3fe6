"""Moving a task to another state: past its transitions, into review, or back to work."""

from contextlib import suppress

from django.db.models import Q

from tasks import git
from tasks.actions.closing import check_override, closing_facts, finishes, refuse_pending_handbacks
from tasks.actions.edit import edit
from tasks.actions.guards import (
    guard_edit,
    guard_escalated,
    guard_move,
    guard_rules,
    guard_submission,
    hiding_fields,
    is_own_work,
    may_close_by_hand,
)
from tasks.actions.record_verdict import (
    carry_approvals,
    follow_work,
    record_git_state,
    record_revert,
    record_verdict,
)
from tasks.core.errors import Refusal, ShellCommand, suggest, warn
from tasks.core.git_process import GitError
from tasks.core.names import numbered
from tasks.core.structs import row_of
from tasks.core.suggestions import Placeholder
from tasks.core.text import a_few
from tasks.git.branches import main_branch
from tasks.git.changes import missing_branch
from tasks.models import (
    Checkpoint,
    Event,
    FieldChange,
    Handoff,
    Lane,
    Review,
    StatusChange,
    Submission,
    Task,
)
from tasks.models.event import NOTIFIED
from tasks.models.facts import ESCALATED, CheckpointKind, CheckpointState, Purpose
from tasks.models.proof import Reverted
from tasks.records.backlog import TaskRow, check_status, get_task, is_finished, task_row
from tasks.records.escalations import escalation_of
from tasks.records.facts import HandoffRow, RoutedReview, reviews_of
from tasks.records.landings import latest_revert, open_reverts, was_reverted
from tasks.records.reviews import awaited_domains, needed_domains
from tasks.store.transaction import Writer, write
from tasks.verdict.git_snapshot import GitSnapshot, inspect_git, unasked
from tasks.work.commits import find_work
from tasks.work.reverts import RevertNews, keep_commits, revert_news
from tasks.workspace.actors import Actor, suggest_as
from tasks.workspace.config import BLOCKED, CANCELLED, REVIEW, TODO
from tasks.workspace.current import current_config

_REVERT_REASON = "Its change was reverted."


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
        check_override(actor, task, status, reason)
    guard_move(actor, task, status)
    field = "closed_commit" if status in config.states.terminal else "commit"
    values = {field: commit} if commit else {}
    hiding = hiding_fields(actor, task, values)
    starts_again = reopen and notice_a_revert(actor, task)
    if status == REVIEW and task.status != REVIEW and not starts_again:
        guard_edit(actor, task, values, hiding)
        send_for_review(
            actor, task.id, reason=reason, reopen=reopen, commit=commit, asks_again=False
        )
        return task_row(get_task(task.id))
    seen = inspect_git(task) if finishes(status) and task.status != status else unasked()
    with write(actor) as writer:
        task = get_task(task_id)
        if not seen.is_of(task):
            message = f"{task.id} was pointed at other commits just now. Look at it again."
            raise Refusal("task_changed", message, suggest("merge-ready", task.id))
        guard_edit(actor, task, values, hiding)
        if status == CANCELLED:
            guard_escalated(actor, task)
        record_git_state(writer, task, seen, closing=True)
        move(writer, task, status, reason=reason, reopen=reopen, seen=seen, override=override)
        if values:
            edit(writer, task, values, hiding=hiding)
        return task_row(task)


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
    """Change a task's status, which nothing else does.

    A move to the same status records nothing, except a new reason for being blocked.
    """
    if status not in current_config().states.terminal and (reopen or status == TODO):
        status = restart_if_reverted(writer, task, status)
    if status == task.status and not (status == BLOCKED and reason):
        return
    _check_move(task, status, reason, reopen)
    closing, facts = status in current_config().states.terminal, []
    if finishes(status):
        guard_rules(writer.actor)
        excuse = reason if override else ""
        facts = closing_facts(writer.actor, task, status, seen or unasked(), excuse)
    elif closing:
        refuse_pending_handbacks(task, status)
    elif status == TODO:
        allow_more_rounds(writer, task, "Released to another builder.", not_for=task.seat)
    for fact in (StatusChange(task=task, old=task.status, new=status, reason=reason), *facts):
        writer.append(fact)
    task.status, task.updated_at = status, writer.now
    task.closed_at = writer.now if closing else None
    if status == TODO:
        task.claimed_at, task.caller, task.no_change = None, "", False
    writer.save(task)
    if status == TODO:
        edit(writer, task, {"owner": "", "seat": ""}, reason=reason)
    if task.closed_commit and not closing:
        edit(writer, task, {"closed_commit": ""})


def _check_move(task: Task, status: str, reason: str, reopen: bool) -> None:
    config = current_config()
    if is_finished(task) and not reopen:
        raise Refusal(
            "task_finished",
            f"{task.id} is {task.status}. Leaving a terminal state needs --reopen.",
            suggest("set-status", task.id, status, reopen=True, reason=reason),
        )
    if status != task.status and not config.states.permits(task.status, status):
        others = [
            state for state in config.states.allowed if config.states.permits(task.status, state)
        ]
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


def allow_more_rounds(writer: Writer, task: Task, summary: str, *, not_for: str = "") -> None:
    """End the task's escalation, if it has one and the coordinator is acting.

    `next` will not give the task to the seat `not_for`.
    """
    if escalation_of(task) and may_close_by_hand(writer.actor, task):
        writer.append(
            Checkpoint(
                task=task,
                kind=CheckpointKind.WAIT_ACK,
                state=CheckpointState.DONE,
                label=ESCALATED,
                owner=writer.actor.role,
                target=not_for,
                summary=summary,
            )
        )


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
        warn(f"The review leaves out what is not committed: {a_few(paths)}.")
    if work and no_change and work.changed:
        warn(f"{task.id} changes {a_few(work.changes.paths)}, so --no-change waives nothing.")
        no_change = False
    with write(actor) as writer:
        task = get_task(task_id)
        guard_submission(actor, task)
        allow_more_rounds(writer, task, "Sent for review again.")
        asked = [] if asks_again or not _was_asked_by_hand(task) else task.review_domains
        follow_work(writer, task, seen)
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


def _inspect_for_review(task: Task, commit: str) -> GitSnapshot:
    if not task.branch:  # What it sends is the current commit, unless its work is on a branch now.
        with suppress(GitError):
            work = find_work(task)
            if not (work and work.branch):
                task.commit, task.fork = commit or git.resolve("HEAD") or task.commit, ""
    seen = inspect_git(task)
    # Without its changed files, a review can still be asked for if no route depends on them.
    is_lost = seen.problem and seen.problem.code in ("branch_moved", "other_clone")
    if seen.problem and (is_lost or (task.branch and current_config().review_routes)):
        raise seen.problem
    return seen


def _branch_head(task: Task) -> str:
    if head := git.resolve(f"refs/heads/{task.branch}"):
        return head
    raise missing_branch(task.branch, task.id)


def _was_asked_by_hand(task: Task) -> bool:
    events = Event.objects.filter(task=task)
    has_history = Q(kind=Review.event_kind) | Q(kind=StatusChange.event_kind, subject=REVIEW)
    messages = events.filter(kind__in=[Handoff.event_kind, NOTIFIED])
    return messages.exists() and not events.filter(has_history).exists()


def _request_text(task: Task, submission: Submission | None) -> str:
    text = f"Review {task.id}" + (f" at {task.commit[:12]}." if task.commit else ".")
    if task.no_change:
        text += " It is meant to change no file."
    return f"{text}\n\n{submission.summary}".rstrip() if submission else text


# A reverted task starts again, since merging its old branch would bring nothing back.


def notice_a_revert(actor: Actor, task: Task) -> bool:
    """Record a revert that no `sync` has seen, and return whether the task's change is gone."""
    news = RevertNews()
    with suppress(GitError):
        news = revert_news(task)
    if news.revert:
        keep_commits(news.revert)
        with write(actor) as writer:
            record_revert(writer, task, news)
    return Task.objects.filter(was_reverted(), id=task.id).exists()


def restart_if_reverted(writer: Writer, task: Task, status: str) -> str:
    """Part a reverted task from its old work and its holder. Return its next status."""
    if not ((revert := latest_revert(task)) and revert.is_gone):
        return status
    writer.append(revert.followed_by(Reverted.REOPENED))
    values = dict.fromkeys(["branch", "commit", "owner", "seat"], "")
    if Lane.objects.filter(id__iexact=task.lane).exclude(branch="").exists():
        values["lane"] = ""
    task.no_change = False
    edit(writer, task, values, reason=_REVERT_REASON)
    if status == TODO or not current_config().states.permits(task.status, TODO):
        return status
    warn(f"{task.id} was reverted, so it goes back to {TODO}, to start on a new branch.")
    return TODO


def refuse_a_stale_branch(actor: Actor, task: Task, branch: str) -> None:
    """Refuse to start a reverted task on its old branch, or on one from before the revert."""
    revert = latest_revert(task)
    if not (branch and revert and revert.state == Reverted.REOPENED) or task.branch:
        return
    main, head = main_branch(), git.resolve("HEAD")
    left = FieldChange.objects.filter(task=task, field="branch", reason=_REVERT_REASON)
    is_behind = main.has(revert.commit) and not git.contains(head, revert.commit)
    if is_behind or branch in left.values_list("old", flat=True):
        name = next(name for name in numbered(branch, 2) if name not in git.branch_heads())
        switch = ["git", "switch", "--no-track", "--create", name, main.name]
        raise Refusal(
            "stale_branch",
            f"{task.id} was reverted, and {branch} is from before that. "
            f"Start it on a new branch from {main.name}.",
            ShellCommand(switch, suggest_as(actor, "claim", task.id)),
        )


def accept_revert(writer: Writer, task: Task, reason: str) -> None:
    """Let a reverted task's dependants go on without it. If it is still open, it is cancelled."""
    if is_own_work(writer.actor, task):
        message = f"Whoever worked on {task.id} cannot accept that it is gone. Ask the coordinator."
        raise Refusal("own_override", message)
    writer.append(open_reverts().get(task=task).followed_by(Reverted.ACCEPTED))
    if not is_finished(task):
        move(writer, task, CANCELLED, reason=reason or _REVERT_REASON)
