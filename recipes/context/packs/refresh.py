"""Refreshing packs: a new version when the body changed, and its file."""

from contextlib import suppress

from recipes.models.packs import Level, Pack, PackType, PackVersion
from recipes.packs.drafting import draft_of
from recipes.packs.freshness import with_newer_facts
from recipes.packs.overview import Overview
from recipes.packs.selectors import (
    find_pack,
    latest_version,
    pack_path,
    pack_text,
    packs_folder,
)
from recipes.packs.structs import PackText, RefreshedPack
from recipes.packs.tree import current_packs
from tasks.actors import Actor
from tasks.errors import Refusal, warn
from tasks.files import write_file
from tasks.git import GitError, branch_heads, remembering
from tasks.modes import narrow
from tasks.store.connection import last_event_id
from tasks.store.files import output_limit
from tasks.store.transaction import write


def show_pack(actor: Actor, type_: PackType, pack_id: str, level: Level) -> PackText:
    """With no id, it is the pack of the current branch's lane, or of that lane's feature."""
    return pack_text(refresh(actor, type_, pack_id)[0], level)


@remembering()
def refresh_packs(actor: Actor, type_: PackType | None, pack_id: str) -> list[RefreshedPack]:
    """One pack, or with no id all that open work calls for, of one type or of every type."""
    if type_ and pack_id:
        return [_refreshed(*refresh(actor, type_, pack_id))]
    overview, keys = Overview(), current_packs()
    if type_ in (None, PackType.CONFLICT):
        with suppress(GitError):
            for conflict in overview.prediction.conflicts:
                lanes = conflict.lanes[:1] if conflict.with_main else conflict.lanes
                keys += [(PackType.CONFLICT, lane) for lane in lanes]
    done = []
    for kind, name in dict.fromkeys(key for key in keys if type_ in (None, key[0])):
        try:
            done.append(_refreshed(*refresh(actor, kind, name, overview)))
        except GitError as error:
            warn(f"The {kind} pack of {name} was not refreshed. {error.message}")
    return done


@remembering()
def refresh(
    actor: Actor, type_: PackType, pack_id: str, overview: Overview | None = None
) -> tuple[PackVersion, bool]:
    """The pack's latest version, and whether it is new."""
    # Read first, so that whatever changes during the rendering leaves the pack stale.
    seen_event, heads = overview.seen_event if overview else last_event_id(), branch_heads()
    draft = draft_of(type_, pack_id, overview)
    sections, topics = draft.levels(), sorted(set(draft.topics))
    seen_heads = {branch: heads.get(branch, "") for branch in draft.branches if branch}
    with write(actor) as writer:
        pack = find_pack(type_, draft.id) or Pack(type=type_, name=draft.id)
        version = latest_version(pack) if pack.version else None
        if version and pack.seen_event > seen_event:
            return version, False  # A refresh that began later has finished sooner.
        changed = not version or version.sections != sections
        moved = (pack.seen_heads, pack.topics) != (seen_heads, topics)
        outdated = changed or moved or with_newer_facts([pack])
        pack.seen_event, pack.seen_heads, pack.topics = seen_event, seen_heads, topics
        if not version or changed:
            pack.version, pack.generated_at = pack.version + 1, writer.now
            pack.intent = draft.preview
            writer.save(pack)
            version = writer.append(PackVersion(pack=pack, version=pack.version, sections=sections))
        elif outdated:
            writer.save(pack)
            writer.log("pack.confirmed", subject=pack.name)
        # Under the lock, so that an older version cannot replace a newer one's file.
        _write_file(version)
    return version, changed


def _write_file(version: PackVersion) -> None:
    """The store holds the pack, so a folder that cannot be written is only a warning."""
    path = pack_path(version.pack.type, version.pack.name)
    text = pack_text(version, Level.DEEP).text
    with suppress(OSError):
        if path.read_bytes() == text.encode():
            narrow(path, output_limit(path))
            return
    try:
        if not (ignore := packs_folder() / ".gitignore").exists():
            # Not `*`: the folder that is configured may hold the user's files too.
            write_file(ignore, "/.gitignore\ncurrent.md\n.current.md.*\n", output_limit(ignore))
        write_file(path, text, output_limit(path))
    except (Refusal, OSError) as error:
        warn(str(error))


def _refreshed(version: PackVersion, changed: bool) -> RefreshedPack:
    pack = version.pack
    path = str(pack_path(pack.type, pack.name))
    return RefreshedPack(PackType(pack.type), pack.name, version.version, changed, path)
