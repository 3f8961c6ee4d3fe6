"""Taking a task, and giving it back."""

from contextlib import suppress
from typing import NamedTuple

from tasks import git
from tasks.actions.edit import edit
from tasks.actions.lanes import join_lane
from tasks.actions.status import move, refuse_a_stale_branch
from tasks.core.errors import Refusal, ShellCommand, suggest, warn
from tasks.core.git_process import GitError
from tasks.core.names import check_name, refuse_credential
from tasks.core.suggestions import Placeholder
from tasks.core.text import counted
from tasks.git.branches import main_branch
from tasks.git.changes import count_commits, some_files, uncommitted
from tasks.models import Dependency, Holding, Task
from tasks.models.event import TAKEN_UP, UNTOUCHED
from tasks.records.backlog import QUEUE_ORDER, TaskRow, get_task, is_finished, task_row, unfinished
from tasks.records.holders import contributors_of, holds, latest_holding
from tasks.records.landings import standing_landings
from tasks.records.lanes import working_branch
from tasks.records.readiness import obstacle_of, ready_tasks
from tasks.store.transaction import Writer, write
from tasks.work.commits import Work, find_work, is_anothers
from tasks.work.overlaps import Overlaps
from tasks.workspace.actors import Actor, as_reader
from tasks.workspace.config import IN_PROGRESS, TODO
from tasks.workspace.current import current_config, current_workspace

# MERGED
# Taking a task, and giving it back.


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


# MERGED
# What git has to say when a task is claimed: where its work begins, and what it inherits.


class Inheritance(NamedTuple):
    """What the last holder left."""

    holding: Holding | None = None
    branch: str = ""
    committed: bool = True  # It is taken to have, unless git shows that it has not.
    words: str = ""  # empty if it left no branch to go on with


class Start(NamedTuple):
    task_id: str
    branch: str  # the claimer's; empty on the main branch
    head: str
    fork: str  # where that leaves the main branch, or another task's
    left: Inheritance

    def is_of(self, task: Task) -> bool:
        return task.id == self.task_id and latest_holding(task) == self.left.holding

    def has_only_the_old_branch(self) -> bool:
        """Whether the last holder left a branch, and the claimer's has no work of its own."""
        if not self.left.words or self.left.branch == self.branch:
            return False
        is_free = self.branch and not Task.objects.filter(branch=self.branch).exists()
        worktree = current_workspace().worktree
        return not (is_free and (self.head != self.fork or uncommitted(worktree)))

    def holding(self, task: Task, owner: str, branch: str) -> Holding:
        workspace = current_workspace()
        return Holding(
            task=task,
            owner=owner,
            branch=branch,
            commit=self._begins_at(task, branch),
            clone=workspace.clone,
            worktree=workspace.worktree_name,
            clears=None if self.left.committed else self.left.holding,
        )

    def tell(self, task_id: str, *, take_over: bool, keeps: bool) -> None:
        if keeps:
            go_on = ShellCommand(["git", "merge", self.left.branch])
            warn(f"{self.left.words} The task keeps that branch. To go on from it here: {go_on}")
        elif self.left.words and (take_over or self.left.committed):
            warn(self.left.words)
        needed = Dependency.objects.filter(task=task_id).values("depends_on")
        landings = standing_landings().filter(task__in=needed).order_by("id")
        main = current_config().fairway.main_branch
        for other, commit in dict(landings.values_list("task", "commit")).items():
            if self.head and not git.contains(self.head, git.resolve(commit)):
                warn(f"This worktree lacks {commit[:12]}, in which {other} landed. Merge {main}.")

    def _begins_at(self, task: Task, branch: str) -> str:
        """Commits that are here already are the task's, unless another task has this branch."""
        if branch and branch == self.left.branch:
            return self.left.holding.commit if self.left.holding else ""
        if branch != self.branch:
            return ""
        return self.head if not branch or is_anothers(task, branch) else self.fork or self.head


@git.cached()
def look_before_claim(task: Task, branch: str) -> Start:
    head = fork = git.resolve("HEAD")
    if branch and head:
        others = unfinished().exclude(id=task.id).exclude(branch__in=["", branch])
        names = {*others.values_list("branch", flat=True)}
        heads = [commit for name, commit in git.branch_heads().items() if name in names]
        with suppress(GitError):
            fork = git.merge_base(head, *(side.commit for side in main_branch().sides), *heads)
    return Start(task.id, branch, head, fork, _inheritance(task))


def _inheritance(task: Task) -> Inheritance:
    holding = latest_holding(task)
    if not holding and not (task.owner and task.branch):
        return Inheritance()
    try:
        work = find_work(task, follow=False)
    except GitError:
        return Inheritance(holding)
    if not work:
        return Inheritance(holding, committed=bool(task.commit))
    committed = bool(task.commit) or work.changes.head != work.changes.merge_base
    return Inheritance(holding, work.branch, committed, _words(work))


def _words(work: Work) -> str:
    changes = work.changes
    if not work.branch or not changes.head or work.landing:
        return ""
    commits = counted(count_commits(changes.head, since=changes.merge_base), "commit")
    files = [file.path for file in changes.files if file.uncommitted]
    left = f", and uncommitted files in {changes.worktree}: {some_files(files)}" if files else ""
    return f"The last holder's branch {work.branch} has {commits}, up to {changes.head[:12]}{left}."
