"""Storing a pack's new version."""

from contextlib import suppress

from recipes.context.packs.draft import Overview
from recipes.context.packs.stored import (
    PackText,
    RefreshedPack,
    find_pack,
    latest_version,
    pack_path,
    pack_text,
    packs_folder,
    with_newer_facts,
)
from recipes.context.packs.tree import current_packs, draft_of
from recipes.models.packs import Level, Pack, PackType, PackVersion
from tasks.core.errors import Refusal, warn
from tasks.core.files import write_file
from tasks.core.git_process import GitError
from tasks.core.modes import narrow
from tasks.git import branch_heads, cached
from tasks.models import Event
from tasks.store.connection import last_event_id
from tasks.store.destinations import output_limit
from tasks.store.transaction import write
from tasks.workspace.actors import Actor
from tasks.workspace.current import holding_the_config


def show_pack(actor: Actor, type_: PackType, pack_id: str, level: Level) -> PackText:
    """Refresh and return a pack: with no id, that of this branch's lane or of its feature."""
    return pack_text(refresh_pack(actor, type_, pack_id)[0], level)


@cached()
def refresh_packs(actor: Actor, type_: PackType | None, pack_id: str) -> list[RefreshedPack]:
    """Refresh one pack or, with no id, all of a type (or of any) that open work calls for."""
    if type_ and pack_id:
        return [_refreshed(*refresh_pack(actor, type_, pack_id))]
    overview, keys = Overview(), current_packs()
    if type_ in (None, PackType.CONFLICT):
        with suppress(GitError):
            for conflict in overview.prediction.conflicts:
                lanes = conflict.lanes[:1] if conflict.with_main else conflict.lanes
                keys += [(PackType.CONFLICT, lane) for lane in lanes]
    done = []
    for kind, name in dict.fromkeys(key for key in keys if type_ in (None, key[0])):
        try:
            done.append(_refreshed(*refresh_pack(actor, kind, name, overview)))
        except GitError as error:
            warn(f"The {kind} pack of {name} was not refreshed. {error.message}")
    return done


@cached()
def refresh_pack(
    actor: Actor, type_: PackType, pack_id: str, overview: Overview | None = None
) -> tuple[PackVersion, bool]:
    """Render and store a pack. Return its latest version, and whether that is new."""
    # Read first, so that whatever changes during the rendering leaves the pack stale.
    seen_event, heads = overview.seen_event if overview else last_event_id(), branch_heads()
    with holding_the_config():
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
        outdated = changed or moved or _has_newer_facts(pack)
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


def _has_newer_facts(pack: Pack) -> bool:
    # While many packs are refreshed, the only new events are usually their own.
    news = Event.objects.filter(id__gt=pack.seen_event).exclude(kind__startswith="pack.")
    return news.exists() and bool(with_newer_facts([pack]))


def _write_file(version: PackVersion) -> None:
    """Write the pack's file. The store holds the pack, so a failure is only a warning."""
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
