"""Starting a reverted task again. Merging its old branch would bring nothing back."""

from itertools import count

from tasks import git
from tasks.actors import Actor, as_reader
from tasks.backlog.editing import edit
from tasks.config import TODO
from tasks.errors import Refusal, ShellCommand, warn
from tasks.landing.selectors import latest_revert
from tasks.lanes.branches import main_branch
from tasks.models import FieldChange, Lane, Task
from tasks.models.proof import Reverted
from tasks.store.transaction import Writer
from tasks.workspace import current_config

_REASON = "Its change was reverted."


def restart_if_reverted(writer: Writer, task: Task, status: str) -> str:
    """Part a reverted task from its old work and its holder. Return its next status."""
    if not ((revert := latest_revert(task)) and revert.is_gone):
        return status
    writer.append(revert.followed_by(Reverted.REOPENED))
    values = dict.fromkeys(["branch", "commit", "owner", "seat"], "")
    if Lane.objects.filter(id__iexact=task.lane).exclude(branch="").exists():
        values["lane"] = ""
    task.no_change = False
    edit(writer, task, values, reason=_REASON)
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
    left = FieldChange.objects.filter(task=task, field="branch", reason=_REASON)
    is_behind = main.has(revert.commit) and not git.contains(head, revert.commit)
    if is_behind or branch in left.values_list("old", flat=True):
        names = (f"{branch}-{number}" for number in count(2))
        name = next(name for name in names if name not in git.branch_heads())
        switch = ["git", "switch", "--no-track", "--create", name, main.name]
        raise Refusal(
            "stale_branch",
            f"{task.id} was reverted, and {branch} is from before that. "
            f"Start it on a new branch from {main.name}.",
            ShellCommand(switch, as_reader(actor, "claim", task.id)),
        )
