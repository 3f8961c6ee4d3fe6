"""Landings and reverts, as they were recorded."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal

from django.db.models import Exists, OuterRef, Q, QuerySet
from msgspec import Struct

from tasks.core.errors import suggest
from tasks.core.files import read_json
from tasks.core.structs import FactRow
from tasks.models import Landing, MergeState, Revert, Task
from tasks.models.proof import GONE, LandingMethod, Merging, Reverted, revert_words
from tasks.store.prepared import prepared, prepared_facts
from tasks.workspace.config import CANCELLED, TODO, Config
from tasks.workspace.current import current_workspace

# For each task, a digest of all that its last look depended on. Its time is the last sync's.
SYNCED = "synced.json"
LOOKED = "looked.json"
_reverts = prepared_facts(Revert)


class LandingRow(FactRow):
    commit: str  # on the main branch
    how: LandingMethod
    head: str  # the task's own last commit


class RevertRow(FactRow):
    state: Reverted
    commit: str  # the one that reverted it; empty for a reset
    reason: str
    commits: list[str]  # the task's that are gone, oldest first
    is_partial: bool

    @property
    def is_gone(self) -> bool:
        return self.state in GONE

    @property
    def words(self) -> str:
        return revert_words(self.commit, self.reason, self.is_partial)


class Synced(Struct):
    task_id: str
    change: Literal[
        "followed",
        "landed",
        "closed",
        "reverted",
        "restored",
        "conflict",
        "clean",
        "moved",
        "added",
        "issue",
        "pull_request",
    ]
    detail: str


class Look(Struct):
    """How things stood when `sync` last looked for reverts in this clone."""

    tips: list[str] = []  # of the main branch
    landing: int | None = None  # the latest


def last_look() -> Look:
    return read_json(current_workspace().safe_folder / LOOKED, Look) or Look()


def last_sync() -> datetime | None:
    """Return when `sync` last ran in this clone."""
    file = current_workspace().safe_folder / SYNCED
    return datetime.fromtimestamp(file.stat().st_mtime, UTC) if file.exists() else None


def later_restarts() -> QuerySet[Revert]:
    """Select the times that the outer fact's task was reopened after a revert, since that fact."""
    later = Revert.objects.filter(task=OuterRef("task"), id__gt=OuterRef("id"))
    return later.filter(state=Reverted.REOPENED)


# A task's landings, without those that it was reopened to replace.
own_landings = prepared_facts(Landing, ~Exists(later_restarts()))


def latest_landing(task: Task) -> Landing | None:
    return next(reversed(own_landings(task)), None)


def latest_revert(task: Task) -> Revert | None:
    return next(reversed(_reverts(task)), None)


def _gone_reverts() -> QuerySet[Revert]:
    """Return the revert of each task that main lacks, whether or not that has been accepted."""
    later = Revert.objects.filter(task=OuterRef("task"), id__gt=OuterRef("id"))
    return Revert.objects.filter(~Exists(later), state__in=GONE)


def open_reverts() -> QuerySet[Revert]:
    """Return the reverts on which nobody has decided."""
    return _gone_reverts().filter(state=Reverted.REVERTED).exclude(task__status=CANCELLED)


def was_reverted() -> Q:
    """Select the tasks that do not count as finished work, whatever their status."""
    return Q(id__in=_gone_reverts().values("task"))


_reverted = prepared(lambda ids: _gone_reverts().filter(task__in=ids).values_list("task"))


def reverted_among(task_ids: Iterable[str]) -> set[str]:
    """Return those of the tasks that `was_reverted` selects."""
    return {task_id for (task_id,) in _reverted(task_ids)}


def latest_merge_states() -> QuerySet[MergeState]:
    """Return each task's last recorded verdict."""
    later = MergeState.objects.filter(task=OuterRef("task"), id__gt=OuterRef("id"))
    return MergeState.objects.filter(~Exists(later))


def standing_landings() -> QuerySet[Landing]:
    """Return the landings that hold: not reverted or undone, and with no new commits to follow."""
    unmerged = MergeState.objects.filter(task=OuterRef("task"), id__gt=OuterRef("id")).exclude(
        state=Merging.LANDED
    )
    standing = Landing.objects.filter(~Exists(later_restarts()), ~Exists(unmerged))
    return standing.exclude(task__in=_gone_reverts().values("task"))


def unmerged_closes() -> QuerySet[MergeState]:
    """Return the times that a task was closed with commits not known to have landed since."""
    since = Landing.objects.filter(task=OuterRef("task"), id__gt=OuterRef("id"))
    return MergeState.objects.filter(
        ~Exists(since), ~Exists(later_restarts()), state=Merging.UNMERGED
    )


def reopen_reverted(config: Config, task_id: str, status: str) -> str:
    """Return the command that starts a reverted task again, in a state that the config permits."""
    states = config.states
    options = (state for state in (TODO, *states.allowed) if state not in states.terminal)
    to = next((state for state in options if states.permits(status, state)), TODO)
    return suggest("set-status", task_id, TODO if status == TODO else to, reopen=True)
