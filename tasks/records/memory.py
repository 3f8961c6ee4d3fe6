"""Where memory has fallen behind its track. It reads the store only, never git."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from django.db.models import Exists, OuterRef, QuerySet
from django.db.models.functions import Lower
from django.db.models.lookups import Exact

from tasks.backlog.selectors import unfinished
from tasks.errors import suggest
from tasks.memory.selectors import memories, review_command, revision_rows
from tasks.memory.structs import Finding, FindingKind, MemoryRow, TrackOverview
from tasks.models import (
    Checkpoint,
    Event,
    Evidence,
    Memory,
    MemoryRevision,
    Review,
    StatusChange,
    Task,
)
from tasks.models.memory import MemoryState
from tasks.placeholders import Placeholder
from tasks.store.connection import snapshot

SHOWN_REVISIONS = 10
_NEWS = [model.event_kind for model in (Checkpoint, Evidence, Review, StatusChange)]


class _Work(NamedTuple):
    has_tasks: bool = False
    has_unfinished: bool = False
    has_newer_facts: bool = False


@snapshot()
def reconcile(now: datetime, track: str = "") -> list[Finding]:
    return [finding for found in _findings(memories(track), now) for finding in found]


@snapshot()
def overviews(now: datetime) -> list[TrackOverview]:
    """Every track's memory, findings and latest revisions, in four queries."""
    found = memories()
    tracks = {
        memory.id: TrackOverview(memory, findings, [], 0)
        for memory, findings in zip(found, _findings(found, now), strict=True)
    }
    shown = []
    for id_, track in MemoryRevision.objects.order_by("-id").values_list("id", "memory"):
        tracks[track].revisions += 1
        if tracks[track].revisions <= SHOWN_REVISIONS:
            shown.append(id_)
    for revision in revision_rows(MemoryRevision.objects.filter(id__in=shown)):
        tracks[revision.track].history.append(revision)
    return list(tracks.values())


def _findings(found: list[MemoryRow], now: datetime) -> list[list[Finding]]:
    work = _work([memory.id for memory in found if memory.state == MemoryState.ACTIVE])
    return [
        [
            Finding(memory.id, kind, memory.owner, detail, command)
            for kind, detail, command in _rules(memory, work.get(memory.id, _Work()), now)
        ]
        for memory in found
    ]


def _work(tracks: list[str]) -> dict[str, _Work]:
    def of_track(tasks: QuerySet[Task], track: OuterRef) -> QuerySet[Task]:
        return tasks.filter(Exact(Lower("track"), Lower(track)))

    newer = Event.objects.filter(
        task__in=of_track(Task.objects.all(), OuterRef(OuterRef("id"))),
        id__gt=OuterRef("revision_id"),
        kind__in=_NEWS,
    )
    answers = Memory.objects.filter(id__in=tracks).values_list(
        "id",
        Exists(of_track(Task.objects.all(), OuterRef("id"))),
        Exists(of_track(unfinished(), OuterRef("id"))),
        Exists(newer),
    )
    return {track: _Work(*answer) for track, *answer in answers}


def _rules(memory: MemoryRow, work: _Work, now: datetime) -> Iterator[tuple[FindingKind, str, str]]:
    track = memory.id
    dispose = ("memory", "disposition", "--track", track, "--state")
    if memory.state == MemoryState.PROMOTE and not memory.promotion_complete:
        yield (
            FindingKind.PROMOTION_WITHOUT_COMMIT,
            f"No commit that holds {memory.promotion_target} is linked.",
            suggest(*dispose, MemoryState.PROMOTE, canonical_commit="HEAD", reason="Documented"),
        )
    if memory.state != MemoryState.ACTIVE:
        return
    if memory.review_by < now:
        detail = f"The memory's review was due on {memory.review_by.astimezone():%Y-%m-%d}."
        yield FindingKind.OVERDUE, detail, review_command(track)
    if not memory.source_facts:
        cite = suggest("memory", "append", track=track, source_evidence_id=Placeholder.FACT)
        yield FindingKind.NO_SOURCE_FACTS, "It cites no checkpoint, evidence or review.", cite
    if work.has_newer_facts:
        revise = suggest("memory", "update", track=track, current_objective=Placeholder.PROGRESS)
        yield FindingKind.NEWER_FACTS, "The track has facts newer than its memory.", revise
    if work.has_tasks and not work.has_unfinished:
        yield (
            FindingKind.ALL_TASKS_FINISHED,
            "Every task of the track is finished. Promote or archive it.",
            suggest(*dispose, MemoryState.ARCHIVED, reason="The track is finished"),
        )
