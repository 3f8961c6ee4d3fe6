"""The rules under which this clone last wrote to the store.

Each clone keeps its own, so that two whose main branches differ do not take turns to record that.
"""

import os
import zlib
from contextlib import suppress
from pathlib import Path

from msgspec import DecodeError, Struct, json

from tasks.errors import Refusal
from tasks.files import write_file
from tasks.rules.reading import Reading
from tasks.store.connection import last_event_id
from tasks.store.location import STORE, describe, is_postgres, store_location
from tasks.workspace import current_workspace


class LastRules(Struct):
    text: str  # of the whole config
    event_id: int  # the store's latest at the time


def note_first_rules() -> None:
    """The first rules that are seen loosen nothing."""
    reading = current_workspace().reading
    if not _file(reading).exists():
        note_rules(reading, last_event_id())


def note_rules(reading: Reading, event_id: int) -> None:
    """A caller that may not write there can still work."""
    if reading.place.folder.is_dir():
        with suppress(Refusal):
            last = LastRules(reading.rules_source.text, event_id)
            write_file(_file(reading), json.encode(last).decode())


def rules_have_changed(reading: Reading) -> bool:
    last = last_rules(reading)
    return not last or last.text != reading.rules_source.text


def last_rules(reading: Reading) -> LastRules | None:
    with suppress(OSError, DecodeError, UnicodeError):
        return json.decode(_file(reading).read_bytes(), type=LastRules)
    return None


def _file(reading: Reading) -> Path:
    """One for each store, so that a write to a copy does not use up the news."""
    folder, store = reading.place.folder, store_location(current_workspace())
    if not is_postgres(store):
        store = os.path.relpath(Path(store).resolve(), folder)  # The repository may be moved.
    return folder / f"{STORE}-rules-{zlib.crc32(os.fsencode(describe(store))):08x}"
