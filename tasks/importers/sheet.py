"""CSV from a spreadsheet, Jira, Linear, Asana, Trello or `list --format csv`."""

import csv
import io
from collections.abc import Iterator
from itertools import islice, zip_longest

from tasks.importers.header import Header, find_header
from tasks.importers.linear import is_linear, mend_linear
from tasks.importers.record import Record, field_named, plain, record_of
from tasks.importers.source import IMPORT_LIMIT, Source
from tasks.importers.values import quoted, text_of
from tasks.spreadsheet import unguarded


def read(source: Source) -> Iterator[Record]:
    csv.field_size_limit(IMPORT_LIMIT)
    header = find_header(source)
    rows = source.limited(_rows(source, header))
    records = [_record(where, header, row) for where, row in rows]
    if header.board:
        header.board.mend(records)
    if is_linear(header.row.cells):
        for record in records:
            mend_linear(source, record)
    yield from records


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
    if not text_of([record.fields.get(name) for name in ("title", "notes", "status")]).strip():
        # A total, or a row that was numbered in advance. A task made from it could not be deleted.
        record.skipped = "no title"
        record.warnings.append(f"It has no title, so it was skipped: {quoted(' '.join(row))}.")
    elif any(map(str.strip, row[len(names) :])):
        record.warnings.append(
            "The row has more cells than the header, so a separator may lack its quotes. "
            "The last cells are in the notes."
        )
    return record
