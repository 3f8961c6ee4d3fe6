"""Packs and stacks as they were last stored. Nothing here writes or asks git."""

from datetime import UTC
from pathlib import Path

from msgspec import convert

from recipes.models.packs import Level, Pack, PackType, PackVersion, SessionStack
from recipes.packs.structs import PackRef, PackText, Stack
from tasks.errors import Refusal, suggest
from tasks.names import check_name
from tasks.sessions.selectors import get_session
from tasks.workspace import current_config, current_workspace

PROJECT = "project"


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
    """The latest stored version. Raises a Refusal if there is none."""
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
        text="".join(pack_parts(version, level)),
    )


def pack_parts(version: PackVersion, level: Level) -> list[str]:
    """The header, and then each section."""
    generated = f"{version.created_at.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
    fields = f"type={version.pack.type} id={version.pack.name} generated={generated}"
    return [f"<!-- ade:pack {fields} version={version.version} -->\n", *version.sections[level]]


def session_stack(session_id: str) -> Stack:
    session = get_session(session_id)
    if row := SessionStack.objects.filter(session=session).first():
        packs = convert(row.packs, list[PackRef])
        return Stack(session.id, Level(row.level), packs, "".join(row.parts))
    hint = suggest("session", "start", role=session.role, id=session.id)
    raise Refusal("no_stack", f"Session {session.id} was registered with no context.", hint)


def newer_versions(stack: Stack) -> list[PackRef]:
    """The latest version of each pack that has been refreshed since the stack was made."""
    return [
        PackRef(ref.type, ref.id, pack.version)
        for ref in stack.packs
        if (pack := find_pack(ref.type, ref.id)) and pack.version > ref.version
    ]
