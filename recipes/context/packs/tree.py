"""The tree of packs: those that open work calls for, and all that are stored."""

from collections.abc import Sequence

from msgspec import structs

from recipes.models.packs import Pack, PackType
from recipes.packs.drafting import draft_of
from recipes.packs.feature import features_of
from recipes.packs.freshness import moved_branches, with_newer_facts
from recipes.packs.overview import Overview
from recipes.packs.selectors import PROJECT, find_pack, latest_version, pack_path
from recipes.packs.structs import PackRow
from tasks.backlog.selectors import unfinished
from tasks.errors import Refusal
from tasks.git import branch_heads, remembering
from tasks.lanes.selectors import active_lanes
from tasks.models import Memory
from tasks.models.memory import MemoryState
from tasks.names import sort_key
from tasks.store.connection import snapshot
from tasks.structs import Listing, listing

Key = tuple[PackType, str]


def current_packs() -> list[Key]:
    """What open work calls for. Only git can tell which lanes call for a conflict pack."""
    lanes = active_lanes()
    stored = Pack.objects.filter(type=PackType.CONFLICT).values_list("name", flat=True)
    had_conflict = set(stored.filter(name__in=[lane.id for lane in lanes]))
    tracks = [
        *unfinished().exclude(track="").values_list("track", flat=True).distinct(),
        *Memory.objects.filter(state=MemoryState.ACTIVE).values_list("id", flat=True),
    ]
    names = {
        PackType.PROJECT: {PROJECT},
        PackType.FEATURE: {name for lane in lanes for name in features_of(lane)},
        PackType.LANE: {lane.id for lane in lanes},
        PackType.CONFLICT: had_conflict,
        PackType.MISSION: set({track.lower(): track for track in tracks}.values()),
    }
    return [(type_, name) for type_ in names for name in sorted(names[type_], key=sort_key)]


@snapshot()
def pack_tree(limit: int = 0, *, finished: bool = True) -> Listing[PackRow]:
    """Packs of open work by type, then the `finished` ones, newest first. It does not ask git."""
    stored = {
        (PackType(pack.type), pack.name.lower()): pack
        for pack in Pack.objects.order_by("-generated_at", "-id")
    }
    found = [((t, name), stored.pop((t, name.lower()), None)) for t, name in current_packs()]
    found += [((type_, pack.name), pack) for (type_, _), pack in stored.items() if finished]
    shown = found[: limit or None]
    stale = set(with_newer_facts([pack for _, pack in shown if pack]))
    return listing([_row(*key, pack, pack in stale) for key, pack in shown], total=len(found))


@remembering()
def against_git(rows: Sequence[PackRow]) -> list[PackRow]:
    """`rows`, in which a pack stays fresh only if rendering it again gives the same text."""
    heads, overview = branch_heads(), Overview()

    def differs(row: PackRow) -> str:
        if moved := moved_branches(row.heads, heads):
            return f"the branch {moved[0]} moved"
        if row.freshness != "fresh" or not (pack := find_pack(row.type, row.id)):
            return ""
        try:
            draft = draft_of(row.type, row.id, overview)
        except Refusal as refusal:
            return f"it cannot be rendered now. {refusal.message}"
        is_same = draft.levels() == latest_version(pack).sections
        return "" if is_same else "it would read otherwise now"

    def checked(row: PackRow) -> PackRow:
        if not (reason := differs(row)):
            return row
        reasons = filter(None, [row.reason, reason])
        return structs.replace(row, freshness="stale", reason=", and ".join(reasons))

    return [checked(row) for row in rows]


def _row(type_: PackType, name: str, pack: Pack | None, stale: bool) -> PackRow:
    if not pack:
        return PackRow(type_, name, 0, "missing", "", "", None, "", {})
    return PackRow(
        type=type_,
        id=pack.name,
        version=pack.version,
        freshness="stale" if stale else "fresh",
        reason="newer facts" if stale else "",
        intent=pack.intent,
        generated_at=pack.generated_at,
        path=str(pack_path(type_, pack.name)),
        heads=pack.seen_heads,
    )
