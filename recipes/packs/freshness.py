"""Whether what a pack was rendered from has changed since."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from django.db.models import Max, OuterRef, Q, Subquery

from recipes.models.packs import Pack
from tasks.models import Event, IssueVersion, MemoryRevision, Task

# A topic is what a fact can be about. These two stand for many.
EVERYTHING = "everything"
ANY_LANE = "lanes"

_LANE_UPDATED = "lane.updated"


def topic(kind: str, name: str) -> str:
    """`kind` is `task`, `lane`, `track` or `issue`. A task's topic covers its children."""
    return f"{kind}:{name if kind == 'task' else name.lower()}"


def with_newer_facts(packs: Sequence[Pack]) -> list[Pack]:
    """Those of `packs` that have not seen a fact on one of their topics. Three queries."""
    if not packs:
        return []
    latest = _latest_events(packs)
    return [pack for pack in packs if any(latest[one] > pack.seen_event for one in pack.topics)]


def moved_branches(seen: Mapping[str, str], heads: Mapping[str, str]) -> list[str]:
    return sorted(branch for branch, commit in seen.items() if heads.get(branch, "") != commit)


def _latest_events(packs: Sequence[Pack]) -> defaultdict[str, int]:
    latest: defaultdict[str, int] = defaultdict(int)

    def note(event_id: int | None, *topics: str) -> None:
        for one in topics:
            latest[one] = max(latest[one], event_id or 0)

    newer = Event.objects.filter(id__gt=min(pack.seen_event for pack in packs)).order_by("-id")
    facts = newer.exclude(kind__startswith="pack.").exclude(kind__startswith="session.")
    note(facts.values_list("id", flat=True).first(), EVERYTHING)

    named = {
        one.removeprefix("task:")
        for pack in packs
        for one in pack.topics
        if one.startswith("task:")
    }
    tasks = Task.objects.filter(Q(closed_at=None) | Q(id__in=named)).annotate(
        last=Subquery(newer.filter(task=OuterRef("id")).values("id")[:1])
    )
    changed = tasks.filter(last__isnull=False).values_list("last", "id", "parent", "lane", "track")
    for last, task_id, parent, lane, track in changed:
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
    return latest
