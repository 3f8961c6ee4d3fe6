"""The queue as it stands: each task's state, and the command that lands what has passed."""

from tasks import git
from tasks.lanes.branches import main_branch
from tasks.lanes.checkouts import checkouts, git_on
from tasks.models import QueueResult, QueueRun
from tasks.models.landing import Queued
from tasks.privacy import mask
from tasks.queue.lineup import Candidate, line_up
from tasks.queue.structs import Queue, QueueItem
from tasks.workspace import current_config


@git.remembering()
def queue() -> Queue:
    """Raises GitError without a repository or a main branch."""
    main = main_branch()
    candidates = line_up(main)
    heads = {one.task.id: one.head for one in candidates if not one.obstacle}
    runs = list(QueueRun.objects.filter(main=main.commit).order_by("id"))
    # Each run's ref replaces the one before, so only the last one's passes can be landed.
    last = next((run for run in reversed(runs) if run.commit), None)
    results = list(QueueResult.objects.filter(run__in=runs).order_by("id"))
    passed = [
        one for one in results if one.state == Queued.PASSED and last and one.run_id == last.id
    ]
    needed = {one.task.id: {mask(check.run) for check in one.checks} for one in candidates}
    holds = all(
        heads.get(one.task_id) == one.commit and needed[one.task_id] <= {*one.commands}
        for one in passed
    )
    commit = last.commit if last and holds and git.resolve(last.commit) else ""
    standing = {
        one.task_id: one
        for one in results
        if (one.state != Queued.PASSED or (commit and one in passed))
        and (one.others | {one.task_id: one.commit}).items() <= heads.items()
    }
    items = [one.obstacle or _item(one, standing.get(one.task.id)) for one in candidates]
    failure = runs[-1].main_failure if runs else ""
    return Queue(items, len(items), False, commit, landing_command(commit), failure)


def landing_command(commit: str) -> str:
    main = current_config().fairway.main_branch
    return commit and git_on(main, checkouts(), "merge", "--ff-only", commit)


def _item(one: Candidate, result: QueueResult | None) -> QueueItem:
    if not result:
        return one.item(Queued.UNTESTED)
    others = [] if result.state == Queued.PASSED else [*result.others]
    return one.item(
        Queued(result.state), result.reason, tasks=others, files=result.files, log=result.log
    )
