"""Bringing a backlog in."""

import gc
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from cli.command import command
from cli.follow_ups import for_caller
from cli.global_options import actor
from cli.options import OneOf, Parsed
from cli.output import Block
from tasks.core.errors import ShellCommand, suggest, warn
from tasks.core.files import typed_path
from tasks.core.names import is_name
from tasks.core.privacy import has_credential
from tasks.core.suggestions import refuse_placeholders
from tasks.core.text import a_few, counted
from tasks.importers.dates import DateOrder
from tasks.importers.loader import Imported, Progress, import_tasks
from tasks.importers.record import field_named
from tasks.importers.shape import Shape
from tasks.importers.source import DEFAULT_ENCODING, Format, Source

SHOWN_WARNINGS = 50
SHOWN_TASKS = 10
LONGEST_PREFIX = 32  # which leaves room in an id for the number


def _text(result: Imported) -> Block:
    for warning in result.warnings[:SHOWN_WARNINGS]:
        line = f", line {warning.line}" if warning.line else ""
        warn(f"{warning.record.removesuffix(line[2:]) or 'The plan'}{line}: {warning.message}")
    if len(result.warnings) > SHOWN_WARNINGS:
        warn(f"{len(result.warnings) - SHOWN_WARNINGS} more not shown. --json shows all.")
    reasons = ", ".join(f"{count} {reason}" for reason, count in result.skip_reasons.items())
    counts = (
        f"{'Would import' if result.dry_run else 'Imported'} from {result.format}: "
        f"{result.created} created, {result.updated} updated, {result.unchanged} unchanged, "
        f"{result.skipped} skipped{reasons and f' ({reasons})'}."
    )
    shape = _shape_lines(result.shape, result.dry_run) if result.shape else []
    return "\n".join([counts, *shape])


def _shape_lines(shape: Shape, dry_run: bool) -> Iterator[str]:
    if not shape.to_do:
        yield "Nothing in it is left to do."
        return
    starts, chain = shape.can_start, shape.longest_chain
    names = f": {a_few(starts, SHOWN_TASKS)}" if starts else ""
    yield f"{len(starts):,} of {counted(shape.to_do, 'unfinished task')} can start now{names}."
    links = chain if len(chain) <= SHOWN_TASKS else [*chain[:4], "...", *chain[-4:]]
    yield f"The longest chain has {counted(len(chain), 'task')}: {' -> '.join(links)}."
    for what, ids in (("paths", shape.without_paths), ("acceptance", shape.without_acceptance)):
        yield f"No {what}: {a_few(ids, SHOWN_TASKS)}." if ids else f"Every task has {what}."
    if shape.unheld:
        yield f"Started elsewhere, so no agent is given them: {a_few(shape.unheld, SHOWN_TASKS)}."
        if not dry_run:
            releases = (suggest("release", task_id) for task_id in shape.unheld[:SHOWN_TASKS])
            which = "them" if len(shape.unheld) <= SHOWN_TASKS else f"the first {SHOWN_TASKS}"
            yield f"To have agents finish {which}: {for_caller(ShellCommand(*releases))}"


def _parse_encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise ValueError(f"{name!r} is not an encoding such as utf-16 or cp1252") from None
    return name


def _parse_prefix(text: str) -> str:
    if not is_name(text) or len(text) > LONGEST_PREFIX or has_credential(text):
        raise ValueError(
            f"use up to {LONGEST_PREFIX} letters, digits, dots, dashes and underscores"
        )
    return text.rstrip("-")


def _parse_column(text: str) -> tuple[str, str]:
    name, _, column = text.partition("=")
    refuse_placeholders([column])
    if not column.strip():
        raise ValueError("give a field and its column, such as title=Name")
    if not field_named(name):
        raise ValueError(f"{name!r} is not a field such as title, id, status, notes or closed_at")
    return field_named(name), column


def _parse_status(text: str) -> tuple[str, str]:
    word, _, state = text.rpartition("=")
    if not word.strip():
        raise ValueError("give a word and the state that it means, such as Shipped=done")
    return word, state


def _typed_options(context: click.Context) -> dict[str, list[str]]:
    """Return the words of each option that was given, for a suggested command to repeat."""
    typed = {}
    for option in context.command.params:
        name, flag = option.name or "", option.opts[0]
        was_given = context.get_parameter_source(name) is ParameterSource.COMMANDLINE
        if not (was_given and isinstance(option, click.Option) and name in context.params):
            continue
        value = context.params[name]
        if option.multiple:
            typed[flag] = [word for pair in value for word in (flag, "=".join(pair))]
        elif option.is_flag:
            typed[flag] = [flag] if value else option.secondary_opts
        else:
            typed[flag] = [flag, str(value)]
    return typed


@contextmanager
def _progress() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield lambda items, _step: items
        return
    import rich.console
    import rich.progress

    with rich.progress.Progress(console=rich.console.Console(stderr=True), transient=True) as bars:
        yield lambda items, step: bars.track(items, description=step) if items else items


@command(
    "import",
    schema="import",
    text=_text,
    example="fairway import plan.md --prefix gifts --in-order\n"
    "fairway import .beads/issues.jsonl --dry-run\nfairway import jira.csv --update",
)
@click.argument("path", type=click.Path(path_type=Path, readable=False))
@click.option(
    "--from", "source_format", type=OneOf(Format), help="The format (default: from the file)."
)
@click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
@click.option("--update", is_flag=True, help="Change the definitions of tasks that exist.")
@click.option("--include-ephemeral", is_flag=True, help="Import beads' ephemeral issues too.")
@click.option(
    "--encoding",
    type=Parsed("name", _parse_encoding),
    default=DEFAULT_ENCODING,
    help="If it is not UTF-8.",
)
@click.option("--date-order", type=OneOf(DateOrder), help="How to read a date such as 01/02/2026.")
@click.option(
    "--prefix",
    type=Parsed("name", _parse_prefix),
    help="Put this before a plan's ids, to keep them apart from another plan's.",
)
@click.option(
    "--in-order/--any-order",
    default=None,
    help="Whether a plan's items wait for those before them (default: by the kind of plan).",
)
@click.option(
    "--column",
    "columns",
    type=Parsed("field=column", _parse_column),
    multiple=True,
    help="The spreadsheet's column for a field, such as title=Name. Repeat it for more.",
)
@click.option(
    "--status",
    "statuses",
    type=Parsed("word=state", _parse_status),
    multiple=True,
    help="What a status means, such as Shipped=done. Repeat it for more.",
)
def import_(path: Path, encoding: str, include_ephemeral: bool, **options: Any) -> Imported:
    """Import a plan or a backlog, all or nothing.

    PATH is a Markdown plan, YAML, JSON or CSV (a spreadsheet, Jira, Linear, Asana or Trello), or
    comes from Claude Code's tasks, Ralph, BMAD, beads, Backlog.md, Task Master or
    `gh issue list --json`. Importing it again creates nothing twice.
    """
    context = click.get_current_context()
    source = Source(
        typed_path(path),
        encoding,
        include_ephemeral,
        prefix=options.pop("prefix") or "",
        in_order=options.pop("in_order"),
        columns=options.pop("columns"),
        statuses=options.pop("statuses"),
        typed=_typed_options(context),
    )
    # Nearly all that an import makes lives until its end, so looking for garbage only takes time.
    gc.disable()
    context.call_on_close(gc.enable)
    with _progress() as progress:
        return import_tasks(actor(), source, progress=progress, **options)
