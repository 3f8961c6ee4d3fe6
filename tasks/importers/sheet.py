"""CSV from a spreadsheet, Jira, Linear, Asana, Trello or `list --format csv`."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice, zip_longest
from typing import NamedTuple

from tasks.core.errors import Refusal
from tasks.core.spreadsheet import unguarded
from tasks.core.suggestions import Placeholder
from tasks.core.text import MIB, a_few
from tasks.importers.record import (
    STATUSES,
    Record,
    by_plain_name,
    field_named,
    items_of,
    loose,
    plain,
    quoted,
    record_of,
    text_of,
)
from tasks.importers.source import IMPORT_LIMIT, Source
from tasks.workspace.config import DONE, IN_PROGRESS

SEPARATORS = ",;\t|"
ROWS_ABOVE_HEADER = 50
_MOST_COLUMNS_LISTED = 60
_ASANA_ID = re.compile(r"\((\d++)\)\s*+(?:[,;\n]|$)")
_TRELLO_COLOUR = re.compile(
    r"\((?:green|yellow|orange|red|purple|blue|sky|lime|pink|black)(?:_dark|_light)?\)$"
)
_LINEAR_COLUMNS = {"triaged", "cyclenumber", "parentissue"}


class Row(NamedTuple):
    separator: str
    line: int  # its last
    cells: list[str]


class Board(NamedTuple):
    """The CSV that Asana or Trello exports."""

    signs: set[str]  # the columns that tell it, in their `plain` form
    columns: dict[str, str]  # the field of each column that has an unusual name
    mend: Callable[[list[Record]], None]


class Header(NamedTuple):
    row: Row
    fields: list[list[str]]  # what each column fills; one that fills nothing goes to the notes
    board: Board | None


def read(source: Source) -> Iterator[Record]:
    csv.field_size_limit(IMPORT_LIMIT)
    header = _find_header(source)
    rows = source.limited(_rows(source, header))
    records = [_record(where, header, row) for where, row in rows]
    if header.board:
        header.board.mend(records)
    if _is_linear(header.row.cells):
        for record in records:
            _mend_linear(source, record)
    yield from records


def _find_header(source: Source) -> Header:
    """Return the early row that names a title, every column of `--column`, and the most fields."""
    rows = list(_early_rows(source))
    asked = {loose(column) for _field, column in source.columns}
    headers = (_header(source, row) for row in rows if asked <= set(map(loose, row.cells)))
    if titled := [header for header in headers if "title" in _fields_of(header)]:
        return min(
            titled,
            key=lambda header: (-len(_fields_of(header)), header.row.line, -len(header.row.cells)),
        )
    raise _no_header(source, _likely_header(rows))


def _early_rows(source: Source) -> Iterator[Row]:
    for separator in sorted(SEPARATORS):
        lines = islice(io.StringIO(source.text[:MIB], newline=""), ROWS_ABOVE_HEADER)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        yield from (Row(separator, reader.line_num, cells) for cells in reader)


def _fields_of(header: Header) -> set[str]:
    return {field for fields in header.fields for field in fields}


def _header(source: Source, row: Row) -> Header:
    """Read a row as the header. No other column fills a field that `--column` names."""
    chosen = {field for field, _column in source.columns}
    names = set(map(plain, row.cells))
    # A sheet with a Title is not a board's, so its Name or its Members may mean anything.
    has_title = "title" in set(map(field_named, row.cells)) - chosen
    board = None if has_title else next((board for board in _BOARDS if board.signs <= names), None)

    def fields(name: str) -> list[str]:
        usual = (board and board.columns.get(plain(name))) or field_named(name)
        given = [field for field, column in source.columns if loose(column) == loose(name)]
        return given or ([usual] if usual and usual not in chosen else [])

    return Header(row, list(map(fields, row.cells)), board)


def _likely_header(rows: list[Row]) -> list[str]:
    """Return the names in the first of the fullest rows, split by the most common separator."""
    divided = Counter(row.separator for row in rows if len(row.cells) > 1)
    best = max(divided.values(), default=0)
    filled = (
        (list(filter(None, map(str.strip, row.cells))), row.line)
        for row in rows
        if divided[row.separator] == best
    )
    return min(filled, key=lambda pair: (-len(pair[0]), pair[1]), default=([], 0))[0]


def _no_header(source: Source, names: list[str]) -> Refusal:
    found = set(map(loose, names))
    missing = [column for _field, column in source.columns if loose(column) not in found]
    cause = "there is no header row with a column named "
    refusal = source.unreadable(cause + (quoted(missing[0]) if missing else "Title or Summary"))
    if not names:
        return refusal
    listed = a_few([quoted(name) for name in names], _MOST_COLUMNS_LISTED)
    message = (
        f"{refusal.message} Its columns are {listed}. --column FIELD=COLUMN says which holds "
        "the title, the id or another field, and --status WORD=STATE says what a status means."
    )
    pairs = [
        (field, Placeholder.COLUMN if column in missing else column)
        for field, column in source.columns
    ]
    if "title" not in {*dict(pairs), *map(field_named, names)}:
        pairs.insert(0, ("title", Placeholder.COLUMN))
    hint = source.command_with("--column", *map("=".join, pairs))
    return Refusal(refusal.code, message, hint)


def _rows(source: Source, header: Header) -> Iterator[tuple[str, list[str]]]:
    separator, header_line, names = header.row
    reader = csv.reader(
        islice(io.StringIO(source.text, newline=""), header_line, None),
        delimiter=separator,
        skipinitialspace=True,
        strict=True,
    )
    line = header_line + 1
    try:
        for row in reader:
            # A sheet that was copied from a chat may still have its code fence.
            if "".join(row).strip() not in ("", "```") and row != names:
                yield f"line {line}", row
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        cause = f"a quoted cell in this row is not closed where it should be ({error})"
        raise source.unreadable(cause, line) from None


def _record(where: str, header: Header, row: list[str]) -> Record:
    names = header.row.cells
    cells, displaced = [], []
    for place, (name, cell) in enumerate(zip_longest(names, row, fillvalue="")):
        fields = header.fields[place] if place < len(names) else []
        usual, text = field_named(name), unguarded(cell)
        if usual and not fields:
            displaced.append((name.strip(), text))
        elif fields in ([], [usual]):
            cells.append((name.strip() or f"Column {place + 1}", text))
        else:
            cells += [(field, text) for field in fields]
    # Jira names a parent by its numeric `Issue id`, and in newer exports by its key as well.
    jira = {plain(name): cell.strip() for name, cell in cells}
    record = record_of(
        where, cells, ("issueid", "parent") if jira.get("parentkey") else ["issueid"]
    )
    record.extra += displaced
    record.alias = jira.get("issueid", "")
    if not text_of(record.fields.get("id")):
        record.fields["id"] = [record.alias]
    if not any(map(record.text, ("title", "notes", "status"))):
        # A total, or a row that was numbered in advance. A task made from it could not be deleted.
        record.skipped = "no title"
        record.warn(f"It has no title, so it was skipped: {quoted(' '.join(row))}.")
    elif any(map(str.strip, row[len(names) :])):
        record.warn(
            "The row has more cells than the header, so a separator may lack its quotes. "
            "The last cells are in the notes."
        )
    return record


# What is particular to the exports of Asana, Trello and Linear.


def _extra(record: Record, column: str) -> str:
    return text_of([value for name, value in record.extra if plain(name) == column]).strip()


def _mend_asana(records: list[Record]) -> None:
    """Turn Asana's links by name into ids. Of tasks with one name, the nearest above is meant."""
    ids = {record.text("title"): record.text("id") for record in reversed(records)}
    for record in records:
        if parent := record.text("parent"):
            record.fields["parent"] = [[ids.get(parent) or parent]]
        if blockers := record.text("dependencies"):
            others = [blockers] if blockers in ids else _ASANA_ID.findall(blockers)
            others = others or items_of("dependencies", [blockers])
            record.fields["dependencies"] = [[ids.get(other) or other for other in others]]
        ids[record.text("title")] = record.text("id")
        # A section may be a status or a topic, so it counts only where it is a known status.
        record.fields.setdefault("status_category", [_extra(record, "sectioncolumn")])
        if record.text("closed_at"):
            _mark_done(record)


