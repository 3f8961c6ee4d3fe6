"""Taking the best ready task that shares no file with other work, and giving it a worktree."""

from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import NamedTuple

from django.db.models import QuerySet

from tasks import git
from tasks.actors import Actor
from tasks.backlog.claims import claim
from tasks.backlog.overlaps import Overlap, Overlaps
from tasks.backlog.queue import queue
from tasks.backlog.readiness import ready_tasks
from tasks.backlog.selectors import get_task
from tasks.errors import Refusal
from tasks.models import Task
from tasks.workspace import current_config, current_workspace, working_in
from tasks.worktrees.locks import one_at_a_time, reserved, reserving
from tasks.worktrees.places import place_to_start
from tasks.worktrees.record import record_of
from tasks.worktrees.setting_up import set_up

# How a claim fails when another machine, or `claim`, was quicker.
_OVERTAKEN = ("already_claimed", "task_not_ready", "task_finished")


class Started(NamedTuple):
    task_id: str  # empty if there was none to start
    folder: Path | None
    passed_over: dict[str, Overlap]


def ready_for(actor: Actor) -> QuerySet[Task]:
    """The usual reviewer takes no task that is for anybody, since nobody could then review it."""
    config, tasks = current_config(), ready_tasks(actor.role)
    return (
        tasks.exclude(role="")
        if config.same(actor.role, config.fairway.default_review_domain)
        else tasks
    )


def start_next(actor: Actor, *, here: bool, may_run: bool) -> Started:
    """The claim comes last, so a set-up that fails or is killed leaves none."""
    overtaken: set[str] = set()
    while True:
        with ExitStack() as stack:
            with one_at_a_time():
                overlaps, passed_over = Overlaps(), dict[str, Overlap]()
                if not (task := _choose(actor, overlaps, overtaken, passed_over)):
                    return Started("", None, passed_over)
                stack.enter_context(reserving(task.id))
                folder = None if here else _place(actor, task, may_run)
            if folder:
                set_up(folder, may_run=may_run)
            try:
                _claim(actor, task, folder, overlaps)
                return Started(task.id, folder, passed_over)
            except Refusal as refusal:
                if refusal.code not in _OVERTAKEN:
                    raise
                overtaken.add(task.id)


def _choose(
    actor: Actor, overlaps: Overlaps, skipped: set[str], passed_over: dict[str, Overlap]
) -> Task | None:
    starting = reserved()
    for task_id, entries in Task.objects.filter(id__in=starting).values_list("id", "target_paths"):
        overlaps.add(task_id, entries)
    with git.remembering():
        for one in queue(ready_for(actor).exclude(id__in=starting | skipped)):
            if not (overlap := overlaps.first_of(one.id, one.target_paths)):
                return get_task(one.id)
            passed_over[one.id] = overlap
    return None


def _place(actor: Actor, task: Task, may_run: bool) -> Path:
    with nullcontext() if may_run else git.without_hooks():
        return place_to_start(actor, task)


def _claim(actor: Actor, task: Task, folder: Path | None, overlaps: Overlaps) -> None:
    with one_at_a_time(), working_in(folder) if folder else nullcontext():
        record = None if actor.session else record_of(current_workspace().worktree)
        claim(actor, task.id, caller=record.caller if record else "", overlaps=overlaps)
