"""What sessions hold, and which parts of it the facts show to be stale. Nothing here asks git."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from itertools import takewhile
from operator import or_
from typing import NamedTuple

from django.db.models import Max, Q
from django.db.models.functions import Lower
from msgspec import Struct, convert, structs

from recipes.context.packs.stored import PackRef, with_newer_facts
from recipes.models.packs import Level, Pack, PackType, PackVersion, SessionStack
from tasks.core.errors import Refusal, suggest
from tasks.models import Event, MemoryRevision, StepStart, Task
from tasks.models.event import BRIEFED, NOTIFIED, TAKEN_UP
from tasks.records.backlog import track_of
from tasks.records.sessions import SessionRow, get_session
from tasks.store.connection import among

BRIEF = "brief"
# Giving a stack records these, so they would make each one stale at once.
_BOOKKEEPING = (BRIEFED, TAKEN_UP, NOTIFIED, StepStart.event_kind)
# This changes with nearly every fact in the project.
_WORK_UNDER_WAY = "\n<!-- section: active-work -->"


class Stack(Struct):
    id: str  # the session's
    level: Level
    packs: list[PackRef]
    text: str


class Stale(NamedTuple):
    """A part of a stack that is out of date."""

    part: str  # the brief, or a type of pack
    id: str  # of the task or the pack
    reason: str

    @property
    def name(self) -> str:
        return BRIEF if self.part == BRIEF else f"{self.part} pack"

    @property
    def words(self) -> tuple[str, ...]:
        """Return the arguments of the command that shows it as it is now."""
        start = ("packet", "context") if self.part == BRIEF else ("pack", "show", self.part)
        return (*start, self.id)

    @property
    def command(self) -> str:
        return suggest(*self.words)


class SessionWithStack(SessionRow):
    has_stack: bool
    stale_context: list[str]  # the parts of an open session's stack that are out of date


def stacks_given(session_id: str) -> list[SessionStack]:
    """Return what a session has been sent, oldest first. It holds the last."""
    session = get_session(session_id)
    if rows := list(SessionStack.objects.filter(session=session).order_by("id")):
        return rows
    hint = suggest("session", "start", role=session.role, id=session.id)
    raise Refusal("no_stack", f"Session {session.id} was registered with no context.", hint)


def stack_of(row: SessionStack) -> Stack:
    return Stack(row.session_id, Level(row.level), _refs(row), "".join(row.parts))


def held_versions(row: SessionStack) -> list[PackVersion]:
    versions = PackVersion.objects.select_related("pack")
    return [
        versions.get(pack__type=ref.type, pack__name=ref.id, version=ref.version)
        for ref in _refs(row)
    ]


def _refs(row: SessionStack) -> list[PackRef]:
    return convert(row.packs, list[PackRef])


def with_stacks(sessions: Sequence[SessionRow]) -> list[SessionWithStack]:
    """Return the sessions with the state of what they hold, in queries that all of them share."""
    if not sessions:
        return []
    given = SessionStack.objects.filter(session__in=among([session.id for session in sessions]))
    latest = dict(given.values_list("session").annotate(Max("id")).order_by())
    open_ids = [latest[row.id] for row in sessions if row.id in latest and not row.ended_at]
    rows = list(SessionStack.objects.filter(id__in=open_ids).defer("parts"))
    stale = stale_parts(rows)
    names = {row.session_id: [*dict.fromkeys(part.name for part in stale[row.id])] for row in rows}
    return [
        SessionWithStack(
            **structs.asdict(session),
            has_stack=session.id in latest,
            stale_context=names.get(session.id, []),
        )
        for session in sessions
    ]


def stale_parts(rows: Sequence[SessionStack]) -> dict[int, list[Stale]]:
    """Return the stale parts of each stack, by its id."""
    briefs, packs = _stale_briefs(rows), stale_packs(rows)
    return {row.id: briefs[row.id] + packs[row.id] for row in rows}


def _stale_briefs(rows: Sequence[SessionStack]) -> defaultdict[int, list[Stale]]:
    """Find the briefs whose task another role has added to, or whose track's memory has changed."""
    stale = defaultdict[int, list[Stale]](list)
    if not (briefed := [row for row in rows if row.brief_of]):
        return stale
    task_ids = [row.brief_of for row in briefed]
    newer = Event.objects.filter(id__gt=min(row.id for row in briefed)).order_by()
    facts = newer.filter(task__in=among(task_ids)).exclude(kind__in=_BOOKKEEPING)
    by_role = list(facts.values_list("task", "actor").annotate(Max("id")))
    revisions = newer.filter(kind=MemoryRevision.event_kind).values_list("subject")
    revised = {track.lower(): last for track, last in revisions.annotate(Max("id"))}
    tasks = Task.objects.filter(id__in=among(task_ids))
    tracks = dict(tasks.values_list("id", Lower(track_of()))) if revised else {}
    for row in briefed:
        task_id, track = row.brief_of, tracks.get(row.brief_of, "")
        roles = {role for task, role, last in by_role if task == task_id and last > row.id}
        reasons = [f"{role} has recorded more on {task_id}" for role in sorted(roles - {row.actor})]
        if revised.get(track, 0) > row.id:
            reasons.append(f"the memory of track {track} has changed")
        if reasons:
            stale[row.id].append(Stale(BRIEF, task_id, ", and ".join(reasons)))
    return stale