def _mend_trello(records: list[Record]) -> None:
    for record in records:
        if "tags" in record.fields:
            labels = items_of("tags", record.fields["tags"])
            record.fields["tags"] = [
                [_TRELLO_COLOUR.sub("", label).strip() or label for label in labels]
            ]
        if plain(_extra(record, "archived")) == "true":
            record.skipped = "archived"
        elif plain(_extra(record, "duecomplete")) == "true":
            _mark_done(record)


def _mark_done(record: Record) -> None:
    """Mark the record done: a board's own tick outranks the column that a task was left in."""
    record.extra.append(("Status", record.fields.get("status")))
    record.fields["status"] = [DONE]


_BOARDS = (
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


def _is_linear(columns: list[str]) -> bool:
    names = set(map(plain, columns))
    return {"id", "team", "status"} <= names and bool(names & _LINEAR_COLUMNS)


def _mend_linear(source: Source, record: Record) -> None:
    """Keep an issue from being ready unless its state is known to be one such as Todo."""
    status = record.text("status")
    meaning = STATUSES.get(plain(status))
    if record.text("closed_at"):
        return
    archived = plain(text_of(by_plain_name(dict(record.extra)).get("archived")))
    if archived not in ("", "false"):
        record.unready = "it is archived in Linear"
    elif not status or source.explains(status):
        return
    elif not meaning and record.text("claimed_at"):
        record.fields["status_category"] = [IN_PROGRESS]
    elif not meaning or plain(status) in ("triage", "backlog"):
        record.unready = f"its state in Linear is {quoted(status)}"
