"""Backlog.md: a folder of Markdown files with front matter, one a task."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC
from pathlib import Path

from tasks.importers.record import Record, items_of, record_of, text_of
from tasks.importers.source import Source, check_total_size, in_natural_order

_FRONT_MATTER = re.compile(r"(?m)\s*---[ \t]*\n((?:.*+\n)*?)---[ \t]*$")
# A `@name` that starts a value, or an item of a list. YAML keeps that character for itself.
_BARE_NAME = re.compile(r"""(?m)^([ \t]*(?:\w+:|-)[ \t]+)(@.*)$""")
_FLOW_LIST = re.compile(r"(?m)^\w+:[ \t]*\[.*$")
_BARE_ITEM = re.compile(r"""("[^"]*"|'[^']*')|(?<=[\[, ])(@[^,\]]*)""")
# These two start a line. Looking behind is faster than `^`, which is tried at every character.
_MARKER = re.compile(r"<!-- (?<!.<!-- )[A-Z_:]+:(?:BEGIN|END) -->[ \t]*\n?")
_CRITERIA = re.compile(r"#(?<!.#)#* (?i:Acceptance Criteria).*\n((?:(?!##? ).*\n?)*)")
_DESCRIPTION = re.compile(r"(?i)#+ Description[ \t]*(?:\n|\Z)")
_TASK_KEYS = ("id", "title", "status")
_ITEM = re.compile(r"(?m)^[-*+] .*\n?(?:[ \t]+\S.*\n?)*")


def recognises(source: Source) -> bool:
    """Return whether the source is Backlog.md's folder, or one of its task files."""
    if source.path.is_dir():
        return bool(_folders(source))
    front = _FRONT_MATTER.match(source.unix_text)
    return front is not None and all(f"\n{key}:" in f"\n{front[1]}" for key in _TASK_KEYS)


def read(source: Source) -> Iterator[Record]:
    files = _files(source)
    check_total_size(source, files)
    records = [record for file in files if (record := _record(replace(source, path=file)))]
    ids = [text_of(record.fields.get("id")) for record in records]
    by_number = {number: task_id for task_id in reversed(ids) if (number := _task_number(task_id))}
    exact = set(map(str.lower, ids))
    for record in records:
        for link in ("parent", "dependencies"):
            record.fields[link] = [
                other if other.lower() in exact else by_number.get(_task_number(other), other)
                for other in items_of(link, record.fields.get(link))
            ]
        yield record


def _files(source: Source) -> list[Path]:
    if not source.path.is_dir():
        return [source.path]
    if not (folders := _folders(source)):
        raise source.unreadable("expected a Backlog.md folder, which has `tasks` or `completed`")
    return [
        file
        for folder in sorted(folders, reverse=True)  # so that the open task keeps a repeated id
        for file in in_natural_order(folder.rglob("*.[mM][dD]"))
    ]


def _folders(source: Source) -> list[Path]:
    return [path for path in source.path.iterdir() if path.name.lower() in ("tasks", "completed")]


def _record(source: Source) -> Record | None:
    text = source.unix_text
    where = "/".join(source.path.parts[-2:])
    if not (front := _FRONT_MATTER.match(text)):
        if source.path.stem.lower() == "readme":
            return None
        return Record(where, skipped="no front matter", warnings=["It has no front matter."])
    first_line = text.count("\n", 0, front.start(1)) + 1
    fields = source.parse_yaml(_quote_names(front[1]), first_line)
    if not isinstance(fields, dict):
        raise source.unreadable("expected `name: value` lines in the front matter", first_line)

    record = record_of(where, fields.items())
    record.zone = UTC
    body = _MARKER.sub("", text[front.end() :])
    if section := _CRITERIA.search(body):
        checks = [" ".join(item.split()) for item in _ITEM.findall(section[1])]
        record.fields.setdefault("acceptance", []).append("\n".join(checks))
        prose = _ITEM.sub("", section[1])
        kept = body[section.start() : section.start(1)] + prose if prose.strip() else ""
        body = body[: section.start()] + kept + body[section.end() :]
    body = body.strip()
    heading = _DESCRIPTION.match(body)
    record.fields.setdefault("notes", []).append(
        body[heading.end() :].lstrip() if heading else body
    )
    return record


def _quote_names(front: str) -> str:
    def quoted(found: re.Match[str]) -> str:
        name = (found[2] or "").rstrip().replace("'", "''")
        return (found[1] or "") + (name and f"'{name}'")

    if "@" not in front.replace("'@", ""):
        return front
    front = _BARE_NAME.sub(quoted, front)
    return _FLOW_LIST.sub(lambda line: _BARE_ITEM.sub(quoted, line[0]), front)


def _task_number(task_id: str) -> str:
    """Return `8.2` for `task-008.02`, and nothing for a draft, which is numbered apart."""
    found = re.fullmatch(r"(?i)(?!draft-)(?:.*-)?(\d[\d.]*)", task_id[:200])
    return ".".join(part.lstrip("0") or "0" for part in found[1].split(".")) if found else ""
