"""Reading track memory and its history, and finding where it has fallen behind its track."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from enum import StrEnum
from typing import NamedTuple

from django.db.models import Count, F, OuterRef, Q, QuerySet, Subquery, Window
from django.db.models.functions import Lower, RowNumber
from django.db.models.lookups import Exact
from msgspec import Struct

from tasks.core.errors import Refusal, suggest
from tasks.core.names import check_name, sort_key
from tasks.core.structs import DEFAULT_LIMIT, Listing, listing, row_of, rows
from tasks.core.suggestions import Placeholder
from tasks.models import (
    Checkpoint,
    Event,
    Evidence,
    Memory,
    MemoryRevision,
    Review,
    StatusChange,
)
from tasks.models.memory import MemoryAction, MemoryState
from tasks.records.backlog import is_open, tasks_in, track_of
from tasks.store.connection import snapshot

SHOWN_REVISIONS = 10
_NAMED_FACTS = 5
# By the kind of its event, what each fact is called.
CITABLE = {
    Checkpoint.event_kind: "checkpoint",
    Evidence.event_kind: "evidence",
    Review.event_kind: "review",
}
_NEWS = CITABLE | {StatusChange.event_kind: "status change"}


class MemoryRow(Struct):
    id: str
    track: str
    title: str
    purpose: str
    state: MemoryState
    owner: str
    review_by: datetime
    current_objective: str
    active_scope: str
    decisions: list[str]
    blockers: list[str]
    open_questions: list[str]
    next_actions: list[str]
    source_checkpoint_ids: list[int]
    source_evidence_ids: list[int]
    source_review_ids: list[int]
    promotion_target: str
    canonical_commit: str
    promotion_complete: bool
    superseded_by: str
    revision_id: int
    created_at: datetime
    updated_at: datetime

    @property
    def source_facts(self) -> list[str]:
        return [
            *(f"checkpoint:{id_}" for id_ in self.source_checkpoint_ids),
            *(f"evidence:{id_}" for id_ in self.source_evidence_ids),
            *(f"review:{id_}" for id_ in self.source_review_ids),
        ]


class RevisionRow(Struct):
    id: int
    track: str
    actor: str
    created_at: datetime
    action: MemoryAction
    reason: str
    changes: dict[str, str | list[str | int]]


class FindingKind(StrEnum):
    OVERDUE = "overdue"
    NO_SOURCE_FACTS = "no_source_facts"
    NEWER_FACTS = "newer_facts"
    ALL_TASKS_FINISHED = "all_tasks_finished"
    PROMOTION_WITHOUT_COMMIT = "promotion_without_commit"


class TrackFact(Struct):
    id: int
    kind: str  # checkpoint, evidence, review or status change
    task_id: str

    def __str__(self) -> str:
        return f"{self.kind} {self.id} on {self.task_id}"


class Finding(Struct):
    track: str
    kind: FindingKind
    owner: str
    detail: str
    command: str
    facts: list[TrackFact]  # those that `detail` names, newest first


class TrackOverview(Struct):
    memory: MemoryRow
    findings: list[Finding]
    history: list[RevisionRow]  # the latest revisions, newest first
    revisions: int  # how many there are in all


class _TrackWork(NamedTuple):
    is_finished: bool = False  # It has tasks, and none is open.
    newer: Listing[TrackFact] = listing([])
    citable: Listing[TrackFact] = listing([])  # only for a memory that cites nothing


def stored_memory(track: str) -> Memory | None:
    return Memory.objects.filter(id__iexact=check_name(track, "track")).first()


def get_memory(track: str) -> Memory:
    if memory := stored_memory(track):
        return memory
    raise Refusal("memory_not_found", f"Track {track} has no memory.", start_command(track))


def start_command(track: str) -> str:
    return suggest("memory", "update", track=track, owner="coordinator", review_by="14d")


def review_command(track: str) -> str:
    """Return the command that says that a memory was reviewed."""
    return suggest("memory", "update", track=track, review_by="14d", reason="Reviewed")


def memory_of(track: str) -> MemoryRow | None:
    """Return the memory of a track, named in any letter case."""
    memory = stored_memory(track)
    return row_of(MemoryRow, memory) if memory else None


def memories(track: str = "") -> list[MemoryRow]:
    """Return one track's memory, or every track's with the active ones first."""
    return _memory_rows([get_memory(track)] if track else list(Memory.objects.all()))


def stale_memories(now: datetime, older_than: timedelta | None = None) -> list[MemoryRow]:
    """Return active memory that is past its review date, or not updated for `older_than`."""
    stale = Q(review_by__lt=now)
    if older_than is not None:
        stale |= Q(updated_at__lt=now - older_than)
    return _memory_rows(list(Memory.objects.filter(stale, state=MemoryState.ACTIVE)))


def _revision_rows(revisions: QuerySet[MemoryRevision]) -> list[RevisionRow]:
    return rows(RevisionRow, revisions.annotate(track=F("memory")).order_by("-id"))


def history(track: str, limit: int = DEFAULT_LIMIT) -> Listing[RevisionRow]:
    """Return the latest revisions, oldest first."""
    latest = listing(_revision_rows(MemoryRevision.objects.filter(memory=get_memory(track))), limit)
    latest.items.reverse()
    return latest


def revision_count(track: str) -> int:
    return MemoryRevision.objects.filter(memory=track).count()


def cite_command(track: str, kind: str, fact_id: int) -> str:
    return suggest("memory", "append", "--track", track, f"--source-{kind}-id", str(fact_id))


def spelling_of(track: str) -> str | None:
    """Return a track's name as its memory or its first task spells it, if it has either."""
    if memory := stored_memory(track):
        return memory.id
    return tasks_in(track).exclude(track="").order_by("key").values_list("track", flat=True).first()


