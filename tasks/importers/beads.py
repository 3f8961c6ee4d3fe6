"""beads: `.beads/issues.jsonl`, one issue a line."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tasks.errors import Refusal, suggest
from tasks.importers.record import Record, by_plain_name, plain, record_of
from tasks.importers.source import Source
from tasks.importers.values import as_list, comments, text_of
from tasks.store.export import EXPORT_SCHEMA

_HANDLED = {"dependencies", "comments"}
_BOOKKEEPING = {"contenthash", "sourcerepo", "dependencycount", "dependentcount", "commentcount"}
_LINKS = {
    "blocks": "dependencies",
    "waitsfor": "dependencies",
    "conditionalblocks": "dependencies",
    "parentchild": "parent",
}
FOLDER = ".beads"
EXPORT = "issues.jsonl"


def recognises(source: Source) -> bool:
    """Whether a JSON file is the list that `bd list --json` prints."""
    issues = source.document
    return isinstance(issues, list) and any(
        isinstance(issue, dict) and "issue_type" in issue for issue in issues
    )


def read(source: Source) -> Iterator[Record]:
    if source.path.is_dir():
        raise _not_exported(source)
    if source.text.lstrip().startswith("["):
        for number, issue in enumerate(source.document, 1):
            yield _record(source, f"issue {number}", issue)
        return
    for number, line in enumerate(source.unix_text.split("\n"), 1):
        if line.strip():
            yield _record(source, f"line {number}", source.parse_json(line, number))


def _not_exported(source: Source) -> Refusal:
    project = source.path.resolve().parent
    export = shlex.join(["bd", "export", "-o", str(source.path / EXPORT)])
    if not Path.cwd().is_relative_to(project):  # `bd` looks for its database from where it runs.
        inside = shlex.join(["bd", "export", "-o", f"{source.path.resolve().name}/{EXPORT}"])
        export = f"(cd {shlex.quote(str(project))} && {inside})"
    return Refusal(
        "invalid_import",
        f"{source.path} has no {EXPORT}. beads keeps its issues in a database, so export them.",
        f"{export} && {source.command_with('--from', 'beads')}",
    )


def _is_set(flag: Any) -> bool:
    return plain(text_of(flag)) in ("true", "1")


def _record(source: Source, where: str, issue: Any) -> Record:
    keys = by_plain_name(issue)
    if keys.get("schema") == EXPORT_SCHEMA:
        hint = suggest("db", "restore", source.path)
        raise Refusal("invalid_import", f"{source.path} is the export of a whole store.", hint)
    if not keys.keys() & {"id", "title"} or (issue.pop("_type", None) or "issue") != "issue":
        return Record(where, skipped="not an issue")
    if plain(text_of(keys.get("status"))) == "tombstone":
        return Record(where, skipped="deleted")
    if _is_set(keys.get("istemplate")):
        return Record(where, skipped="template")
    if _is_set(keys.get("ephemeral") or keys.get("wisp")) and not source.include_ephemeral:
        return Record(where, skipped="ephemeral")

    # In beads the owner is who answers for an issue. The assignee is who holds it.
    record = record_of(where, issue.items(), _HANDLED | _BOOKKEEPING | {"owner"})
    record.extra.append(("Owner", keys.get("owner")))
    for name in ("dependencies", "parent"):
        record.fields.setdefault(name, [])
    for edge in as_list(keys.get("dependencies")):
        link = by_plain_name(edge)
        kind = text_of(link.get("type") or link.get("dependencytype")) or "blocks"
        other = link.get("dependsonid") or link.get("id") or edge
        if plain(kind) in _LINKS:
            record.fields[_LINKS[plain(kind)]].append(other)
        else:
            record.extra.append((kind, other))
    record.extra += comments(keys.get("comments"))
    return record
