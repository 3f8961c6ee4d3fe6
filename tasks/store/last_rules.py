"""The rules under which this clone last wrote to the store, and which have been loosened since.

Each clone keeps its own copy, so that two whose main branches differ do not take turns to record
the difference.
"""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from msgspec import Struct

from tasks.core.context import setting
from tasks.core.errors import Refusal
from tasks.core.files import read_json, write_json
from tasks.models import Loosening
from tasks.store.connection import last_event_id
from tasks.store.location import STORE, printable_location, store_location
from tasks.workspace.current import current_workspace, holding_the_config, is_postgres
from tasks.workspace.reading import Reading, parsed
from tasks.workspace.rules import loosened_rules

_may_be_outdated = ContextVar("may_be_outdated", default=False)


class LastRules(Struct):
    text: str  # of the whole config
    event_id: int  # the store's latest at the time


def note_first_rules() -> None:
    """Save the rules if none are saved yet. The first rules that are seen loosen nothing."""
    reading = current_workspace().reading
    if not _rules_file(reading).exists():
        note_rules(reading, last_event_id())


def note_rules(reading: Reading, event_id: int) -> None:
    """Save the rules. A caller who may not write there can still work."""
    if reading.place.folder.is_dir():
        with suppress(Refusal):
            write_json(_rules_file(reading), LastRules(reading.rules_source.text, event_id))


def rules_have_changed(reading: Reading) -> bool:
    if _may_be_outdated.get():
        return False
    last = read_json(_rules_file(reading), LastRules)
    return not last or last.text != reading.rules_source.text


@contextmanager
def keeping_the_rules() -> Iterator[Reading]:
    """Hold the config for a long block, whose writes then say nothing of how the rules change."""
    with setting(_may_be_outdated, True), holding_the_config() as reading:
        yield reading


def unrecorded_loosenings(reading: Reading) -> list[str]:
    """Return what has been loosened, without what another process or clone has recorded."""
    last = read_json(_rules_file(reading), LastRules)
    if not last or last.text == reading.rules_source.text:
        return []
    old = parsed(reading.rules_source._replace(text=last.text)).parsed
    if not old or not (found := list(loosened_rules(old.config, reading.rules))):
        return []
    recorded = set(Loosening.objects.filter(id__gt=last.event_id).values_list("text", flat=True))
    return [text for text in found if text not in recorded]


def _rules_file(reading: Reading) -> Path:
    """Return this store's own file, so that a write to a copy hides no change of the rules."""
    folder, store = reading.place.folder, store_location(current_workspace())
    if not is_postgres(store):
        store = os.path.relpath(Path(store).resolve(), folder)  # The repository may be moved.
    return folder / f"{STORE}-rules-{zlib.crc32(os.fsencode(printable_location(store))):08x}"
