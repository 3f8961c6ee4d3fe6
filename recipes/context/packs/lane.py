"""The lane pack: what an agent is to do, what it has done, and what comes next."""

from collections import Counter
from collections.abc import Iterator
from posixpath import dirname
from typing import Any, NamedTuple

from notifications.waits.structs import Action, Kind, Wait
from recipes.context.packs.draft import HISTORY_LIMIT, Draft, Overview, timeline
from recipes.context.packs.stored import topic
from recipes.context.reading import TaskContext
from recipes.markdown import inline
from recipes.models.packs import PackType
from tasks.core.errors import Refusal, ShellCommand, suggest
from tasks.core.git_process import GitError
from tasks.core.text import a_few
from tasks.git.changes import ChangedFile, Changes, commits, count_commits
from tasks.models import Checkpoint, Handoff, Review, StatusChange, Task
from tasks.models.facts import Purpose
from tasks.records.facts import counted_evidence, other_facts
from tasks.records.lanes import LaneRow
from tasks.verdict.git_snapshot import unasked
from tasks.verdict.table import verdict
from tasks.work.conflicts import lane_changes
from tasks.work.scope import owns_a_bare_name, scope_check
from tasks.workspace.config import BLOCKED, IN_PROGRESS, TODO

# The plan's other commands are the coordinator's. Run as a next step, one would record a delivery
# that never happened.
_OWN_ACTIONS = (
    Action.RUN_MERGE_READY,
    Action.RECORD_COMPLETION_HANDBACK,
    Action.RECORD_CHECKPOINT,
    Action.RESOLVE_CONFLICT,
)


class NextStep(NamedTuple):
    task_id: str
    text: str
    command: str = ""


def lane_draft(lane: LaneRow, overview: Overview) -> Draft:
    members = Task.objects.filter(id__in=[task.id for task in lane.tasks])
    by_id = members.in_bulk()
    at_hand = [task for task in lane.tasks if not task.finished]
    tasks = [by_id[task.id] for task in at_hand or lane.tasks[:1]]
    context: dict[str, Any] = {"lane": lane, "tasks": tasks, "timeline": timeline(members)}
    changes = None
    try:
        changes = lane_changes(lane)
        context |= _diff(changes)
    except GitError as error:
        context["problem"] = error.message
    context["contexts"] = contexts = [TaskContext(task) for task in tasks]
    waits = overview.waits
    context["steps"] = [
        step for read in contexts if at_hand for step in _steps(read, changes, waits[read.task.id])
    ]
    context["annotations"] = _annotations(tasks)

    status = suggest("lane", "status", lane.id, json=True)
    more: dict[str, str] = {
        "": suggest("task-detail", tasks[0].id) if len(tasks) == 1 else status,
        "touched-files": status,
        "diff-summary": ShellCommand(["git", "log", "--stat", f"{lane.base}..{lane.branch}"]),
    }
    if len(contexts) == 1:
        more |= dict.fromkeys(["decisions", "background"], contexts[0].commands.packet)
    topics = [topic("lane", lane.id), *(topic("task", task.id) for task in lane.tasks)]
    topics += [topic("memory", read.place.track) for read in contexts if read.place.track]
    return Draft(PackType.LANE, lane.id, lane.purpose, context, more, topics, [lane.branch])


def _diff(changes: Changes) -> dict[str, Any]:
    head, fork, files = changes.head, changes.merge_base, changes.files
    folders = Counter("/".join(dirname(file.path).split("/")[:2]) or "." for file in files)
    newest = commits(head, since=fork, limit=HISTORY_LIMIT) if head else []
    is_cut = len(newest) == HISTORY_LIMIT
    return {
        "files": [_file_line(file) for file in files],
        "added": sum(file.added or 0 for file in files),
        "removed": sum(file.removed or 0 for file in files),
        "uncommitted": sum(file.uncommitted for file in files),
        "folders": folders.most_common(8) if len(files) > 20 else [],
        "commit_count": count_commits(head, since=fork) if is_cut else len(newest),
        "commits": newest,
    }


