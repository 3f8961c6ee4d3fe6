"""What only git and the project's files can show to be stale in a stack."""

from recipes.context.packs.tree import draft_of, layers_of
from recipes.context.stack.held import Stale, held_versions, reads_the_same, stale_parts
from recipes.models.packs import PackType, SessionStack
from tasks.core.errors import Refusal
from tasks.git import cached


@cached()
def all_stale_parts(row: SessionStack) -> list[Stale]:
    """Return what the facts show to be stale, what would read otherwise now, and what is new."""
    stale = stale_parts([row])[row.id]
    known = {(part.part, part.id) for part in stale}
    held = {(PackType(found.pack.type), found.pack.name): found for found in held_versions(row)}
    for key, version in held.items():
        if key in known:
            continue
        try:
            if not reads_the_same(version.sections, draft_of(*key).levels(), row.level):
                stale.append(Stale(*key, "it would read otherwise now"))
        except Refusal as refusal:
            stale.append(Stale(*key, f"it cannot be rendered now. {refusal.message.rstrip('.')}"))
    lane = next((name for type_, name in held if type_ == PackType.LANE), "")
    lacked = [key for key in layers_of(lane) if key not in held]
    return stale + [Stale(*key, "it applies now, and was not given") for key in lacked]
