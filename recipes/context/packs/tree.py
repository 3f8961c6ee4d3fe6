"""Which packs open work calls for, and rendering each from the store and git as they are now."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec import structs

from recipes.context.packs.conflict import conflict_draft
from recipes.context.packs.draft import Draft, Overview
from recipes.context.packs.lane import lane_draft
from recipes.context.packs.project import feature_draft, features_of, mission_draft, project_draft
from recipes.context.packs.stored import (
    PROJECT,
    PackRow,
    find_pack,
    latest_version,
    pack_path,
    with_newer_facts,
)
from recipes.models.packs import Level, Pack, PackType
from tasks.core.errors import Refusal, suggest
from tasks.core.git_process import GitError
from tasks.core.names import sort_key
from tasks.core.structs import Listing, listing
from tasks.git import branch_heads, cached
from tasks.models import Memory
from tasks.models.memory import MemoryState
from tasks.records.backlog import unfinished
from tasks.records.lanes import active_lanes, get_lane, named_or_current_lane
from tasks.store.connection import snapshot
from tasks.work.conflicts import has_conflicts

Key = tuple[PackType, str]


def current_packs() -> list[Key]:
    """Return the packs that open work calls for. Only git can tell of new conflict packs."""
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
    """List the packs of open work by type, then the `finished` ones, without asking git."""
    stored = {
        (PackType(pack.type), pack.name.lower()): pack
        for pack in Pack.objects.order_by("-generated_at", "-id")
    }
    found = [((t, name), stored.pop((t, name.lower()), None)) for t, name in current_packs()]
    found += [((type_, pack.name), pack) for (type_, _), pack in stored.items() if finished]
    shown = found[: limit or None]
    stale = set(with_newer_facts([pack for _, pack in shown if pack]))
    return listing([_row(*key, pack, pack in stale) for key, pack in shown], total=len(found))


def pack_row(type_: PackType, name: str) -> PackRow:
    """Return one pack's row, as the tree has it."""
    pack = find_pack(type_, name)
    return _row(type_, name, pack, bool(pack and with_newer_facts([pack])))


@cached()
def against_git(rows: Sequence[PackRow]) -> list[PackRow]:
    """Return `rows`, in which a pack stays fresh only if rendering it again gives the same text."""
    heads, overview = branch_heads(), Overview()

    def differs(row: PackRow) -> str:
        if moved := [branch for branch in row.heads if heads.get(branch, "") != row.heads[branch]]:
            return f"the branch {min(moved)} moved"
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


def draft_of(type_: PackType, pack_id: str, overview: Overview | None = None) -> Draft:
    """Render a pack, and store nothing. Many packs can share one `overview`."""
    match type_:
        case PackType.LANE | PackType.CONFLICT:
            draft = lane_draft if type_ == PackType.LANE else conflict_draft
            if overview and pack_id in overview.lanes:
                return draft(overview.lanes[pack_id], overview)
            return draft(lane := named_or_current_lane(pack_id), Overview(lane))
        case PackType.FEATURE if pack_id:
            return feature_draft(pack_id)
        case PackType.FEATURE if names := features_of(named_or_current_lane("")):
            return feature_draft(names[0])
        case PackType.MISSION if pack_id:
            return mission_draft(pack_id)
        case PackType.PROJECT if pack_id.lower() in ("", PROJECT):
            return project_draft()
    message = {
        PackType.FEATURE: "This branch's lane is part of no feature, so name a task.",
        PackType.MISSION: "A mission pack is about a track, so name one.",
    }.get(type_, f"The project pack needs no id, or {PROJECT!r}.")
    raise Refusal("pack_id_required", message, suggest("pack", "list"))


def text_now(type_: PackType, pack_id: str, level: Level) -> str:
    """Return what a refresh would store, under a header that has no version."""
    draft = draft_of(type_, pack_id)
    return "".join([f"<!-- ade:pack type={type_} id={draft.id} -->\n", *draft.levels()[level]])


def layers_of(lane_id: str) -> list[Key]:
    """Return the packs of a session's stack, in priority order."""
    layers = [(PackType.PROJECT, PROJECT)]
    if not lane_id:
        return layers
    lane = get_lane(lane_id)
    layers[:0] = [(PackType.FEATURE, name) for name in features_of(lane)]
    with suppress(GitError):  # The lane's own pack says what git cannot tell.
        if has_conflicts(lane):
            layers.append((PackType.CONFLICT, lane.id))
    return [(PackType.LANE, lane.id), *layers]
