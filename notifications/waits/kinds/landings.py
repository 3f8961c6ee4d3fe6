"""Waits that come from a task's status and the main branch disagreeing."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.kinds.base import (
    message_to_holder,
    move_to,
    new_wait,
)
from notifications.waits.kinds.merges import merge_command, merge_suggestion, to_meet
from notifications.waits.merging import current_landing, merge_state
from notifications.waits.reviews import standing
from notifications.waits.structs import Action, Kind, MessageKind, Wait
from tasks.core.errors import ShellCommand, suggest
from tasks.core.structs import Outcome
from tasks.core.suggestions import Placeholder, Suggestion, to_look
from tasks.models import Checkpoint
from tasks.models.facts import CheckpointKind
from tasks.models.proof import LandingMethod, Merging, Reverted
from tasks.records.landings import RevertRow, open_reverts, reopen_reverted, unmerged_closes
from tasks.records.reviews import approves
from tasks.verdict.results import GateResult
from tasks.workspace.config import CANCELLED, DONE, IN_PROGRESS


def unmerged(task: TaskFacts, context: RuleContext) -> Iterator[Wait]:
    """Yield a wait if the task was closed as done, and its commits are not on the main branch."""
    found = merge_state(task, Merging.UNMERGED)
    if not found or task.moves[-1].id > found.id or task.is_acknowledged(Kind.UNMERGED, found):
        return
    main, commit = context.config.fairway.main_branch, found.commit[:12]
    leave = suggest("wait", "ack", found.id, reason=Placeholder.WHY)
    commands = [*_ways_to_land(task, context, found.commit), Suggestion("Leave it unmerged", leave)]
    text = f"{found.actor} closed it, and its commit {commit} is not on {main}."
    yield new_wait(
        Kind.UNMERGED, task, context, found, text, Action.MERGE, commands, commit=found.commit
    )


def _ways_to_land(task: TaskFacts, context: RuleContext, commit: str) -> list[Suggestion]:
    if not task.checkouts():
        return []
    reviews = standing(task, context.config)
    if task.commit == commit and reviews and all(map(approves, reviews.values())):
        return [merge_suggestion(task, context, commit[:12])]
    reopen = suggest("set-status", task.id, IN_PROGRESS, reopen=True)
    review = ShellCommand(reopen, suggest("route", "review", task.id))
    return [
        Suggestion("Reopen it for review", review),
        Suggestion("Merge it without approval", merge_command(task, context, commit[:12])),
    ]


def left_unmerged() -> QuerySet[Any, Any]:
    acks = Checkpoint.objects.filter(
        task=OuterRef("task"),
        kind=CheckpointKind.WAIT_ACK,
        label=Kind.UNMERGED,
        id__gt=OuterRef("id"),
    )
    return unmerged_closes().filter(~Exists(acks)).values_list("task", flat=True)


def landed_open(task: TaskFacts, context: RuleContext) -> Iterator[Wait]:
    """Yield a wait if an unfinished task's change is on the main branch, or is said to be."""
    if task.finished or not (landing := current_landing(task, context)):
        return
    seen = merge_state(task, Merging.LANDED)
    doubts = [gate for gate in seen.doubts if gate.outcome != Outcome.OFF] if seen else []
    verb = "is said to be in" if landing.how == LandingMethod.REPORTED else "landed in"
    text = f"It {verb} {landing.commit[:12]}."
    if doubts:
        worst_first = sorted(doubts, key=lambda gate: -gate.outcome.rank)
        lead = "In doubt" if all(gate.ok for gate in doubts) else "Unmet"
        text += f" {lead}: {'; '.join(f'{gate.name} ({gate.detail})' for gate in worst_first)}."
    commands = [move_to(task, context, "Close it", DONE)]
    if unmet := [gate for gate in doubts if not gate.ok]:
        commands = _ways_to_close(task, unmet, overridable=bool(seen and seen.overridable))
    yield new_wait(
        Kind.LANDED_OPEN,
        task,
        context,
        landing,
        text,
        Action.CLOSE_TASK,
        commands,
        commit=landing.commit,
    )


def _ways_to_close(
    task: TaskFacts, unmet: list[GateResult], *, overridable: bool
) -> list[Suggestion]:
    """Return the fixes for these gates. Each ends with `sync`, since only that closes the task."""
    commands = [
        Suggestion(fix.label, ShellCommand(fix.to_paste, suggest("sync"))) for fix in to_meet(unmet)
    ]
    if overridable:
        override = suggest("set-status", task.id, DONE, override=True, reason=Placeholder.WHY)
        commands.append(Suggestion("Close it without that proof", override))
    return commands or [
        Suggestion("Once that is met", suggest("sync")),
        to_look(suggest("merge-ready", task.id)),
    ]


def reverted(task: TaskFacts, context: RuleContext) -> Iterator[Wait]:
    """Yield a wait if the task's change was reverted, and news if a dependency's was."""
    revert = task.revert
    if revert and revert.state == Reverted.REVERTED and task.status != CANCELLED:
        accept = suggest("wait", "ack", revert.id, reason=Placeholder.WHY)
        commands = [
            Suggestion("Reopen it", reopen_reverted(context.config, task.id, task.status)),
            Suggestion("Accept that it is gone", accept),
        ]
        text = f"Its change was {revert.words}."
        yield new_wait(
            Kind.REVERTED,
            task,
            context,
            revert,
            text,
            Action.RELINK,
            commands,
            commit=revert.commit,
        )
    if task.reverted_dependency and task.owner and not task.finished:
        yield _news_for_the_holder(task, context, task.reverted_dependency)


def _news_for_the_holder(task: TaskFacts, context: RuleContext, revert: RevertRow) -> Wait:
    """Return a settled wait that only carries a message, since the holder has nothing to decide."""
    text = (
        f"It builds on {revert.task_id}, whose change was {revert.words}. "
        "It cannot be merged until that change is back, or the coordinator accepts that it is gone."
    )
    look = suggest("task-detail", revert.task_id)
    message = message_to_holder(MessageKind.REVERTED, task, text, revert.id, command=look)
    return new_wait(
        Kind.REVERTED,
        task,
        context,
        revert,
        text,
        Action.NONE,
        [],
        says=message,
        open=False,
        due_at=None,
    )


def undecided_reverts() -> QuerySet[Any, Any]:
    return open_reverts().values_list("task", flat=True)
