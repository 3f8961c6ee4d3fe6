"""Where a task's change stands on its way to the main branch, as its facts show it."""

from notifications.waits.facts import MergeFact, QueueFact, RuleContext, TaskFacts
from notifications.waits.reviews import review_waits, standing
from notifications.waits.structs import Action, Kind
from tasks.core.structs import Outcome
from tasks.git import same_commit
from tasks.models.facts import Result
from tasks.models.proof import Merging, Reverted
from tasks.models.trackers import PullState
from tasks.records.facts import EvidenceRow, standing_run
from tasks.records.landings import LandingRow
from tasks.records.reviews import approves
from tasks.records.trackers import PullRequestRow
from tasks.verdict.results import GateResult
from tasks.workspace.config import BLOCKED, REVIEW, TODO, ReviewPolicy, github_check
from tasks.workspace.current import current_config


def merge_state(task: TaskFacts, state: Merging) -> MergeFact | None:
    """Return the task's recorded verdict, if that is in this state."""
    return task.verdict if task.verdict and task.verdict.state == state else None


def queue_failure(task: TaskFacts) -> QueueFact | None:
    """Return the run of the queue for which the gate `queue` refuses the task."""
    is_left_out = task.queue_results and any(gate.name == "queue" for gate in task.unmet_gates)
    return task.queue_results[-1] if is_left_out else None


def current_landing(task: TaskFacts, context: RuleContext) -> LandingRow | None:
    """Return the latest landing, unless the task was since reopened, reverted or added to."""
    if not task.landings:
        return None
    landing, terminal = task.landings[-1], context.config.states.terminal
    is_reopened = any(move.id > landing.id and move.old in terminal for move in task.moves)
    has_gone_on = merge_state(task, Merging.CLEAN) or merge_state(task, Merging.CONFLICT)
    revert = task.revert
    is_reverted = revert and revert.id > landing.id and revert.state != Reverted.UNDONE
    return None if is_reopened or is_reverted or has_gone_on else landing


def unfetched_merge(task: TaskFacts, context: RuleContext) -> PullRequestRow | None:
    """Return the task's pull request, if it was merged into main and no landing is known."""
    pull = task.pull_request
    if not pull or not pull.merge_commit or pull.base != context.config.fairway.main_branch:
        return None
    has_landed = any(
        row.id > pull.id or row.head == pull.head or row.commit == pull.merge_commit
        for row in task.landings
    )
    is_over = task.finished or task.is_acknowledged(Kind.PULL_REQUEST_MERGED, pull)
    return None if has_landed or is_over else pull


def checks_on_head(task: TaskFacts) -> list[EvidenceRow]:
    """Return the latest result of each check on GitHub that is not running again, by name."""
    if not (pull := task.pull_request):
        return []
    runs: dict[str, list[EvidenceRow]] = {}
    for row in task.github_checks:
        if row.commit == pull.head:
            runs.setdefault(row.command_text, []).append(row)
    running = set(map(github_check, pull.running))
    return [standing_run(runs[name]) for name in sorted(runs.keys() - running)]


def failed_checks(task: TaskFacts) -> list[EvidenceRow]:
    """Return the checks that failed on GitHub, until they pass, are retracted or are outdated."""
    pull = task.pull_request
    if not pull or pull.state != PullState.OPEN or task.finished or task.status == TODO:
        return []
    has_gone_on = task.status == REVIEW and not same_commit(task.commit, pull.head)
    # A skipped or cancelled check has not failed, but the verdict would wait for it for ever.
    needed = {
        check.on_github for check in current_config().checks if not (check.run or check.paths)
    }
    return [
        row
        for row in ([] if has_gone_on else checks_on_head(task))
        if (row.failed and not row.retracted)
        or (row.result != Result.PASS and row.command_text in needed)
    ]


def is_approved(task: TaskFacts, context: RuleContext) -> bool:
    """Return whether the task is under way, and every domain that it needs has approved it."""
    if task.finished or task.status in (TODO, BLOCKED) or task.is_reverted:
        return False
    if not task.review_domains:
        return context.config.gates.review == ReviewPolicy.NONE and task.verdict is not None
    return bool(task.reviews) and all(map(approves, standing(task, context.config).values()))


def awaits_land(task: TaskFacts, context: RuleContext) -> bool:
    """Return whether `land` is all that the task needs."""
    if not (task.can_use_land and task.checkouts() and is_approved(task, context)):
        return False
    return not (
        task.unmet_gates or current_landing(task, context) or unfetched_merge(task, context)
    )


def landing_branch(task: TaskFacts) -> str:
    """Return the branch on which `land --branch` last put the task as it is now, or ""."""
    head = task.verdict and task.verdict.commit
    puts = (row.branch_put_on for row in reversed(task.checkpoints) if row.artifact == head)
    return next(filter(None, puts), "")


def awaits_queue_test(task: TaskFacts, context: RuleContext) -> bool:
    """Return whether somebody has to run `queue test` before other work can build on the task."""
    return not (context.config.queue.auto_test or task.has_passed) and awaits_land(task, context)


def unmet_without_a_wait(task: TaskFacts) -> list[GateResult]:
    """Return the unmet gates, apart from those that have a kind of wait of their own."""
    return [
        gate for gate in task.unmet_gates if gate.name not in ("clean_merge", "queue", "status")
    ]


def merge_obstacle(unmet: list[GateResult]) -> str:
    """Return why these gates keep a task from being merged, in a sentence. Empty for none."""
    return f"It cannot be merged yet: {'; '.join(map(str, unmet))}." if unmet else ""


def warning_gates(task: TaskFacts) -> str:
    """Return the names of the gates that warn about the task, with commas between them."""
    doubts = task.verdict.doubts if task.verdict else []
    names = dict.fromkeys(gate.name for gate in doubts if gate.ok and gate.outcome != Outcome.OFF)
    return ", ".join(names)


def is_sent_back(task: TaskFacts, context: RuleContext) -> bool:
    """Return whether a reviewer, the queue, GitHub or a conflict has sent the task back."""
    waits = [] if all(map(approves, task.reviews)) else review_waits(task, context)
    is_objected_to = any(wait.action == Action.ADDRESS_REVIEW for wait in waits)
    conflict = merge_state(task, Merging.CONFLICT)
    return bool(is_objected_to or conflict or queue_failure(task) or failed_checks(task))
