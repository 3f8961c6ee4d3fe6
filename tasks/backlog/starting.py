"""What git has to say when a task is claimed: where its work begins, and what it inherits."""

from contextlib import suppress
from typing import NamedTuple

from tasks import git
from tasks.backlog.holders import latest_holding
from tasks.backlog.selectors import unfinished
from tasks.errors import ShellCommand, warn
from tasks.landing.selectors import standing_landings
from tasks.lanes.branches import main_branch
from tasks.lanes.changes import count_commits, uncommitted
from tasks.lanes.following import is_anothers
from tasks.lanes.structs import some_files
from tasks.lanes.work import Work, find_work
from tasks.models import Dependency, Holding, Task
from tasks.text import counted
from tasks.workspace import current_config, current_workspace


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


@git.remembering()
def look_before_claim(task: Task, branch: str) -> Start:
    head = fork = git.resolve("HEAD")
    if branch and head:
        others = unfinished().exclude(id=task.id).exclude(branch__in=["", branch])
        names = {*others.values_list("branch", flat=True)}
        heads = [commit for name, commit in git.branch_heads().items() if name in names]
        with suppress(git.GitError):
            fork = git.merge_base(head, *(side.commit for side in main_branch().sides), *heads)
    return Start(task.id, branch, head, fork, _inheritance(task))


def _inheritance(task: Task) -> Inheritance:
    holding = latest_holding(task)
    if not holding and not (task.owner and task.branch):
        return Inheritance()
    try:
        work = find_work(task, follow=False)
    except git.GitError:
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
