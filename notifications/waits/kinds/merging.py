"""What the waits between a task's approval and its close share."""

from notifications.plan.structs import Kind
from notifications.waits.facts import Clock, MergeFact, QueueFact, TaskFacts
from notifications.waits.kinds.base import is_acknowledged, move_to
from tasks.config import DONE
from tasks.errors import suggest
from tasks.facts.standing import Standing
from tasks.landing.structs import LandingRow
from tasks.lanes.checkouts import git_on
from tasks.models.landing import PASSED_REF, Queued
from tasks.models.proof import Merging
from tasks.models.trackers import PullState
from tasks.suggestions import Suggestion
from tasks.trackers.structs import PullRequestRow


def merge_state(task: TaskFacts, state: Merging) -> MergeFact | None:
    """What `sync` last saw, if it is in that state and the task has not landed since."""
    last = task.merge_states[-1] if task.merge_states else None
    is_replaced = last and task.landings and task.landings[-1].id > last.id
    return last if last and last.state == state and not is_replaced else None


def queue_failure(task: TaskFacts) -> QueueFact | None:
    """Why the queue left it out, until it is sent in again or lands, or a later run passes it."""
    last = task.queue_results[-1] if task.queue_results else None
    if not last or last.state == Queued.PASSED or task.finished:
        return None
    has_landed = task.landings and task.landings[-1].id > last.id
    return None if has_landed or last.is_answered else last


def current_landing(task: TaskFacts, clock: Clock) -> LandingRow | None:
    """None also if the task has been reopened since, or has gone on to new commits."""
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
    is_over = task.finished or is_acknowledged(task, Kind.PULL_REQUEST_MERGED, pull)
    return None if has_landed or is_over else pull


def approvals_text(reviews: Standing) -> str:
    names = []
    for domain, review in reviews.items():
        elsewhere = review and review.other_commit and not review.carried
        name = f"{domain} (on another commit)" if elsewhere else domain
        names.append(f"{name} (“{review.reason}”)" if review and review.reason else name)
    return f"Approved by {', '.join(names)}."


def fetch_suggestion(label: str = "Fetch the merge") -> Suggestion:
    return Suggestion(label, f"git fetch origin && {suggest('sync')}")


def merge_command(task: TaskFacts, clock: Clock, source: str) -> str:
    merge = git_on(clock.config.fairway.main_branch, task.checkouts(), "merge", "--no-edit", source)
    return f"{merge} && {suggest('sync')}"


def merge_suggestion(task: TaskFacts, clock: Clock, source: str) -> Suggestion:
    """`source` is the branch or commit to merge. With none, all that is left is to close it."""
    if not source or not task.checkouts():
        return move_to(task, clock, "Close it", DONE)
    command = f"{suggest('merge-ready', task.id)} && {merge_command(task, clock, source)}"
    # Without `strict`, a doubt does not stop it.
    label = "if it is ready" if clock.config.gates.strict else "even if it is in doubt"
    return Suggestion(f"Merge it, {label}", command)


def merge_of_approved(task: TaskFacts, clock: Clock) -> Suggestion:
    if unfetched_merge(task, clock):
        return fetch_suggestion()
    if (pull := task.pull_request) and pull.state == PullState.OPEN:
        return fetch_suggestion(f"Merge #{pull.number} on GitHub, and then")
    source, config = "" if task.no_change else task.branch or task.commit[:12], clock.config
    if source and task.checkouts() and config.gates.strict and any(c.run for c in config.checks):
        # A plain merge could break main, if another task has landed since this one was checked.
        land = git_on(
            config.fairway.main_branch, task.checkouts(), "merge", "--ff-only", PASSED_REF
        )
        steps = [suggest("queue", "test", task.id), land, suggest("sync")]
        return Suggestion("Test it on main, and merge it if it passes", " && ".join(steps))
    return merge_suggestion(task, clock, source)
