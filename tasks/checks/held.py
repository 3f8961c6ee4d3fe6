"""Which task `check` and `submit` are about, when they are given no id."""

from django.db.models import Q

from tasks import git
from tasks.actors import Actor
from tasks.backlog.selectors import ID_ORDER, get_task, unfinished
from tasks.config import IN_PROGRESS
from tasks.errors import Refusal, suggest
from tasks.models import Task


def task_meant(actor: Actor, task_id: str) -> Task:
    """Return the named task or, with no id, the one that is being worked on here.

    The actor need not be its holder. Among several, the current branch and `in_progress` decide.
    """
    if task_id:
        return get_task(task_id)
    branch = git.current_branch()
    here = unfinished().filter(
        Q(branch=branch) & ~Q(branch="")
        | Q(seat=actor.seat)
        | Q(caller=actor.seat, owner=actor.role)
    )
    at_work = here.filter(status=IN_PROGRESS)
    for tasks in (here, here.filter(branch=branch), at_work.filter(branch=branch), at_work):
        if len(found := list(tasks.order_by(ID_ORDER)[:2])) == 1:
            return found[0]
    started = unfinished().filter(caller=actor.seat).order_by(ID_ORDER).first()
    if started and not here.exists():
        message = (
            f"{started.id} was started from here by {started.owner}, so add --as {started.owner}."
        )
        raise Refusal("task_required", message)
    held = "several tasks" if here.exists() else "no task"
    raise Refusal("task_required", f"This worktree holds {held}, so name one.", suggest("list"))
