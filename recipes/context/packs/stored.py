"""Packs as they were last stored, and whether their sources have changed since."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from django.db.models import Max, OuterRef, Q, Subquery
from msgspec import Struct

from recipes.models.packs import Level, Pack, PackType, PackVersion
from tasks.core.errors import Refusal, suggest
from tasks.core.names import check_name
from tasks.models import Event, IssueVersion, MemoryRevision, Task
from tasks.records.backlog import track_of
from tasks.workspace.current import current_config, current_workspace

Freshness = Literal["fresh", "stale", "missing"]
PROJECT = "project"
# A topic is what a fact can be about. These two stand for many.
EVERYTHING = "everything"
ANY_LANE = "lanes"
_LANE_UPDATED = "lane.updated"


class PackRef(Struct):
    type: PackType
    id: str  # the lane, the feature's task, `project`, or the mission's track
    version: int  # 0 until it is first refreshed


class PackRow(PackRef):
    freshness: Freshness
    reason: str  # why it is stale
    intent: str
    generated_at: datetime | None
    path: str
    heads: dict[str, str]  # the commit of each branch that it was rendered from


class PackText(PackRef):
    level: Level
    generated_at: datetime
    path: str
    text: str


class RefreshedPack(PackRef):
    changed: bool
    path: str


def packs_folder() -> Path:
    return current_workspace().path(current_config().packs.dir)


def pack_path(type_: str, pack_id: str) -> Path:
    folder = PROJECT if type_ == PackType.PROJECT else f"{type_}s/{pack_id}"
    return packs_folder() / folder / "current.md"


def find_pack(type_: PackType, pack_id: str) -> Pack | None:
    return Pack.objects.filter(type=type_, name__iexact=check_name(pack_id, "pack id")).first()


def latest_version(pack: Pack) -> PackVersion:
    return PackVersion.objects.select_related("pack").get(pack=pack, version=pack.version)


def stored_pack(type_: PackType, pack_id: str, level: Level = Level.STANDARD) -> PackText:
    """Return the latest stored version, or refuse if there is none."""
    if pack := find_pack(type_, pack_id):
        return pack_text(latest_version(pack), level)
    hint = suggest("pack", "refresh", type_, pack_id)
    raise Refusal("pack_missing", f"No {type_} pack is stored for {pack_id}.", hint)


def pack_text(version: PackVersion, level: Level) -> PackText:
    pack = version.pack
    return PackText(
        type=PackType(pack.type),
        id=pack.name,
        version=version.version,
        level=level,
        generated_at=version.created_at,
        path=str(pack_path(pack.type, pack.name)),
        text="".join([pack_header(version), *version.sections[level]]),
    )


def pack_header(version: PackVersion) -> str:
    generated = f"{version.created_at.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
    fields = f"type={version.pack.type} id={version.pack.name} generated={generated}"
    return f"<!-- ade:pack {fields} version={version.version} -->\n"


# Whether what a pack was rendered from has changed since


def topic(kind: str, name: str) -> str:
    """Return the topic of a `task`, `lane`, `track` or `issue`. A task's covers its children."""
    return f"{kind}:{name if kind == 'task' else name.lower()}"


def with_newer_facts(packs: Sequence[Pack], ignored: Sequence[str] = ()) -> list[Pack]:
    """Return the packs that have not seen a fact on one of their topics, in three queries.

    Events of the `ignored` kinds do not count.
    """
    if not packs:
        return []
    latest = _latest_events(packs, ignored)
    return [pack for pack in packs if any(latest[name] > pack.seen_event for name in pack.topics)]


def _latest_events(packs: Sequence[Pack], ignored: Sequence[str]) -> defaultdict[str, int]:
    latest: defaultdict[str, int] = defaultdict(int)

    def note(event_id: int | None, *topics: str) -> None:
        for name in topics:
            latest[name] = max(latest[name], event_id or 0)

    newer = Event.objects.filter(id__gt=min(pack.seen_event for pack in packs)).order_by("-id")
    newer = newer.exclude(kind__in=ignored)
    facts = newer.exclude(kind__startswith="pack.").exclude(kind__startswith="session.")
    note(facts.values_list("id", flat=True).first(), EVERYTHING)

    topics = {name for pack in packs for name in pack.topics}
    named = {name.removeprefix("task:") for name in topics if name.startswith("task:")}
    tasks = Task.objects.filter(Q(closed_at=None) | Q(id__in=named)).annotate(
        last=Subquery(newer.filter(task=OuterRef("id")).values("id")[:1])
    )
    changed = tasks.filter(last__isnull=False)
    for last, task_id, parent, lane, track in changed.values_list(
        "last", "id", "parent", "lane", track_of()
    ):
        note(last, topic("task", task_id), topic("task", parent or ""))
        note(last, topic("lane", lane), topic("track", track))

    kinds = {
        _LANE_UPDATED: "lane",
        MemoryRevision.event_kind: "track",
        IssueVersion.event_kind: "issue",
    }
    others = newer.filter(task=None, kind__in=kinds).order_by()
    for kind, subject, last in others.values_list("kind", "subject").annotate(Max("id")):
        note(last, topic(kinds[kind], subject))
        if kind == _LANE_UPDATED:
            note(last, ANY_LANE)
        elif kind == MemoryRevision.event_kind:
            note(last, topic("memory", subject))  # A track's topic covers its tasks too.
    return latest
