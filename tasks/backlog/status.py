"""Moving a task from one state to another, past its transitions and gates."""

from contextlib import suppress

from tasks.actors import Actor
from tasks.backlog.closing import check_closing, refuse_pending_handbacks
from tasks.backlog.editing import edit
from tasks.backlog.restarting import restart_if_reverted
from tasks.backlog.selectors import check_status, get_task, is_finished, task_row
from tasks.backlog.structs import TaskRow
from tasks.config import BLOCKED, CANCELLED, REVIEW, TODO
from tasks.contract.guards import guard_edit, guard_override, hiding_fields
from tasks.errors import Refusal, suggest
from tasks.git import GitError, commit_name
from tasks.landing.reverts import RevertNews, keep_commits, revert_news
from tasks.landing.selectors import was_reverted
from tasks.models import StatusChange, Task
from tasks.placeholders import Placeholder
from tasks.store.transaction import Writer, write
from tasks.verdict.git_snapshot import GitSnapshot, inspect_git, unasked
from tasks.verdict.recording import record_git_state, record_revert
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
    status, commit, config = check_status(status), commit_name(commit), current_config()
    task = get_task(task_id)
    if override:
        _check_override(actor, task, status, reason)
    field = "closed_commit" if status in config.states.terminal else "commit"
    values = {field: commit} if commit else {}
    hiding = hiding_fields(actor, task, values)
    starts_again = reopen and _notice_a_revert(actor, task)
    if status == REVIEW and task.status != REVIEW and not starts_again:
        from tasks.facts.routing import route_review  # It moves the task with this module.

        guard_edit(actor, task, values, hiding)
        route_review(actor, task.id, reason=reason, reopen=reopen, commit=commit, asks_again=False)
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
    with suppress(GitError):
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