@snapshot()
def reconcile(now: datetime, track: str = "") -> list[Finding]:
    """Return where memory has fallen behind its track, going by the store alone."""
    return [finding for found in _findings(memories(track), now) for finding in found]


@snapshot()
def overviews(now: datetime) -> list[TrackOverview]:
    """Return every track's memory, findings and latest revisions, in six queries at most."""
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
    for revision in _revision_rows(MemoryRevision.objects.filter(id__in=shown)):
        tracks[revision.track].history.append(revision)
    return list(tracks.values())


def _memory_rows(found: list[Memory]) -> list[MemoryRow]:
    found.sort(key=lambda memory: (memory.state != MemoryState.ACTIVE, sort_key(memory.id)))
    return [row_of(MemoryRow, memory) for memory in found]


def _findings(found: list[MemoryRow], now: datetime) -> list[list[Finding]]:
    work = _work_by_track([memory for memory in found if memory.state == MemoryState.ACTIVE])
    return [[*_problems(memory, work.get(memory.id, _TrackWork()), now)] for memory in found]


def _work_by_track(active: list[MemoryRow]) -> dict[str, _TrackWork]:
    if not active:
        return {}
    tasks = tasks_in(*(memory.id for memory in active)).annotate(open=is_open())
    states = {*tasks.values_list(Lower(track_of()), "open").distinct()}
    finished = {track for track, _ in states} - {track for track, open_ in states if open_}
    own = Memory.objects.filter(Exact(Lower("id"), OuterRef("track")))
    newer = _latest_facts(active, Q(kind__in=_NEWS, id__gt=Subquery(own.values("revision_id"))))
    uncited = [memory for memory in active if not memory.source_facts]
    citable = _latest_facts(uncited, Q(kind__in=CITABLE))
    return {
        memory.id: _TrackWork(memory.id.lower() in finished, newer[memory.id], citable[memory.id])
        for memory in active
    }


def _latest_facts(found: list[MemoryRow], wanted: Q) -> defaultdict[str, Listing[TrackFact]]:
    """Return each track's latest few facts that are `wanted`, and how many it has in all."""
    tracks = {memory.id.lower(): memory.id for memory in found}
    latest = defaultdict[str, Listing[TrackFact]](lambda: listing([]))
    if not tracks:
        return latest
    events = Event.objects.filter(task__in=tasks_in(*tracks))
    events = events.annotate(track=Lower(track_of("task__")))
    ranked = events.filter(wanted).annotate(
        place=Window(RowNumber(), partition_by="track", order_by="-id"),
        total=Window(Count("id"), partition_by="track"),
    )
    for event in ranked.filter(place__lte=_NAMED_FACTS).order_by("-id"):
        track, fact = (
            tracks[event.track],
            TrackFact(event.id, _NEWS[event.kind], event.task_id or ""),
        )
        latest[track] = listing([*latest[track].items, fact], total=event.total)
    return latest


def _problems(memory: MemoryRow, work: _TrackWork, now: datetime) -> Iterator[Finding]:
    def finding(kind: FindingKind, detail: str, command: str, *facts: TrackFact) -> Finding:
        return Finding(track, kind, memory.owner, detail, command, [*facts])

    track = memory.id
    dispose = ("memory", "disposition", "--track", track, "--state")
    if memory.state == MemoryState.PROMOTE and not memory.promotion_complete:
        yield finding(
            FindingKind.PROMOTION_WITHOUT_COMMIT,
            f"No commit that holds {memory.promotion_target} is linked.",
            suggest(*dispose, MemoryState.PROMOTE, canonical_commit="HEAD", reason="Documented"),
        )
    if memory.state != MemoryState.ACTIVE:
        return
    if memory.review_by < now:
        detail = f"The memory's review was due on {memory.review_by.astimezone():%Y-%m-%d}."
        yield finding(FindingKind.OVERDUE, detail, review_command(track))
    if work.citable.items:
        fact = work.citable.items[0]
        detail = f"It cites no checkpoint, evidence or review. The track's latest is {fact}."
        cite = cite_command(track, fact.kind, fact.id)
        yield finding(FindingKind.NO_SOURCE_FACTS, detail, cite, fact)
    if facts := work.newer.items:
        rest = f", and {work.newer.total - len(facts):,} more" if work.newer.truncated else ""
        detail = f"Since it was last revised: {', '.join(map(str, facts))}{rest}."
        revise = suggest("memory", "update", track=track, current_objective=Placeholder.PROGRESS)
        yield finding(FindingKind.NEWER_FACTS, detail, revise, *facts)
    if work.is_finished:
        yield finding(
            FindingKind.ALL_TASKS_FINISHED,
            "Every task of the track is finished. Promote or archive it.",
            suggest(*dispose, MemoryState.ARCHIVED, reason="The track is finished"),
        )
