"""Moving a task from one state to another, past its transitions and gates."""

from tasks.actors import Actor
from tasks.backlog.editing import edit
from tasks.backlog.selectors import check_status, get_task, is_finished, task_row
from tasks.backlog.structs import TaskRow
from tasks.config import BLOCKED, CANCELLED, REVIEW, TODO
from tasks.contract.guards import guard_edit, guard_override, hiding_fields
from tasks.errors import Refusal, suggest, warn
from tasks.gates import Check, Outcome, Step, run_gates
from tasks.git import commit_name
from tasks.landing.merge_state import left_unmerged
from tasks.models import Override, StatusChange, Task
from tasks.placeholders import Placeholder
from tasks.store.transaction import Writer, write
from tasks.verdict.remembering import remember
from tasks.verdict.selectors import verdict
from tasks.verdict.sight import Sight, look, unasked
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
    task, finishing = get_task(task_id), _finishes(status)
    if override:
        _check_override(actor, task, status, reason)
    if status == REVIEW and config.gates.strict and task.status != REVIEW:
        from tasks.facts.routing import route_review  # It moves the task with this module.

        route_review(actor, task.id, reason=reason, reopen=reopen)
        return task_row(get_task(task.id))
    sight = look(task) if finishing and task.status != status else unasked()
    field = "closed_commit" if status in config.states.terminal else "commit"
    values = {field: commit} if commit else {}
    hiding = hiding_fields(actor, task, values)
    with write(actor) as writer:
        task = get_task(task_id)
        if not sight.is_of(task):
            message = f"{task.id} was pointed at other commits just now. Look at it again."
            raise Refusal("task_changed", message, suggest("merge-ready", task.id))
        guard_edit(actor, task, values, hiding)
        remember(writer, task, sight, closing=True)
        move(writer, task, status, reason=reason, reopen=reopen, sight=sight, override=override)
        if status == REVIEW and not task.review_domains:
            warn(f"Nobody is asked to review {task.id}: {suggest('route', 'review', task.id)}")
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
    sight: Sight | None = None,
    override: bool = False,
) -> None:
    """The one place where a status changes. To stay changes nothing, but why it is blocked."""
    if status == task.status and not (status == BLOCKED and reason):
        return
    _check_move(task, status, reason, reopen)
    closing = status in current_config().states.terminal
    if _finishes(status):
        _check_verdict(writer, task, status, sight or unasked(), reason if override else "")
    elif closing:
        _refuse_unmet(task, status, run_gates(task, Step.CANCEL))
    writer.append(StatusChange(task=task, old=task.status, new=status, reason=reason))
    if sight and _finishes(status) and (unmerged := left_unmerged(task, sight)):
        writer.append(unmerged)
    task.status, task.updated_at = status, writer.now
    task.closed_at = writer.now if closing else None
    if status == TODO:
        task.claimed_at, task.caller = None, ""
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


def _check_verdict(writer: Writer, task: Task, status: str, sight: Sight, override: str) -> None:
    """`override` is the reason for one."""
    checks = verdict(task, sight, closer=writer.actor, override=bool(override)).checks
    _refuse_unmet(task, status, checks)
    if override:
        checks = verdict(task, sight, closer=writer.actor).checks
    doubts = [check for check in checks if check.outcome != Outcome.PASS]
    if override:
        names = list(dict.fromkeys(check.name for check in doubts))
        writer.append(Override(task=task, reason=override, checks=names))
    if doubts:
        lines = "".join(f"\n- {check.name}: {check.detail}." for check in doubts)
        warn(f"{task.id} is {status}, but not everything about it is proven:{lines}")


def _refuse_unmet(task: Task, status: str, checks: list[Check]) -> None:
    unmet = [check for check in checks if not check.ok]
    if not unmet:
        return
    if len(unmet) == 1:
        causes = f" {unmet[0].detail}."
    else:
        # Several checks may fail for one cause, such as a branch that is gone.
        lines = (f"\n- {one.detail.rstrip('.')}.\n  {one.suggestion}".rstrip() for one in unmet)
        causes = "".join(dict.fromkeys(lines))
    message, first = f"{task.id} cannot be {status}:{causes}", unmet[0]
    raise Refusal("gates_unmet", message, first.command, shown=str(first.suggestion))
