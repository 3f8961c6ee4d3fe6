"""Waits that come from a task's status and the main branch disagreeing."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.kinds.base import WaitKind, has_begun, message_to, move_to, open_row
from notifications.waits.kinds.merges import merge_command, merge_suggestion, to_meet
from notifications.waits.merging import current_landing, merge_state
from notifications.waits.reviews import standing
from notifications.waits.structs import Action, Kind, MessageKind, Wait
from tasks.core.errors import ShellCommand, suggest
from tasks.core.structs import Outcome
from tasks.core.suggestions import Placeholder, Suggestion, to_look
from tasks.models import Checkpoint
from tasks.models.facts import CheckpointKind
from tasks.models.proof import How, Merging, Reverted
from tasks.records.landings import RevertRow, open_reverts, reopen_reverted, unmerged_closes
from tasks.records.reviews import approves
from tasks.verdict.results import GateResult
from tasks.workspace.config import CANCELLED, DONE, IN_PROGRESS

# MERGED
# A task was closed as done, with commits that have not reached the main branch.


def _unmerged_rows(task: TaskFacts, context: RuleContext) -> Iterator[Wait]:
    found = merge_state(task, Merging.UNMERGED)
    if not found or task.moves[-1].id > found.id or task.is_acknowledged(Kind.UNMERGED, found):
        return
    main, commit = context.config.fairway.main_branch, found.commit[:12]
    leave = suggest("wait", "ack", found.id, reason=Placeholder.WHY)
    commands = [*_ways_to_land(task, context, found.commit), Suggestion("Leave it unmerged", leave)]
    text = f"{found.actor} closed it, and its commit {commit} is not on {main}."
    yield open_row(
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


def _unacknowledged() -> QuerySet[Any, Any]:
    acks = Checkpoint.objects.filter(
        task=OuterRef("task"),
        kind=CheckpointKind.WAIT_ACK,
        label=Kind.UNMERGED,
        id__gt=OuterRef("id"),
    )
    return unmerged_closes().filter(~Exists(acks)).values_list("task", flat=True)


UNMERGED_KIND = WaitKind(
    Kind.UNMERGED, has_begun, _unmerged_rows, outlasts=_unacknowledged, ends_with_ack=True
)


# MERGED
# A task's change is on the main branch, or is said to be, and the task is not closed.


def _landed_open_rows(task: TaskFacts, context: RuleContext) -> Iterator[Wait]:
    if task.finished or not (landing := current_landing(task, context)):
        return
    seen = merge_state(task, Merging.LANDED)
    doubts = [gate for gate in seen.doubts if gate.outcome != Outcome.OFF] if seen else []
    verb = "is said to be in" if landing.how == How.REPORTED else "landed in"
    text = f"It {verb} {landing.commit[:12]}."
    if doubts:
        worst_first = sorted(doubts, key=lambda check: -check.outcome.rank)
        lead = "In doubt" if all(gate.ok for gate in doubts) else "Unmet"
        text += f" {lead}: {'; '.join(f'{one.name} ({one.detail})' for one in worst_first)}."
    commands = [move_to(task, context, "Close it", DONE)]
    if unmet := [check for check in doubts if not check.ok]:
        commands = _to_meet(task, unmet, overridable=bool(seen and seen.overridable))
    yield open_row(
        Kind.LANDED_OPEN,
        task,
        context,
        landing,
        text,
        Action.CLOSE_TASK,
        commands,
        commit=landing.commit,
    )


def _to_meet(task: TaskFacts, unmet: list[GateResult], *, overridable: bool) -> list[Suggestion]:
    """Only `sync` closes the task, so each fix ends with that."""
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


LANDED_OPEN_KIND = WaitKind(Kind.LANDED_OPEN, has_begun, _landed_open_rows)


# MERGED
# A task's change has left the main branch again. Those who build on it are told.


def _reverted_rows(task: TaskFacts, context: RuleContext) -> Iterator[Wait]:
    revert = task.revert
    if revert and revert.state == Reverted.REVERTED and task.status != CANCELLED:
        accept = suggest("wait", "ack", revert.id, reason=Placeholder.WHY)
        commands = [
            Suggestion("Reopen it", reopen_reverted(context.config, task.id, task.status)),
            Suggestion("Accept that it is gone", accept),
        ]
        text = f"Its change was {revert.words}."
        yield open_row(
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
    """The holder has nothing to decide, so this is a message and no row of the plan."""
    text = (
        f"It builds on {revert.task_id}, whose change was {revert.words}. "
        "It cannot be merged until that change is back, or the coordinator accepts that it is gone."
    )
    about, look = (revert.id, task.seat), suggest("task-detail", revert.task_id)
    said = message_to(MessageKind.REVERTED, task, task.owner, about, text, command=look)
    return open_row(
        Kind.REVERTED,
        task,
        context,
        revert,
        text,
        Action.NONE,
        [],
        says=said,
        open=False,
        due_at=None,
    )


def _undecided() -> QuerySet[Any, Any]:
    return open_reverts().values_list("task", flat=True)


REVERTED_KIND = WaitKind(
    Kind.REVERTED, has_begun, _reverted_rows, outlasts=_undecided, ends_with_ack=True
)
