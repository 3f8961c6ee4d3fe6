"""Rendering packs from the store and git as they are now. Nothing here stores one."""

from contextlib import suppress

from recipes.models.packs import Level, PackType
from recipes.packs.conflict import conflict_draft
from recipes.packs.draft import Draft
from recipes.packs.feature import feature_draft, features_of
from recipes.packs.lane import lane_draft
from recipes.packs.mission import mission_draft
from recipes.packs.overview import Overview
from recipes.packs.project import project_draft
from recipes.packs.selectors import PROJECT
from tasks.errors import Refusal, suggest
from tasks.git import GitError
from tasks.lanes.conflicts import predict
from tasks.lanes.selectors import get_lane, named_or_current_lane


def draft_of(type_: PackType, pack_id: str, overview: Overview | None = None) -> Draft:
    """A caller that renders many packs gives them all one `overview`."""
    match type_:
        case PackType.LANE | PackType.CONFLICT:
            draft = lane_draft if type_ == PackType.LANE else conflict_draft
            if overview and pack_id in overview.lanes:
                return draft(overview.lanes[pack_id], overview)
            return draft(named_or_current_lane(pack_id))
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
    """What a refresh would store, under a header that has no version."""
    draft = draft_of(type_, pack_id)
    return "".join([f"<!-- ade:pack type={type_} id={draft.id} -->\n", *draft.levels()[level]])


def layers_of(lane_id: str) -> list[tuple[PackType, str]]:
    """The packs of a session's stack, in priority order."""
    layers = [(PackType.PROJECT, PROJECT)]
    if not lane_id:
        return layers
    lane = get_lane(lane_id)
    layers[:0] = [(PackType.FEATURE, name) for name in features_of(lane)]
    with suppress(GitError):  # The lane's own pack says what git cannot tell.
        if predict(lane).conflicts:
            layers.append((PackType.CONFLICT, lane.id))
    return [(PackType.LANE, lane.id), *layers]
