"""Taking a task, and giving it back."""

from tasks.actors import Actor, as_reader
from tasks.backlog.editing import edit
from tasks.backlog.holders import holds
from tasks.backlog.overlaps import Overlaps
from tasks.backlog.readiness import obstacle_of, ready_tasks
from tasks.backlog.restarting import refuse_a_stale_branch
from tasks.backlog.selectors import QUEUE_ORDER, get_task, is_finished, task_row
from tasks.backlog.starting import Inheritance, look_before_claim
from tasks.backlog.status import move
from tasks.backlog.structs import TaskRow
from tasks.config import IN_PROGRESS, TODO
from tasks.contract.holders import contributors_of
from tasks.errors import Refusal, ShellCommand, suggest, warn
from tasks.git import GitError
from tasks.lanes.selectors import working_branch
from tasks.lanes.services import join_lane
from tasks.lanes.work import find_work
from tasks.models import Task
from tasks.models.event import TAKEN_UP, UNTOUCHED
from tasks.names import check_name, refuse_credential
from tasks.placeholders import Placeholder
from tasks.store.transaction import Writer, write
from tasks.workspace import current_workspace


def claim(
    actor: Actor,
    task_id: str = "",
    *,
    lane: str = "",
    take_over: bool = False,
    reason: str = "",
    fresh: bool = False,
    caller: str = "",
    overlaps: Overlaps | None = None,
) -> TaskRow:
    """Claim a task or, with no id, the first ready one that is for the actor's role or for none.

    `next` gives the seat that it acts for, and `overlaps` to have an overlap refused.
    """
    if take_over and not reason.strip():
        raise Refusal(
            "reason_required",
            "Taking over a claim needs --reason.",
            _take_over_command(actor, task_id),
        )
    if lane:
        check_name(lane, "lane")
    branch = working_branch()
    refuse_credential(str(current_workspace().worktree), "worktree's path")

    task = get_task(task_id) if task_id else _next_ready(actor)
    refuse_a_stale_branch(actor, task, branch)
    start = look_before_claim(task, branch)
    keeps = take_over and not fresh and start.has_only_the_old_branch()

    with write(actor) as writer:
        task = get_task(task_id) if task_id else _next_ready(actor)
        if not start.is_of(task):  # Another agent was quicker.
            start, keeps = start._replace(left=Inheritance()), False
        owner = actor.named_role or task.role or actor.role
        if is_finished(task):
            hint = suggest("set-status", task.id, TODO, reopen=True)
            raise Refusal("task_finished", f"{task.id} is {task.status}.", hint)
        if task.status == TODO:
            _check_ready(task)
            if overlaps and (clash := overlaps.without_git().first_of(task.id, task.target_paths)):
                raise Refusal("task_not_ready", f"{task.id} {clash}.")
            move(writer, task, IN_PROGRESS)
        elif holds(actor, task, owner):
            # An imported claim has no seat yet, and takes the actor's below.
            if task.seat and not take_over:
                _note_taken_up(writer, task, is_untouched=False)
                return task_row(task)
        elif not task.owner and task.status != IN_PROGRESS and not take_over:
            message = f"{task.id} is not ready: its status is {task.status}."
            raise Refusal("task_not_ready", message, suggest("release", task.id))
        elif task.owner and not take_over:
            hint = _take_over_command(actor, task.id)
            raise Refusal("already_claimed", f"{task.id} is held by {_holder(task)}.", hint)

        task.claimed_at, task.caller = writer.now, caller
        writer.save(task)
        values = {"owner": owner, "seat": actor.seat}
        if not keeps:
            values |= _branch_and_lane(writer, task, branch, lane, fresh=fresh)
        writer.append(start.holding(task, owner, values.get("branch", task.branch)))
        edit(writer, task, values, reason=reason)
        claimed = task_row(task)
    start.tell(claimed.id, take_over=take_over, keeps=keeps)
    if not overlaps and (clash := Overlaps().first_of(claimed.id, claimed.target_paths)):
        warn(f"{claimed.id} {clash}.")
    return claimed


def take_up(actor: Actor, task_id: str) -> None:
    """Record that the actor's conversation goes on with a task, and so is a contributor."""
    if not actor.conversation:
        return
    task = get_task(task_id)
    if actor.conversation in contributors_of(task).conversations:
        return
    try:
        work = None if task.commit else find_work(task)
    except GitError:
        work = None
    with write(actor) as writer:
        _note_taken_up(writer, task, is_untouched=work is not None and not work.changes.files)


def _note_taken_up(writer: Writer, task: Task, *, is_untouched: bool) -> None:
    if writer.actor.conversation not in {"", *contributors_of(task).conversations}:
        writer.log(TAKEN_UP, task_id=task.id, subject=UNTOUCHED if is_untouched else "")


def _branch_and_lane(
    writer: Writer, task: Task, branch: str, lane: str, *, fresh: bool
) -> dict[str, str]:
    values = {}
    if branch or fresh:
        values["branch"] = branch
    elif task.branch:
        drop = suggest("update", task.id, "--branch", "")
        warn(f"Reviews of {task.id} will be of its branch {task.branch}. If that is over: {drop}")
    if branch or lane:
        values["lane"] = join_lane(writer, lane, branch)
    elif fresh:
        values["lane"] = ""
    return values


def release(actor: Actor, task_id: str, *, reason: str = "") -> TaskRow:
    """Anyone may, so that a coordinator can free a task. An agent is told if it was not its own."""
    with write(actor) as writer:
        task = get_task(task_id)
        holder = _holder(task)
        anothers = task.owner and not holds(actor, task)
        move(writer, task, TODO, reason=reason)
        if anothers and actor.named_role:
            warn(f"{task.id} was held by {holder}, who has not been told.")
        return task_row(task)


def _next_ready(actor: Actor) -> Task:
    if task := ready_tasks(actor.role).order_by(*QUEUE_ORDER).first():
        return task
    hint = suggest("list")
    if not actor.named_role and (other := ready_tasks().order_by(*QUEUE_ORDER).first()):
        hint = suggest("claim", next=True, as_=other.role)
    raise Refusal("nothing_ready", f"No task is ready for {actor.role}.", hint)


def _check_ready(task: Task) -> None:
    if obstacle := obstacle_of(task):
        message = f"{task.id} is not ready: {obstacle.cause}."
        raise Refusal("task_not_ready", message, obstacle.command)


def _take_over_command(actor: Actor, task_id: str) -> ShellCommand:
    return as_reader(actor, "claim", task_id, take_over=True, reason=Placeholder.WHY)


def _holder(task: Task) -> str:
    return f"{task.owner} ({task.seat})" if task.seat else task.owner
