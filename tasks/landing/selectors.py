"""Landings as they were recorded."""

from datetime import UTC, datetime

from django.db.models import Exists, OuterRef, QuerySet
from msgspec import convert

from tasks.lanes.changes import ChangedFile, Changes
from tasks.models import Landing, MergeState, Task
from tasks.models.proof import Merging
from tasks.workspace import current_workspace

# For each task, a digest of all that its last look depended on. Its time is the last sync's.
SYNCED = "synced.json"


def last_sync() -> datetime | None:
    """In this clone."""
    file = current_workspace().safe_folder / SYNCED
    return datetime.fromtimestamp(file.stat().st_mtime, UTC) if file.exists() else None


def latest_landing(task: Task) -> Landing | None:
    return Landing.objects.filter(task=task).order_by("id").last()


def unmerged_closes() -> QuerySet[MergeState]:
    """The times that a task was closed with commits that are not known to have landed since."""
    since = Landing.objects.filter(task=OuterRef("task"), id__gt=OuterRef("id"))
    return MergeState.objects.filter(~Exists(since), state=Merging.UNMERGED)


def landed_changes(landing: Landing) -> Changes:
    files = convert(landing.files, list[ChangedFile])
    return Changes(
        head=landing.head,
        base_commit=landing.commit,
        merge_base=landing.base,
        worktree=None,
        files=files,
        committed=bool(files),
        submodules=frozenset(landing.submodules),
    )
