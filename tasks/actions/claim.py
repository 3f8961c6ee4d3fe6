"""Taking a task, and giving it back."""

from contextlib import suppress
from typing import NamedTuple

from tasks import git
from tasks.actions.edit import edit
from tasks.actions.guards import guard_move, guard_step
from tasks.actions.lanes import join_lane
from tasks.actions.status import move, refuse_a_stale_branch
from tasks.core.errors import Refusal, ShellCommand, suggest, warn
from tasks.core.git_process import GitError
from tasks.core.names import check_name, refuse_credential
from tasks.core.suggestions import Placeholder
from tasks.core.text import a_few, counted
from tasks.git.branches import main_branch
from tasks.git.changes import count_commits, uncommitted
from tasks.models import Dependency, Holding, StackBase, Task
from tasks.models.event import TAKEN_OVER, TAKEN_UP, UNTOUCHED
from tasks.records.backlog import QUEUE_ORDER, TaskRow, get_task, is_finished, task_row, unfinished
from tasks.records.holders import contributors_of, describe_holder, holds, latest_holding
from tasks.records.landings import standing_landings
from tasks.records.lanes import working_branch
from tasks.records.readiness import obstacle_of, ready_tasks
from tasks.records.stacks import dependencies_along_the_line, passed_tasks, prerequisites
from tasks.store.transaction import Writer, write
from tasks.work.commits import Work, find_work, is_another_tasks_branch
from tasks.work.overlaps import Overlaps
from tasks.workspace.actors import Actor, suggest_as
from tasks.workspace.config import IN_PROGRESS, TODO
from tasks.workspace.current import current_config, current_workspace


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
    base: StackBase | None = None,
) -> TaskRow:
    """Claim a task or, with no id, the first ready one that is for the actor's role or for none.

    `next` gives the seat that it acts for, `overlaps` to have an overlap refused, and the `base`
    that it cut the branch from.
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
    guard_step(actor, task)
    refuse_a_stale_branch(actor, task, branch)
    start = _inspect_start(task, branch, base.commit if base else "")
    is_on_its_base = base and git.contains(start.head, base.commit)
    keeps_branch = take_over and not fresh and start.has_only_the_old_branch()

    with write(actor) as writer:
        task = get_task(task_id) if task_id else _next_ready(actor)
        if not start.is_of(task):  # Another agent was quicker.
            start, keeps_branch = start._replace(inherited=Inheritance()), False
        owner = actor.named_role or task.role or actor.role
        if is_finished(task):
            hint = suggest("set-status", task.id, TODO, reopen=True)
            raise Refusal("task_finished", f"{task.id} is {task.status}.", hint)
        if task.status == TODO:
            if obstacle := obstacle_of(task):
                message = f"{task.id} is not ready: {obstacle.cause}."
                raise Refusal("task_not_ready", message, obstacle.command)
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
            raise Refusal("already_claimed", f"{task.id} is held by {describe_holder(task)}.", hint)

        if take_over and task.seat:
            writer.log(TAKEN_OVER, task_id=task.id)
        task.claimed_at, task.caller = writer.now, caller
        writer.save(task)
        values = {"owner": owner, "seat": actor.seat}
        if not keeps_branch:
            values |= _branch_and_lane(writer, task, branch, lane, fresh=fresh)
        writer.append(start.holding(task, owner, values.get("branch", task.branch)))
        if base and is_on_its_base:
            writer.append(base)
        edit(writer, task, values, reason=reason)
        claimed = task_row(task)
    start.warn_claimer(claimed.id, take_over=take_over, keeps_branch=keeps_branch)
    if not overlaps and (clash := Overlaps().first_of(claimed.id, claimed.target_paths)):
        warn(f"{claimed.id} {clash}.")
    return claimed


def release(actor: Actor, task_id: str, *, reason: str = "") -> TaskRow:
    """Put a task back to `todo`. Anyone may, and an agent is warned if the task was not its own."""
    with write(actor) as writer:
        task = get_task(task_id)
        guard_move(actor, task, TODO)
        holder = describe_holder(task)
        is_held_by_another = task.owner and not holds(actor, task)
        move(writer, task, TODO, reason=reason)
        if is_held_by_another and actor.named_role:
            warn(f"{task.id} was held by {holder}, who has not been told.")
        return task_row(task)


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


def _next_ready(actor: Actor) -> Task:
    if task := ready_tasks(actor.role).order_by(*QUEUE_ORDER).first():
        return task
    hint = suggest("list")
    if not actor.named_role and (other := ready_tasks().order_by(*QUEUE_ORDER).first()):
        hint = suggest("claim", next=True, as_=other.role)
    raise Refusal("nothing_ready", f"No task is ready for {actor.role}.", hint)


def _take_over_command(actor: Actor, task_id: str) -> ShellCommand:
    return suggest_as(actor, "claim", task_id, take_over=True, reason=Placeholder.WHY)


class Inheritance(NamedTuple):
    """What the last holder left."""

    holding: Holding | None = None
    branch: str = ""
    committed: bool = True  # It is taken to have, unless git shows that it has not.
    description: str = ""  # empty if it left no branch to go on with


class StartingPoint(NamedTuple):
    """What git shows when a task is claimed: where its work begins, and what it inherits."""

    task_id: str
    branch: str  # the claimer's; empty on the main branch
    head: str
    fork: str  # where that leaves the main branch, or another task's
    inherited: Inheritance

    def is_of(self, task: Task) -> bool:
        return task.id == self.task_id and latest_holding(task) == self.inherited.holding

    def has_only_the_old_branch(self) -> bool:
        """Return whether the last holder left a branch, and the claimer's has no work."""
        if not self.inherited.description or self.inherited.branch == self.branch:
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
            clears=None if self.inherited.committed else self.inherited.holding,
        )

    def warn_claimer(self, task_id: str, *, take_over: bool, keeps_branch: bool) -> None:
        if keeps_branch:
            go_on = ShellCommand(["git", "merge", self.inherited.branch])
            kept = f"The task keeps that branch. To go on from it here: {go_on}"
            warn(f"{self.inherited.description} {kept}")
        elif self.inherited.description and (take_over or self.inherited.committed):
            warn(self.inherited.description)
        if self.head and (links := dependencies_along_the_line(get_task(task_id))):
            self._warn_of_missing_work(task_id, links)

    def _warn_of_missing_work(self, task_id: str, links: list[Dependency]) -> None:
        needed = [link.depends_on_id for link in links if link.task_id == task_id]
        landings = standing_landings().filter(task__in=needed).order_by("id")
        main = current_config().fairway.main_branch
        for other, commit in dict(landings.values_list("task", "commit")).items():
            if not git.contains(self.head, git.resolve(commit)):
                warn(f"This worktree lacks {commit[:12]}, in which {other} landed. Merge {main}.")
        passed = passed_tasks()
        for other in prerequisites(links) if passed else ():
            commit = git.resolve(get_task(other).commit) if other in passed else ""
            if commit and not git.contains(self.head, commit):
                merge = ShellCommand(["git", "merge", commit[:12]])
                warn(f"This worktree lacks {other}, which has passed and not landed: {merge}")

    def _begins_at(self, task: Task, branch: str) -> str:
        """Return the commit after which the task's work begins.

        Commits that are here already are the task's, unless another task has this branch.
        """
        if branch and branch == self.inherited.branch:
            return self.inherited.holding.commit if self.inherited.holding else ""
        if branch != self.branch:
            return ""
        return (
            self.head
            if not branch or is_another_tasks_branch(task, branch)
            else self.fork or self.head
        )


@git.cached()
def _inspect_start(task: Task, branch: str, base: str) -> StartingPoint:
    head = fork = git.resolve("HEAD")
    if branch and head:
        others = unfinished().exclude(id=task.id).exclude(branch__in=["", branch])
        names = {*others.values_list("branch", flat=True)}
        heads = [commit for name, commit in git.branch_heads().items() if name in names]
        heads += [base] if base else []
        with suppress(GitError):
            heads = [*main_branch().tips, *heads]
            fork = head if head in heads else git.merge_base(head, *heads)
    return StartingPoint(task.id, branch, head, fork, _inheritance(task))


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
    return Inheritance(holding, work.branch, committed, _describe_left_work(work))


def _describe_left_work(work: Work) -> str:
    changes = work.changes
    if not work.branch or not changes.head or work.landing:
        return ""
    commits = counted(count_commits(changes.head, since=changes.merge_base), "commit")
    files = [file.path for file in changes.files if file.uncommitted]
    left = f", and uncommitted files in {changes.worktree}: {a_few(files)}" if files else ""
    return f"The last holder's branch {work.branch} has {commits}, up to {changes.head[:12]}{left}."