def _file_line(file: ChangedFile) -> str:
    change = f"renamed from {inline(file.old_path)}" if file.old_path else file.change
    return f"{inline(file.path)} ({change}{', uncommitted' if file.uncommitted else ''})"


def _annotations(tasks: list[Task]) -> list[str]:
    """Return what was said about the tasks, newest first."""
    found = {}
    for review in Review.objects.filter(task__in=tasks):
        said = f"{review.verdict}. {review.reason}"
        found[review.id] = f"{review.task_id}, review by {review.reviewer}: {said}"
    for handoff in Handoff.objects.filter(task__in=tasks):
        found[handoff.id] = f"{handoff.task_id}, {handoff.actor} to {handoff.to}: {handoff.payload}"
    for checkpoint in Checkpoint.objects.filter(task__in=tasks):
        found[checkpoint.id] = f"{checkpoint.task_id}, checkpoint: {checkpoint.summary}"
    for move in StatusChange.objects.filter(task__in=tasks).exclude(reason=""):
        found[move.id] = f"{move.task_id}, {move.actor} moved it to {move.new}: {move.reason}"
    for fact in other_facts([task.id for task in tasks]):
        found[fact.id] = f"{fact.task_id}, {fact.actor} {fact.text}"
    for task in tasks:
        for row in counted_evidence(task):
            found[row.id] = f"{task.id}, {row.proof} {row.result}: {row.command_text}. {row.notes}"
    return [found[id_] for id_ in sorted(found, reverse=True)]


def _steps(context: TaskContext, changes: Changes | None, waits: list[Wait]) -> Iterator[NextStep]:
    """Yield what stands between a task and its merge, worst first."""
    task = context.task
    if task.status == TODO:
        yield NextStep(task.id, "Claim it.", suggest("claim", task.id))
    if changes:
        yield from _scope_steps(task, changes)
    for wait in (wait for wait in waits if wait.kind != Kind.BLOCKED):  # That is said below.
        said = f"{wait.kind.label}, waiting on {wait.owner} ({wait.state.label}). {wait.text}"
        command = context.commands.submit if wait.action == Action.ADDRESS_REVIEW else ""
        yield NextStep(task.id, said, wait.command if wait.action in _OWN_ACTIONS else command)
    # A delivered handoff is no wait any more, but the agent that read it may be gone.
    handoff = Handoff.objects.filter(task=task, purpose=Purpose.PLAIN).order_by("id").last()
    if handoff and handoff.id not in [wait.handoff_id for wait in waits]:
        yield NextStep(task.id, f"{handoff.actor} handed off to {handoff.to}: {handoff.payload}")
    if checkpoint := context.checkpoint:
        yield NextStep(task.id, f"Last checkpoint ({checkpoint.state}): {checkpoint.summary}")
    for gate in verdict(task, unasked()).unmet:
        if gate.name in ("no_failing_evidence", "evidence"):
            yield NextStep(task.id, f"Not proven: {gate.detail}.")
    if task.status == BLOCKED:
        blocked = StatusChange.objects.filter(task=task).order_by("id").last()
        yield NextStep(task.id, f"It is blocked. {blocked.reason if blocked else ''}")
    if task.status == IN_PROGRESS:
        lead = "Continue it. " if changes and changes.files else ""
        yield NextStep(task.id, f"{lead}When it is done, commit, and run:", context.commands.submit)


def _scope_steps(task: Task, changes: Changes) -> Iterator[NextStep]:
    check = suggest("scope", "check", task.id)
    try:
        scope = scope_check(task, changes, ask_git=owns_a_bare_name(task))
    except Refusal as error:
        yield NextStep(task.id, error.message, check)
        return
    if scope.violations:
        yield NextStep(task.id, f"Undo forbidden changes: {a_few(scope.violations)}.", check)
    if scope.drift:
        yield NextStep(task.id, f"Changed outside its paths: {a_few(scope.drift)}.", check)
