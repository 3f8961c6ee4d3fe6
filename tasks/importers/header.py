"""Finding a sheet's header, and what each of its columns means."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from tasks.errors import Refusal
from tasks.importers.boards import BOARDS, Board
from tasks.importers.record import field_named, loose, plain
from tasks.importers.source import Source
from tasks.importers.values import quoted
from tasks.placeholders import Placeholder
from tasks.text import MIB, a_few

SEPARATORS = ",;\t|"
ROWS_ABOVE_HEADER = 50
_LISTED = 60


class Row(NamedTuple):
    separator: str
    line: int  # its last
    cells: list[str]


class Header(NamedTuple):
    row: Row
    fields: list[list[str]]  # what each column fills; one that fills nothing goes to the notes
    board: Board | None


def find_header(source: Source) -> Header:
    """The early row that names a title, every column of `--column`, and the most fields."""
    rows = list(_early_rows(source))
    asked = {loose(column) for _field, column in source.columns}
    headers = (_header(source, row) for row in rows if asked <= set(map(loose, row.cells)))
    if titled := [header for header in headers if "title" in _named(header)]:
        return min(titled, key=lambda one: (-len(_named(one)), one.row.line, -len(one.row.cells)))
    raise _refusal(source, _likely_header(rows))


def _early_rows(source: Source) -> Iterator[Row]:
    for separator in sorted(SEPARATORS):
        lines = islice(io.StringIO(source.text[:MIB], newline=""), ROWS_ABOVE_HEADER)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        yield from (Row(separator, reader.line_num, cells) for cells in reader)


def _named(header: Header) -> set[str]:
    return {field for fields in header.fields for field in fields}


def _header(source: Source, row: Row) -> Header:
    """`--column` has the last word: no other column fills a field that it names."""
    chosen = {field for field, _column in source.columns}
    names = set(map(plain, row.cells))
    # A sheet with a Title is not a board's, so its Name or its Members may mean anything.
    has_title = "title" in set(map(field_named, row.cells)) - chosen
    board = None if has_title else next((one for one in BOARDS if one.signs <= names), None)

    def fields(name: str) -> list[str]:
        usual = (board and board.columns.get(plain(name))) or field_named(name)
        given = [field for field, column in source.columns if loose(column) == loose(name)]
        return given or ([usual] if usual and usual not in chosen else [])

    return Header(row, list(map(fields, row.cells)), board)


def _likely_header(rows: list[Row]) -> list[str]:
    """The names in the first of the fullest rows, as split by the separator that most rows have."""
    divided = Counter(row.separator for row in rows if len(row.cells) > 1)
    best = max(divided.values(), default=0)
    filled = (
        (list(filter(None, map(str.strip, row.cells))), row.line)
        for row in rows
        if divided[row.separator] == best
    )
    return min(filled, key=lambda one: (-len(one[0]), one[1]), default=([], 0))[0]


def _refusal(source: Source, names: list[str]) -> Refusal:
    found = set(map(loose, names))
    missing = [column for _field, column in source.columns if loose(column) not in found]
    cause = "there is no header row with a column named "
    refusal = source.unreadable(cause + (quoted(missing[0]) if missing else "Title or Summary"))
    if not names:
        return refusal
    listed = a_few([quoted(name) for name in names], _LISTED)
    message = (
        f"{refusal.message} Its columns are {listed}. --column FIELD=COLUMN says which holds "
        "the title, the id or another field, and --status WORD=STATE says what a status means."
    )
    pairs = [(f, Placeholder.COLUMN if one in missing else one) for f, one in source.columns]
    if "title" not in {*dict(pairs), *map(field_named, names)}:
        pairs.insert(0, ("title", Placeholder.COLUMN))
    hint = source.command_with("--column", *map("=".join, pairs))
    return Refusal(refusal.code, message, hint)
