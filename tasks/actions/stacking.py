"""Giving a task a commit to build on: main, with only the passed tasks that it needs."""

from collections.abc import Iterable

from tasks import git
from tasks.core.errors import Refusal
from tasks.core.graphs import Links, leading_to, reachable
from tasks.core.text import a_few
from tasks.git.branches import find_base
from tasks.git.merging import Trials, scratch_commit
from tasks.models import QueueResult, StackBase, Task
from tasks.models.landing import Queued
from tasks.records.backlog import ids_of, unfinished
from tasks.records.landings import standing_landings
from tasks.records.lanes import base_of
from tasks.records.stacks import (
    dependencies_along_the_line,
    passed_tasks,
    prerequisites,
    recorded_bases,
    refused_among,
)
from tasks.store.transaction import write
from tasks.verdict.queue import passed_paths
from tasks.work.commits import find_work
from tasks.work.overlaps import Overlaps
from tasks.work.stack import BUILD_ON, outermost
from tasks.workspace.actors import Actor


class NoBase(Refusal):
    """The passed tasks cannot be put together here and now."""


def base_to_start_from(task: Task, overlaps: Overlaps) -> StackBase | None:
    """Return the base for a ready task, which is not stored yet. None if main has all it needs.

    It needs its dependencies, the passed tasks whose paths it shares, and what those build on.
    """
    if not (passed := passed_tasks()):
        return None
    needed = [
        *prerequisites(dependencies_along_the_line(task)),
        *overlaps.sharing(task.id, task.target_paths, passed, passed_paths()),
    ]
    base = _base_of(task, _with_their_bases(needed, passed, task.id))
    return base if base.tasks else None


def restack(actor: Actor, task: Task) -> StackBase | None:
    """Record and return a commit whose merge puts the task's own change on its current base.

    Return None if that base is simply main.
    """
    recorded = recorded_bases(ids_of(unfinished()))
    still_open = {*unfinished().values_list("id", flat=True)}
    bases = {key: [base for base in recorded[key] if base in still_open] for key in recorded}
    needed = _with_their_bases(bases.get(task.id, []), bases, task.id)
    work, refused = find_work(task), refused_among(needed)
    wanted = [other for other in needed if other not in refused]
    if not work or not (wanted or work.stack.tips):
        return None
    base, old = _base_of(task, wanted), work.changes.merge_base
    if not git.contains(base.commit, old):
        # With the old base as a parent, merging this takes out whatever is no longer wanted.
        tree, message = git.tree_of(base.commit), f"The current base of {task.id}"
        base.commit = scratch_commit(tree, [base.commit, old], message)
    if not StackBase.objects.filter(task=task, commit=base.commit).exists():
        with write(actor) as writer:
            writer.append(base)
    return base


def refused_bases(task: Task) -> list[str]:
    """Return the rejected and cancelled tasks whose commits the task's branch has."""
    work = find_work(task)
    return sorted(refused_among(work.stack.tasks)) if work else []


def _with_their_bases(task_ids: Iterable[str], bases: Links, but: str) -> list[str]:
    """Return the tasks, each after those that it builds on. Leave out any that rests on `but`."""
    above = leading_to([but], bases)
    return reachable((task_id for task_id in task_ids if task_id not in above), bases)


def _base_of(task: Task, task_ids: list[str]) -> StackBase:
    """Apply to main the change that each of the tasks last passed with, unless it has landed."""
    base = StackBase(task=task, commit=find_base(base_of(task.lane)).commit)
    landed = standing_landings().filter(task__in=task_ids).values("task")
    passes = QueueResult.objects.filter(task__in=task_ids, state=Queued.PASSED)
    rows = passes.exclude(task__in=landed).order_by("id").values_list("task", "commit", "base")
    changes = {other: (head, start) for other, head, start in rows}
    base.tasks = [other for other in task_ids if other in changes]
    # Heads that have the rest below them can simply be merged, however tall their stacks are.
    heads = outermost([changes[other] for other in base.tasks], base.commit) if changes else []
    for other in base.tasks:
        head, start = changes[other]
        if heads and head not in heads:
            continue
        if not (heads or git.resolve(head)):
            raise NoBase("no_base", f"needs {other}, whose commit this clone lacks")
        merge = Trials(None).apply(base.commit, head, "" if heads else start)
        if not merge.clean:
            cause = f"needs {other}, which now conflicts in {a_few(merge.files)}"
            raise NoBase("no_base", cause)
        if git.contains(head, base.commit) and git.tree_of(head) == merge.tree:
            base.commit = head
        else:
            base.commit = scratch_commit(merge.tree, [base.commit, head], BUILD_ON + other)
    return base
