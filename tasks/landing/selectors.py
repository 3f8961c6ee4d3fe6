"""Landings as they were recorded."""

from msgspec import convert

from tasks.lanes.changes import ChangedFile, Changes
from tasks.models import Landing, Task


def latest_landing(task: Task) -> Landing | None:
    return Landing.objects.filter(task=task).order_by("id").last()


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
