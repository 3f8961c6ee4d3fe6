"""Starting a reverted task again, since merging its old branch would bring nothing back."""

from contextlib import suppress

from tasks import git
from tasks.actions.edit import edit
from tasks.actions.record_verdict import record_revert
from tasks.core.errors import Refusal, ShellCommand, warn
from tasks.core.git_process import GitError
from tasks.core.names import numbered
from tasks.git.branches import main_branch
from tasks.models import FieldChange, Lane, Task
from tasks.models.proof import Reverted
from tasks.records.landings import latest_revert, was_reverted
from tasks.store.transaction import Writer, write
from tasks.work.reverts import RevertNews, keep_commits, revert_news
from tasks.workspace.actors import Actor, suggest_as
from tasks.workspace.config import TODO
from tasks.workspace.current import current_config

_REVERT_REASON = "Its change was reverted."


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
