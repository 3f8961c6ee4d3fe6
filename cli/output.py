"""Printing: JSON, text and tables on standard output; warnings and errors on standard error."""

import logging
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any, NamedTuple

import click
from django.db import Error as DatabaseError
from msgspec import Struct, json, structs

from cli.follow_ups import for_caller
from tasks.core import times
from tasks.core.errors import Refusal, io_failure, logger
from tasks.core.privacy import mask
from tasks.core.structs import Check, Listing, Outcome
from tasks.core.text import CONTROLS, cut, one_line, printable
from tasks.store.connection import store_failure

ERROR_SCHEMA = "fairway.error.v1"
CELL_WIDTH = 100

_MARKS = {
    Outcome.PASS: "ok",
    Outcome.OFF: "off",
    Outcome.WARN: "warn",
    Outcome.UNKNOWN: "?",
    Outcome.FAIL: "FAIL",
}


class ErrorOutput(Struct):
    code: str
    message: str
    hint: str


class Table(NamedTuple):
    """Columns and rows. Long cells are cut, except the last, which may be a command to paste."""

    columns: Sequence[str]
    rows: Sequence[Sequence[object]]


class Verbatim(NamedTuple):
    """Data for another program, such as CSV. Only a terminal gets it escaped."""

    data: str


Block = str | Table | Verbatim
Text = Block | list[Block]


def table_of(*fields: str, empty: str) -> Callable[[Listing[Any]], list[Block]]:
    """Return a list's text form: these fields of its items, and how many rows were left out."""

    def text(listing: Listing[Any]) -> list[Block]:
        return [table(listing.items, *fields), *left_out(listing)] if listing.items else [empty]

    return text


def table(items: Iterable[Struct], *fields: str) -> Table:
    columns = [re.sub("_(id|at)$", "", field).replace("_", " ") for field in fields]
    return Table(columns, [[getattr(item, field) for field in fields] for item in items])


def checklist(heading: str, checks: Iterable[Check]) -> str:
    lines = [heading]
    for check in checks:
        lines.append(f"  {_MARKS[check.outcome]:<4}  {check.name}: {one_line(check.detail)}")
        if check.outcome != Outcome.PASS and check.command:
            lines.append(f"        {for_caller(check.suggestion)}")
    return "\n".join(lines)


def left_out(listing: Listing[Any]) -> list[Block]:
    count = listing.total - len(listing.items)
    return [f"{count} more not shown. --limit 0 shows all."] if count else []


def print_json(schema: str, result: Struct) -> None:
    encoded = json.encode({"schema": schema, **structs.asdict(result)}, enc_hook=str).decode()
    _write(CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", encoded) + "\n")


def print_text(text: Text) -> None:
    for block in text if isinstance(text, list) else [text]:
        if isinstance(block, Table):
            _print_table(block)
        elif isinstance(block, Verbatim):
            _write(printable(block.data) if sys.stdout.isatty() else block.data)
        else:
            _write(printable(block).removesuffix("\n") + "\n")


def as_refusal(error: Refusal | DatabaseError | OSError) -> Refusal:
    """Return an error of the store or the system as a refusal that users can read."""
    if isinstance(error, Refusal):
        return error
    return io_failure(error) if isinstance(error, OSError) else store_failure(error)


def print_error(refusal: Refusal, *, as_json: bool) -> None:
    # A message may quote what was typed, which may be a credential or not be UTF-8.
    texts = (refusal.message, refusal.hint if as_json else str(refusal.shown))
    message, hint = (mask(text.encode(errors="replace").decode()) for text in texts)
    if as_json:
        print_json(ERROR_SCHEMA, ErrorOutput(refusal.code, message, hint))
    else:
        _print_on_stderr("error", "red", message + (f"\n  {hint}" if hint not in message else ""))


@contextmanager
def warnings_on_stderr() -> Iterator[None]:
    handler = _WarningHandler()
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


class _WarningHandler(logging.Handler):
    """Prints each warning once, however many fields or ticks give cause to."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._said:
            self._said.add(message)
            _print_on_stderr("warning", "yellow", message)


def _print_on_stderr(label: str, colour: str, message: str) -> None:
    styled = f"{label}:" if os.environ.get("NO_COLOR") else click.style(f"{label}:", fg=colour)
    click.echo(f"{styled} {printable(message)}", err=True)


def _write(text: str) -> None:
    sys.stdout.write(text)
    sys.stdout.flush()


def _print_table(table: Table) -> None:
    rows = [
        [*(cut(cell(value), CELL_WIDTH) for value in row[:-1]), cell(row[-1])] for row in table.rows
    ]
    if sys.stdout.isatty():
        _print_for_terminal(table.columns, rows)
        return
    lines = [[column.upper() for column in table.columns], *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    _write("".join("  ".join(map(str.ljust, line, widths)).rstrip() + "\n" for line in lines))


def _print_for_terminal(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    import rich.console
    import rich.table

    grid = rich.table.Table(box=None, pad_edge=False, header_style="bold")
    for column in columns:
        grid.add_column(column.upper(), overflow="fold")
    for row in rows:
        grid.add_row(*row)
    plain = bool(os.environ.get("NO_COLOR"))
    rich.console.Console(
        markup=False, emoji=False, highlight=False, color_system=None if plain else "auto"
    ).print(grid)


def cell(value: object) -> str:
    if isinstance(value, datetime):
        return times.relative(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        value = ", ".join(value)
    return printable(one_line("" if value is None else str(value))) or "-"
