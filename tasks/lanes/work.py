"""A task's work as git has it now: its branch, its change, and whether that has landed."""

from typing import NamedTuple

from tasks import git
from tasks.backlog.selectors import is_finished
from tasks.contract.holders import latest_holding
from tasks.landing.finding import find_landing, landed_directly
from tasks.landing.selectors import landed_changes, latest_landing
from tasks.lanes.branches import made_on, main_branch
from tasks.lanes.changes import Changes, branch_changes, commit_changes, missing_branch
from tasks.lanes.following import branch_at, check_clone, head_at, moved_on, renamed
from tasks.lanes.selectors import base_of
from tasks.models import Holding, Landing, Task
from tasks.workspace import current_config


class Work(NamedTuple):
    branch: str  # It differs from the task's if the work has moved, and is empty on main.
    changes: Changes
    landing: Landing | None = None  # with no id until it is recorded

    @property
    def changed(self) -> bool:
        """Whether its commits change anything."""
        return self.changes.committed


@git.remembering()
def find_work(task: Task, *, follow: bool = True) -> Work | None:
    """None if nothing says where its work is. Raises GitError if git cannot tell."""
    recorded = latest_landing(task)
    if recorded and is_finished(task):
        return Work(task.branch, landed_changes(recorded), recorded)
    holding, branch = latest_holding(task), renamed(task)
    landed = _landed(task, holding, branch, recorded) if branch else None
    if not landed and follow and (other := moved_on(task, holding, branch)):
        branch, landed = other, _landed(task, holding, other, recorded)
    if landed:
        return landed
    if branch:
        return Work(branch, branch_changes(branch, base_of(task.lane), task_id=task.id))
    if holding and holding.commit and not holding.branch:
        return _without_a_branch(task, holding, recorded)
    return None


def committed_work(task: Task) -> Work | None:
    """As `find_work`, but a branch that is yet to get its first commit is refused too."""
    work = find_work(task)
    if work and not work.changes.head and not work.landing:
        raise missing_branch(work.branch, task.id)
    return work


def _landed(
    task: Task, holding: Holding | None, branch: str, recorded: Landing | None
) -> Work | None:
    if head := git.branch_heads().get(branch, ""):
        try:
            check_clone(task, holding, head)
        except git.GitError:
            # The other clone's work may be on main all the same.
            if landed := find_landing(task, holding, "", "", recorded):
                return Work(branch, landed_changes(landed), landed)
            raise
    landing = find_landing(task, holding, branch, head, recorded)
    return Work(branch, landed_changes(landing), landing) if landing else None


def _without_a_branch(task: Task, holding: Holding, recorded: Landing | None) -> Work:
    """The commits since the claim, on the main branch or on a detached head."""
    head = _last_commit(task, holding)
    if recorded and recorded.head == head:
        return Work("", landed_changes(recorded), recorded)
    # A commit that was not on main when it was sent for review lands as any branch does.
    landing = (
        None if task.fork not in ("", task.commit) else landed_directly(task, head, holding.commit)
    )
    if landing := landing or (
        find_landing(task, holding, "", head, recorded) if task.commit else None
    ):
        return Work("", landed_changes(landing), landing)
    main = main_branch().commit
    return Work("", commit_changes(git.merge_base(head, main) or holding.commit, head, main))


def _last_commit(task: Task, holding: Holding) -> str:
    """What was merged into main meanwhile is other tasks' work, and so are their own commits."""
    sent = (task.commit and git.resolve(task.commit)) or holding.commit
    later = [head_at(holding)] if head_at(holding) and not branch_at(holding) else []
    made = made_on(current_config().fairway.main_branch, merges=False)
    others = {
        *Landing.objects.filter(commit__in=made)
        .exclude(task=task)
        .values_list("commit", flat=True),
        *Task.objects.filter(commit__in=made).exclude(id=task.id).values_list("commit", flat=True),
    }
    later += [commit for commit in made if commit not in others][:1]
    return next((commit for commit in later if git.contains(commit, sent)), sent)
