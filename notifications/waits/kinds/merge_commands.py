"""The commands that the plan suggests for getting a change onto the main branch."""

from msgspec import structs

from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds.base import move_to
from notifications.waits.merging import unfetched_merge
from tasks.config import DONE
from tasks.errors import ShellCommand, suggest
from tasks.lanes.checkouts import git_on
from tasks.models.landing import PASSED_REF
from tasks.models.trackers import PullState
from tasks.suggestions import Suggestion
from tasks.verdict.results import GateResult


def fetch_suggestion(label: str = "Fetch the merge") -> Suggestion:
    return Suggestion(label, ShellCommand(["git", "fetch", "origin"], suggest("sync")))


def merge_command(task: TaskFacts, clock: Clock, source: str) -> str:
    merge = git_on(clock.config.fairway.main_branch, task.checkouts(), "merge", "--no-edit", source)
    return ShellCommand(merge, suggest("sync"))


def merge_suggestion(task: TaskFacts, clock: Clock, source: str) -> Suggestion:
    """`source` is the branch or commit to merge. With none, all that is left is to close it."""
    if not (source and task.checkouts() and clock.config.gates.git):
        return move_to(task, clock, "Close it", DONE)
    command = ShellCommand(suggest("merge-ready", task.id), merge_command(task, clock, source))
    return Suggestion("Merge it, if it is ready", command)


def to_meet(unmet: list[GateResult]) -> list[Suggestion]:
    """Return the commands that mend these gates, each of them once."""
    fixes = {gate.command: gate for gate in unmet if gate.command and not gate.looks}
    return [
        structs.replace(gate.suggestion, label=gate.suggestion.label or f"For its {gate.name}")
        for gate in fixes.values()
    ]


def merge_of_approved(task: TaskFacts, clock: Clock) -> Suggestion:
    if unfetched_merge(task, clock):
        return fetch_suggestion()
    if (pull := task.pull_request) and pull.state == PullState.OPEN:
        return fetch_suggestion(f"Merge #{pull.number} on GitHub, and then")
    source, config = "" if task.no_change else task.branch or task.commit[:12], clock.config
    if source and task.checkouts() and config.gates.git and any(c.run for c in config.checks):
        # A plain merge could break main, if another task has landed since this one was checked.
        land = git_on(
            config.fairway.main_branch, task.checkouts(), "merge", "--ff-only", PASSED_REF
        )
        command = ShellCommand(suggest("queue", "test", task.id), land, suggest("sync"))
        return Suggestion("Test it on main, and merge it if it passes", command)
    return merge_suggestion(task, clock, source)
