"""What git has to say when a task is claimed: where its work begins, and what it inherits."""

from contextlib import suppress
from typing import NamedTuple

from tasks import git
from tasks.backlog.selectors import unfinished
from tasks.contract.holders import latest_holding
from tasks.errors import warn
from tasks.lanes.branches import main_branch
from tasks.lanes.changes import count_commits, uncommitted
from tasks.lanes.following import is_anothers
from tasks.lanes.structs import some_files
from tasks.lanes.work import Work, find_work
from tasks.models import Dependency, Landing, Task
from tasks.workspace import current_config, current_workspace


class Here(NamedTuple):
    """The claimer's checkout."""

    branch: str  # empty on the main branch
    head: str
    fork: str  # where it leaves the main branch, or another task's

    def begins_at(self, task: Task, branch: str) -> str:
        """Commits that are here already are the task's, unless another task has this branch."""
        if branch != self.branch:
            return ""
        return self.head if not branch or is_anothers(task, branch) else self.fork or self.head

    def has_work(self) -> bool:
        is_free = self.branch and not Task.objects.filter(branch=self.branch).exists()
        return bool(
            is_free and (self.head != self.fork or uncommitted(current_workspace().worktree))
        )


class Inheritance(NamedTuple):
    """What the last holder left."""

    holding_id: int | None = None
    branch: str = ""
    began: str = ""
    committed: bool = True
    words: str = ""


def look_here(task: Task, branch: str) -> Here:
    head = fork = git.resolve("HEAD")
    if branch and head:
        others = unfinished().exclude(id=task.id).exclude(branch__in=["", branch])
        names = {*others.values_list("branch", flat=True)}
        heads = [commit for name, commit in git.branch_heads().items() if name in names]
        with suppress(git.GitError):
            fork = git.merge_base(head, *(side.commit for side in main_branch().sides), *heads)
    return Here(branch, head, fork)


def inheritance(task: Task) -> Inheritance:
    holding = latest_holding(task)
    if not holding and not (task.owner and task.branch):
        return Inheritance()
    known = Inheritance(holding.id, began=holding.commit) if holding else Inheritance()
    try:
        work = find_work(task, follow=False)
    except git.GitError:
        return known
    if not work:
        return known._replace(committed=bool(task.commit))
    committed = bool(task.commit) or work.changes.head != work.changes.merge_base
    return known._replace(branch=work.branch, committed=committed, words=_words(work))


def warn_of_missing_dependencies(task_id: str, head: str) -> None:
    needed = Dependency.objects.filter(task=task_id).values("depends_on")
    landings = Landing.objects.filter(task__in=needed).order_by("id")
    for other, commit in dict(landings.values_list("task", "commit")).items() if head else ():
        if not git.contains(head, git.resolve(commit)):
            main = current_config().fairway.main_branch
            warn(f"This worktree lacks {commit[:12]}, in which {other} landed. Merge {main} first.")


def _words(work: Work) -> str:
    changes = work.changes
    if not work.branch or not changes.head or work.landing:
        return ""
    count = count_commits(changes.head, since=changes.merge_base)
    files = [file.path for file in changes.files if file.uncommitted]
    left = f", and uncommitted files in {changes.worktree}: {some_files(files)}" if files else ""
    commits = f"{count} {'commit' if count == 1 else 'commits'}"
    return f"The last holder's branch {work.branch} has {commits}, up to {changes.head[:12]}{left}."
