"""The commands that the plan suggests for getting a change onto the main branch."""

from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds.base import move_to
from notifications.waits.merging import has_moved_on, unfetched_merge
from tasks.config import DONE
from tasks.errors import suggest
from tasks.lanes.checkouts import git_on
from tasks.models.landing import PASSED_REF
from tasks.models.trackers import PullState
from tasks.suggestions import Suggestion, ask_for_review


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
    if has_moved_on(task):
        again = ask_for_review(clock.config, task.id, owner=task.owner, branch=task.branch)
        return Suggestion("Send the new commits for review", again)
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
