"""Recording what git cannot see for itself: a landing, and that a revert is accepted."""

from tasks import git
from tasks.actions.guards import is_own_work
from tasks.actions.status import move
from tasks.core.errors import Refusal, warn
from tasks.core.structs import row_of
from tasks.git.branches import main_branch
from tasks.models import Landing, Task
from tasks.models.proof import LandingMethod, Reverted
from tasks.records.backlog import get_task, is_finished
from tasks.records.holders import latest_holding
from tasks.records.landings import LandingRow, open_reverts
from tasks.store.transaction import Writer, write
from tasks.verdict.git_snapshot import inspect_git
from tasks.work.landing import reported_landing
from tasks.workspace.actors import Actor
from tasks.workspace.config import CANCELLED


def record_landed(actor: Actor, task_id: str, *, commit: str) -> LandingRow:
    task, main = get_task(task_id), main_branch()
    found = git.resolve(git.check_ref(commit, "commit"))
    if not main.has(found):
        raise Refusal("not_on_main", f"{commit} is not a commit on {main.name}.")
    holding = latest_holding(task)
    if holding and git.contains(holding.commit, found):
        message = (
            f"{commit} was on {main.name} before {task.id} began, so it cannot have its change."
        )
        raise Refusal("not_its_landing", message)
    seen = inspect_git(task)
    landing = seen.landing
    if not landing or landing.how == LandingMethod.REPORTED:
        landing = reported_landing(task, found, seen.head)
        warn(
            f"Git does not show the change of {task.id} in that commit. So this closes nothing, "
            "and a contributor cannot close it."
        )
    with write(actor) as writer:
        same = Landing.objects.filter(task=task, commit=landing.commit, head=landing.head)
        return row_of(LandingRow, same.first() or writer.append(landing))


def accept_revert(writer: Writer, task: Task, reason: str) -> None:
    """Let a reverted task's dependants go on without it. If it is still open, it is cancelled."""
    if is_own_work(writer.actor, task):
        message = f"Whoever worked on {task.id} cannot accept that it is gone. Ask the coordinator."
        raise Refusal("own_override", message)
    writer.append(open_reverts().get(task=task).followed_by(Reverted.ACCEPTED))
    if not is_finished(task):
        move(writer, task, CANCELLED, reason=reason or "Its change was reverted.")
