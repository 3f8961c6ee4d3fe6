"""Ralph's `prd.json`: user stories, which it works through one at a time."""

import re
from collections.abc import Iterator
from typing import Any

from tasks.importers.ordering import put_in_order
from tasks.importers.record import (
    STATUSES,
    Record,
    by_plain_name,
    entries,
    items_of,
    plain,
    record_of,
    text_of,
)
from tasks.importers.source import Source
from tasks.workspace.config import DONE, TODO

_PASSES = dict.fromkeys(["true", "yes", "1"], DONE) | dict.fromkeys(["", "false", "no", "0"], TODO)


def recognises(source: Source) -> bool:
    return _stories(source.document) is not None


def read(source: Source) -> Iterator[Record]:
    if (stories := _stories(source.document)) is None:
        raise source.not_a("expected a list named `userStories`")
    about = text_of(by_plain_name(source.document).get("description"))
    records = [_record(source, f"story {n}", story) for n, story in enumerate(stories, 1)]
    for record in records:
        record.fields["external_ref"] = [source.origin]
        record.extra.append(("From the plan", about))
    # Stories rest on those before them, except in the kinds of Ralph that name dependencies.
    is_linked = any("dependencies" in record.fields for record in records)
    if source.in_order or (source.in_order is None and not is_linked):
        put_in_order(sorted(records, key=_rank))
    yield from records


def read_passes(record: Record, story: Any) -> None:
    """Set the record's status from `passes`. Work that does not pass is not done."""
    keys = by_plain_name(story)
    if "passes" in keys:
        written, given = text_of(keys["passes"]), text_of(record.fields.get("status"))
        status = _PASSES.get(plain(written), written)
        if status != TODO or not given or STATUSES.get(plain(given)) == DONE:
            record.fields["status"] = [status]


def _stories(document: Any) -> list[Any] | None:
    keys = by_plain_name(document)
    stories = keys.get("userstories", keys.get("stories"))
    return stories if isinstance(stories, list) and "tasks" not in keys else None


def _record(source: Source, where: str, story: Any) -> Record:
    keys = by_plain_name(story)
    record = record_of(where, entries(story), {"passes", *([] if "title" in keys else ["name"])})
    record.fields.setdefault("title", [keys.get("name")])
    read_passes(record, story)
    if number := record.text("id"):
        record.fields["id"] = [source.prefixed(number)]
    if "dependencies" in record.fields:
        others = items_of("dependencies", record.fields["dependencies"])
        record.fields["dependencies"] = [list(map(source.prefixed, others))]
    # Its priority is a place in the order, and often runs past Fairway's five levels.
    if re.fullmatch(r"\d{1,9}", record.text("priority")):
        record.fields["sequence"] = record.fields.pop("priority")
    return record


def _rank(record: Record) -> float:
    place = record.text("sequence")
    return int(place) if re.fullmatch(r"\d{1,9}", place) else float("inf")
