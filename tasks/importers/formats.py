"""The formats, and telling which one a source is in."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from tasks.core.errors import Refusal, suggest
from tasks.importers import (
    backlog_md,
    beads,
    bmad,
    claude_tasks,
    github,
    markdown_plan,
    native,
    ralph,
    sheet,
    taskmaster,
)
from tasks.importers.record import Record
from tasks.importers.source import Format, Source

READERS: dict[Format, Callable[[Source], Iterator[Record]]] = {
    Format.FAIRWAY: native.read,
    Format.CSV: sheet.read,
    Format.BEADS: beads.read,
    Format.BACKLOG_MD: backlog_md.read,
    Format.TASKMASTER: taskmaster.read,
    Format.GITHUB: github.read,
    Format.MARKDOWN: markdown_plan.read,
    Format.CLAUDE_TASKS: claude_tasks.read,
    Format.RALPH: ralph.read,
    Format.BMAD: bmad.read,
}
# Each source in one of these numbers its tasks from 1, so an id alone does not tell which is meant.
PLANS = (Format.MARKDOWN, Format.CLAUDE_TASKS, Format.RALPH, Format.BMAD)
_ORDERED = (Format.MARKDOWN, Format.RALPH, Format.BMAD)
_STARTS_JSON = re.compile(r"\s*+(?:\{|\[(?![ xX]\] ))")  # and not a pasted `[ ] item`
_SUFFIXES = {
    ".csv": Format.CSV,
    ".tsv": Format.CSV,
    ".jsonl": Format.BEADS,
    ".ndjson": Format.BEADS,
}


def locate(source: Source) -> Source:
    """Return the source, with `.beads` or `.taskmaster` replaced by the file that has its tasks."""
    inside = (source.path / name for name in (beads.EXPORT, "tasks/tasks.json"))
    return replace(source, path=next((path for path in inside if path.is_file()), source.path))


def detect(source: Source) -> Format:
    suffix = source.path.suffix.lower()
    if source.path.is_dir():
        return _detect_folder(source)
    if suffix in (".md", ".markdown"):
        return Format.BACKLOG_MD if backlog_md.recognises(source) else Format.MARKDOWN
    if suffix in (".yaml", ".yml"):
        return Format.BMAD if bmad.recognises(source) else Format.FAIRWAY
    if suffix in _SUFFIXES:
        return _SUFFIXES[suffix]
    if suffix in (".xlsx", ".xls", ".ods", ".numbers"):
        raise source.unreadable("save the sheet as CSV, and import that")
    if suffix == ".json" or _STARTS_JSON.match(source.text):
        if ralph.recognises(source):
            return Format.RALPH
        if github.recognises(source):
            return Format.GITHUB
        if beads.recognises(source):
            return Format.BEADS
        return Format.TASKMASTER if taskmaster.recognises(source) else Format.FAIRWAY
    if markdown_plan.recognises(source):
        return Format.MARKDOWN
    raise Refusal(
        "unknown_format",
        f"The name of {source.path} does not tell its format. Give --from: {', '.join(Format)}.",
        suggest("import", source.path, from_=Format.CSV, dry_run=True),
    )


def _detect_folder(source: Source) -> Format:
    if backlog_md.recognises(source):
        return Format.BACKLOG_MD
    if source.path.resolve().name == beads.FOLDER:
        return Format.BEADS
    if claude_tasks.recognises(source):
        return Format.CLAUDE_TASKS
    raise source.not_a(
        "expected a Backlog.md folder, which has `tasks` or `completed`, or one of Claude Code's "
        "task lists, which has files such as 1.json. For a plan, name its Markdown file"
    )


def check_options(source: Source, source_format: Format) -> None:
    """Refuse an option that this format would ignore."""
    for flag, given, formats in (
        ("--prefix", source.prefix, PLANS),
        ("--in-order", source.in_order, _ORDERED),
        ("--column", source.columns, [Format.CSV]),
    ):
        if given and source_format not in formats:
            message = f"{flag} is for {', '.join(formats)}, and this is {source_format}."
            raise Refusal("invalid_import", message, source.command_with(flag))
