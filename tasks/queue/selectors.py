"""The queue as it stands: each task's state, and the command that lands what has passed."""

from tasks import git
from tasks.lanes.branches import Base, main_branch
from tasks.lanes.checkouts import git_on, recorded_checkouts
from tasks.models import QueueResult, QueueRun
from tasks.models.landing import PASSED_REF, Queued
from tasks.privacy import mask
from tasks.queue.lineup import Candidate, line_up
from tasks.queue.structs import Queue, QueueItem
from tasks.workspace import current_config


@git.remembering()
def queue() -> Queue:
    """Raises GitError without a repository or a main branch."""
    main = main_branch()
    candidates = line_up()
    free = {candidate.task.id: candidate for candidate in candidates if not candidate.obstacle}
    runs = list(QueueRun.objects.filter(main=main.commit).order_by("id"))
    # Each run's ref replaces the one before, so only the passes that it holds can be landed.
    commit = git.resolve(PASSED_REF) if runs else ""
    run = next((run for run in reversed(runs) if commit and run.commit == commit), None)
    passed = list(QueueResult.objects.filter(run=run, state=Queued.PASSED)) if run else []
    if not run or not all(_holds(result, free, passed) for result in passed):
        commit, passed = "", []
    passed_ids = {result.task_id for result in passed}
    items = [
        candidate.obstacle
        or _item(candidate, main, free, has_passed=candidate.task.id in passed_ids)
        for candidate in candidates
    ]
    failure = runs[-1].main_failure if runs else ""
    return Queue(items, len(items), False, commit, landing_command() if commit else "", failure)


def landing_command() -> str:
    """It names the ref and not its commit, so it merges nothing once that has been withdrawn."""
    main = current_config().fairway.main_branch
    return git_on(main, recorded_checkouts(), "merge", "--ff-only", PASSED_REF)


def _holds(result: QueueResult, free: dict[str, Candidate], passed: list[QueueResult]) -> bool:
    """Return whether a pass is still of the task as it is, with all that the task needs."""
    candidate = free.get(result.task_id)
    return (
        candidate is not None
        and not candidate.left_out
        and candidate.head == result.commit
        and {mask(check.run) for check in candidate.checks} <= {*result.commands}
        and {*candidate.needs} <= {other.task_id for other in passed}
    )


def _item(
    candidate: Candidate, main: Base, free: dict[str, Candidate], *, has_passed: bool
) -> QueueItem:
    if not (result := candidate.left_out):
        untested = candidate.item(Queued.UNTESTED, candidate.to_settle)
        return candidate.item(Queued.PASSED) if has_passed else untested
    heads = {task_id: other.head for task_id, other in free.items()}
    tested = result.others | {result.task_id: result.commit}
    return candidate.item(
        Queued(result.state),
        result.reason,
        tasks=[*result.others],
        files=result.files,
        log=result.log,
        outdated=result.run.main != main.commit or not tested.items() <= heads.items(),
    )
