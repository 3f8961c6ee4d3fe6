"""The CSV that Asana and Trello export: their columns, and what their cells mean."""

import re
from collections.abc import Callable
from typing import NamedTuple

from tasks.config import DONE
from tasks.importers.record import Record, plain
from tasks.importers.values import items_of, text_of

_ASANA_ID = re.compile(r"\((\d++)\)\s*+(?:[,;\n]|$)")
_TRELLO_COLOUR = re.compile(
    r"\((?:green|yellow|orange|red|purple|blue|sky|lime|pink|black)(?:_dark|_light)?\)$"
)


class Board(NamedTuple):
    signs: set[str]  # the columns that tell it, in their `plain` form
    columns: dict[str, str]  # the field of each column that has an unusual name
    mend: Callable[[list[Record]], None]


def _text(record: Record, field: str) -> str:
    return text_of(record.fields.get(field)).strip()


def _extra(record: Record, column: str) -> str:
    return text_of([value for name, value in record.extra if plain(name) == column]).strip()


def _mend_asana(records: list[Record]) -> None:
    """Asana links by name. Of several tasks with one name, the nearest above is meant."""
    ids = {_text(record, "title"): _text(record, "id") for record in reversed(records)}
    for record in records:
        if parent := _text(record, "parent"):
            record.fields["parent"] = [[ids.get(parent) or parent]]
        if blockers := _text(record, "dependencies"):
            others = [blockers] if blockers in ids else _ASANA_ID.findall(blockers)
            others = others or items_of("dependencies", [blockers])
            record.fields["dependencies"] = [[ids.get(other) or other for other in others]]
        ids[_text(record, "title")] = _text(record, "id")
        # A section may be a status or a topic, so it counts only where it is a known status.
        record.fields.setdefault("status_category", [_extra(record, "sectioncolumn")])
        if _text(record, "closed_at"):
            _finish(record)


def _mend_trello(records: list[Record]) -> None:
    for record in records:
        if "tags" in record.fields:
            labels = items_of("tags", record.fields["tags"])
            record.fields["tags"] = [[_TRELLO_COLOUR.sub("", one).strip() or one for one in labels]]
        if plain(_extra(record, "archived")) == "true":
            record.skipped = "archived"
        elif plain(_extra(record, "duecomplete")) == "true":
            _finish(record)


def _finish(record: Record) -> None:
    """A board's own tick outranks the column that a task was left in."""
    record.extra.append(("Status", record.fields.get("status")))
    record.fields["status"] = [DONE]


BOARDS = (
    Board(
        {"taskid", "name"},
        {
            "name": "title",
            "lastmodified": "updated_at",
            "parenttask": "parent",
            "blockedbydependencies": "dependencies",
        },
        _mend_asana,
    ),
    Board(
        {"cardname"},
        {
            "cardid": "id",
            "cardname": "title",
            "cardurl": "external_ref",
            "carddescription": "notes",
            "members": "owner",
            "listname": "status",
            "lastactivitydate": "updated_at",
        },
        _mend_trello,
    ),
)
