"""A row's cells as HTML. In Python, because a template takes too long over a thousand lines."""

from django.utils.safestring import SafeString

from fairway_site.dashboard.diff.rows import Cell, Row

_KINDS = {" ": "same", "+": "added", "-": "removed"}
_UNENDED = '<span class="hidden">no newline at the end</span>'
_BLANK = '<td class="number blank"></td><td class="code blank"></td>'


def row_html(row: Row, split: bool) -> SafeString:
    """`data-line` is on the row under which that line's comments go."""
    cell = row.new or row.old
    assert cell
    if split:
        left = _number(row.old, row.old.line.old) + _code(row.old) if row.old else _BLANK
        right = _number(row.new, row.new.line.new) + _code(row.new) if row.new else _BLANK
    else:
        left, right = _number(cell, cell.line.old) + _number(cell, cell.line.new), _code(cell)
    own = f' data-line="{row.line}"' if row.line else ""
    return SafeString(f"<tr{own}>{left}{right}</tr>")


def _number(cell: Cell, number: int | None) -> str:
    return f'<td class="number {_KINDS[cell.line.mark]}">{number or ""}</td>'


def _code(cell: Cell) -> str:
    line = cell.line
    removed = "" if cell.is_own else f' data-removed="{line.old}"'
    ending = _UNENDED if line.unended and line.mark != " " else ""
    return (
        f'<td class="code {_KINDS[line.mark]}" data-at="{cell.anchor}"{removed}>'
        f"{cell.html}{ending}</td>"
    )
