"""Recording a landing that git cannot see for itself."""

from tasks import git
from tasks.actors import Actor
from tasks.backlog.selectors import get_task
from tasks.errors import Refusal, warn
from tasks.landing.finding import is_on_main, reported
from tasks.landing.structs import LandingRow
from tasks.lanes.branches import main_branch
from tasks.models import Landing
from tasks.models.proof import How
from tasks.store.transaction import write
from tasks.structs import row_of
from tasks.verdict.git_snapshot import inspect_git


def record_landed(actor: Actor, task_id: str, *, commit: str) -> LandingRow:
    task, main = get_task(task_id), main_branch()
    found = git.resolve(git.check_ref(commit, "commit"))
    if not is_on_main(found):
        raise Refusal("not_on_main", f"{commit} is not a commit on {main.name}.")
    seen = inspect_git(task)
    landing = seen.landing
    if not landing or landing.how == How.REPORTED:
        landing = reported(task, found, seen.head)
        warn(
            f"Git does not show the change of {task.id} in that commit. So this closes nothing, "
            "and only somebody who never held the task can close it."
        )
    with write(actor) as writer:
        same = Landing.objects.filter(task=task, commit=landing.commit, head=landing.head)
        return row_of(LandingRow, same.first() or writer.append(landing))
