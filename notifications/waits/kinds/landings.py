"""A task was closed as done, with commits that have not reached the main branch."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from notifications.plan.structs import Concern, Kind
from notifications.waits.actions import Action
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds.base import WaitKind, has_begun, open_row
from notifications.waits.kinds.merge_commands import merge_command, merge_suggestion
from notifications.waits.merging import merge_state
from notifications.waits.reviews import standing
from tasks.config import IN_PROGRESS
from tasks.errors import ShellCommand, suggest
from tasks.facts.standing import approves
from tasks.landing.selectors import unmerged_closes
from tasks.models import Checkpoint
from tasks.models.facts import CheckpointKind
from tasks.models.proof import Merging
from tasks.placeholders import Placeholder
from tasks.suggestions import Suggestion


def _rows(task: TaskFacts, clock: Clock) -> Iterator[Concern]:
    found = merge_state(task, Merging.UNMERGED)
    if not found or task.moves[-1].id > found.id or task.is_acknowledged(Kind.UNMERGED, found):
        return
    main, commit = clock.config.fairway.main_branch, found.commit[:12]
    leave = suggest("wait", "ack", found.id, reason=Placeholder.WHY)
    commands = [*_ways_to_land(task, clock, found.commit), Suggestion("Leave it unmerged", leave)]
    text = f"{found.actor} closed it, and its commit {commit} is not on {main}."
    yield open_row(
        Kind.UNMERGED, task, clock, found, text, Action.MERGE, commands, commit=found.commit
    )


def _ways_to_land(task: TaskFacts, clock: Clock, commit: str) -> list[Suggestion]:
    if not task.checkouts():
        return []
    reviews = standing(task, clock.config)
    if task.commit == commit and reviews and all(map(approves, reviews.values())):
        return [merge_suggestion(task, clock, commit[:12])]
    reopen = suggest("set-status", task.id, IN_PROGRESS, reopen=True)
    review = ShellCommand(reopen, suggest("route", "review", task.id))
    return [
        Suggestion("Reopen it for review", review),
        Suggestion("Merge it without approval", merge_command(task, clock, commit[:12])),
    ]


def _unacknowledged() -> QuerySet[Any, Any]:
    acks = Checkpoint.objects.filter(
        task=OuterRef("task"),
        kind=CheckpointKind.WAIT_ACK,
        label=Kind.UNMERGED,
        id__gt=OuterRef("id"),
    )
    return unmerged_closes().filter(~Exists(acks)).values_list("task", flat=True)


WAIT = WaitKind(Kind.UNMERGED, has_begun, _rows, outlasts=_unacknowledged, ends_with_ack=True)