def stale_packs(rows: Sequence[SessionStack]) -> defaultdict[int, list[Stale]]:
    """Find the packs that have a newer version with another text, or that newer facts concern."""
    refs = [(row, ref) for row in rows for ref in _refs(row)]
    named = Pack.objects.filter(name__in=among([ref.id for _, ref in refs])) if refs else []
    packs = {(pack.type, pack.name): pack for pack in named}
    held = [(row, ref, packs[ref.type, ref.id]) for row, ref in refs]
    # Any fact concerns the project pack, and none changes its documents.
    specific = {pack for _, _, pack in held if pack.type != PackType.PROJECT}
    behind = set(with_newer_facts([*specific], _BOOKKEEPING))
    texts = _sections(
        (pack.id, version)
        for _, ref, pack in held
        if pack.version > ref.version
        for version in (ref.version, pack.version)
    )
    stale = defaultdict[int, list[Stale]](list)
    for row, ref, pack in held:
        if pack.version > ref.version and not reads_the_same(
            texts[pack.id, ref.version], texts[pack.id, pack.version], row.level
        ):
            reason = f"it has a newer version, {pack.version}"
            stale[row.id].append(Stale(ref.type, ref.id, reason))
        elif pack in behind:
            stale[row.id].append(Stale(ref.type, ref.id, "newer facts concern it"))
    return stale


def reads_the_same(old: Mapping[str, list[str]], new: Mapping[str, list[str]], level: str) -> bool:
    """Return whether two renderings of a pack agree at a level, apart from the work under way."""
    if _without_work(old[level]) == old[level]:
        return old[level] == new[level]
    # The length of that list moves the place where the documents are cut. Deep cuts them least.
    return _without_work(old[Level.DEEP]) == _without_work(new[Level.DEEP])


def _without_work(sections: list[str]) -> list[str]:
    """Return the sections that come before the work under way. Only the history comes after it."""
    return [*takewhile(lambda section: not section.startswith(_WORK_UNDER_WAY), sections)]


def _sections(keys: Iterable[tuple[int, int]]) -> dict[tuple[int, int], dict[str, list[str]]]:
    """Return the sections of these versions, by pack and version, in one query."""
    by_pack = defaultdict[int, set[int]](set)
    for pack_id, version in keys:
        by_pack[pack_id].add(version)
    if not by_pack:
        return {}
    wanted = reduce(or_, (Q(pack=pack, version__in=found) for pack, found in by_pack.items()))
    rows = PackVersion.objects.filter(wanted).values_list("pack", "version", "sections")
    return {(pack_id, version): sections for pack_id, version, sections in rows}
