"""CSV in which text stays text: no cell becomes a formula when a spreadsheet opens it."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from datetime import datetime

# Text that already starts with the guard is guarded again, so that `unguarded` is exact.
_RISKY = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")


def to_csv(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return a header and its rows. Times are ISO 8601, and a list has one item a line."""
    out = io.StringIO()
    # Quoted, because a spreadsheet set to split on `;` would otherwise start a new cell there.
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
    csv.writer(out).writerow(map(_cell, columns))
    writer.writerows(map(_cell, row) for row in rows)
    return out.getvalue()


def unguarded(cell: str) -> str:
    """Return the text that `to_csv` wrote as this cell."""
    return cell[1:] if cell.startswith("'") and _RISKY.match(cell) else cell


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    if isinstance(value, list | tuple):
        value = "\n".join(map(str, value))
    return "'" + value if isinstance(value, str) and _RISKY.match(value) else value
