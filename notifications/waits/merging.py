"""Where a task's change stands on its way to the main branch, as its facts show it."""

from notifications.plan.structs import Kind
from notifications.waits.actions import Action
from notifications.waits.facts import Clock, MergeFact, QueueFact, TaskFacts
from notifications.waits.reviews import review_waits
from tasks.config import REVIEW, TODO, github_check
from tasks.facts.runs import standing_run
from tasks.facts.structs import EvidenceRow
from tasks.git import same_commit
from tasks.landing.structs import LandingRow
from tasks.models.facts import Result
from tasks.models.landing import Queued
from tasks.models.proof import Merging
from tasks.models.trackers import PullState
from tasks.trackers.structs import PullRequestRow
from tasks.workspace import current_config


def merge_state(task: TaskFacts, state: Merging) -> MergeFact | None:
    """What `sync` last saw, if it is in that state and the task has not landed since."""
    last = task.merge_states[-1] if task.merge_states else None
    is_replaced = last and task.landings and task.landings[-1].id > last.id
    return last if last and last.state == state and not is_replaced else None


def has_moved_on(task: TaskFacts) -> bool:
    """Whether `sync` saw commits on its branch that came after the approved one."""
    seen = merge_state(task, Merging.CLEAN)
    return bool(seen and seen.checks and seen.commit != task.commit)


def queue_failure(task: TaskFacts) -> QueueFact | None:
    """Why the queue left it out, until it is sent in again or lands, or a later run passes it."""
    last = task.queue_results[-1] if task.queue_results else None
    if not last or last.state == Queued.PASSED or task.finished:
        return None
    has_landed = task.landings and task.landings[-1].id > last.id
    return None if has_landed or last.is_answered else last


def current_landing(task: TaskFacts, clock: Clock) -> LandingRow | None:
    """Its latest landing, unless it has been reopened since or has gone on to new commits."""
    if not task.landings:
        return None
    landing, terminal = task.landings[-1], clock.config.states.terminal
    is_reopened = any(move.id > landing.id and move.old in terminal for move in task.moves)
    has_gone_on = merge_state(task, Merging.CLEAN) or merge_state(task, Merging.CONFLICT)
    return None if is_reopened or has_gone_on else landing


def unfetched_merge(task: TaskFacts, clock: Clock) -> PullRequestRow | None:
    """Its pull request, if that was merged into the main branch and no landing is known."""
    pull = task.pull_request
    if not pull or not pull.merge_commit or pull.base != clock.config.fairway.main_branch:
        return None
    has_landed = any(
        one.id > pull.id or one.head == pull.head or one.commit == pull.merge_commit
        for one in task.landings
    )
    is_over = task.finished or task.is_acknowledged(Kind.PULL_REQUEST_MERGED, pull)
    return None if has_landed or is_over else pull


def checks_on_head(task: TaskFacts) -> list[EvidenceRow]:
    """The latest result of each check that is not running again, by its name."""
    if not (pull := task.pull_request):
        return []
    runs: dict[str, list[EvidenceRow]] = {}
    for row in task.github_checks:
        if row.commit == pull.head:
            runs.setdefault(row.command_text, []).append(row)
    running = set(map(github_check, pull.running))
    return [standing_run(runs[name]) for name in sorted(runs.keys() - running)]


def failed_checks(task: TaskFacts) -> list[EvidenceRow]:
    """The checks that failed on GitHub, until they pass, are retracted or have a newer commit."""
    pull = task.pull_request
    if not pull or pull.state != PullState.OPEN or task.finished or task.status == TODO:
        return []
    has_gone_on = task.status == REVIEW and not same_commit(task.commit, pull.head)
    # One that was skipped or cancelled has not failed, but the verdict would wait for it for ever.
    needed = {one.on_github for one in current_config().checks if not (one.run or one.paths)}
    return [
        row
        for row in ([] if has_gone_on else checks_on_head(task))
        if (row.failed and not row.retracted)
        or (row.result != Result.PASS and row.command_text in needed)
    ]


def merge_obstacle(task: TaskFacts) -> str:
    """Why it cannot be merged, whatever its reviews say. Each cause is a kind of wait too."""
    if conflict := merge_state(task, Merging.CONFLICT):
        return f"It conflicts with {conflict.base}, so cannot be merged yet."
    if queue_failure(task):
        return "The queue left it out, so it is back with its holder."
    if failed_checks(task):
        return "A check has not passed on GitHub, so it is back with its holder."
    return ""


def is_sent_back(task: TaskFacts, clock: Clock) -> bool:
    """Whether its holder has something to mend."""
    waits = review_waits(task, clock) if task.reviews else []
    return bool(merge_obstacle(task)) or any(one.action == Action.ADDRESS_REVIEW for one in waits)
