"""beads: `.beads/issues.jsonl`, one issue a line."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tasks.core.errors import Refusal, ShellCommand, suggest
from tasks.importers.record import (
    STATUSES,
    Record,
    as_list,
    by_plain_name,
    comments,
    plain,
    quoted,
    record_of,
    text_of,
)
from tasks.importers.source import Source
from tasks.store.export import EXPORT_SCHEMA

Keys = dict[str, Any]  # an issue's values, by the `plain` form of their names

_HANDLED = {"dependencies", "comments"}
_BOOKKEEPING = {"contenthash", "sourcerepo", "dependencycount", "dependentcount", "commentcount"}
_LINKS = {"blocks": "dependencies", "waitsfor": "dependencies", "parentchild": "parent"}
# `bd ready` leaves these types out. They are waits, mail, containers and records of agents.
_NOT_WORK = {"gate", "mergerequest", "molecule", "message", "agent", "role", "rig"}
# beads takes an issue to have failed if the reason for closing it has one of these.
_FAILURE = re.compile(
    "(?i)failed|rejected|wontfix|won't fix|cancell?ed|abandoned|blocked|error|timeout|aborted"
)
FOLDER = ".beads"
EXPORT = "issues.jsonl"


class _Graph:
    """What one issue's readiness needs to know of the others."""

    def __init__(self, issues: list[Keys]) -> None:
        self.failed: set[str] = set()
        self.children = defaultdict[str, list[str]](list)
        for keys in issues:
            own_id, status = text_of(keys.get("id")), plain(text_of(keys.get("status")))
            if status == "closed" and _FAILURE.search(text_of(keys.get("closereason"))):
                self.failed.add(own_id)
            for kind, other in _edges(keys):
                if plain(kind) == "parentchild" and status not in ("closed", "tombstone"):
                    self.children[other].append(own_id)


def recognises(source: Source) -> bool:
    """Return whether a JSON file is the list that `bd list --json` prints."""
    issues = source.document
    return isinstance(issues, list) and any(
        isinstance(issue, dict) and "issue_type" in issue for issue in issues
    )


def read(source: Source) -> Iterator[Record]:
    if source.path.is_dir():
        raise _not_exported(source)
    listed = source.limited(_issues(source))
    issues = [(where, issue, by_plain_name(issue)) for where, issue in listed]
    graph = _Graph([keys for _where, _issue, keys in issues])
    for where, issue, keys in issues:
        yield _record(source, where, issue, keys, graph)


def _issues(source: Source) -> Iterator[tuple[str, Any]]:
    if source.text.lstrip().startswith("["):
        for number, issue in enumerate(source.document, 1):
            yield f"issue {number}", issue
        return
    for number, line in enumerate(source.unix_text.split("\n"), 1):
        if line.strip():
            yield f"line {number}", source.parse_json(line, number)


def _record(source: Source, where: str, issue: Any, keys: Keys, graph: _Graph) -> Record:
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
    for kind, other in _edges(keys):
        if plain(kind) in _LINKS:
            record.fields[_LINKS[plain(kind)]].append(other)
        else:
            record.extra.append((kind, other))
        if plain(kind) == "waitsfor":  # It waits for the children, even if their parent is closed.
            children, own_id = graph.children[other], text_of(keys.get("id"))
            record.fields["dependencies"] += [child for child in children if child != own_id]
    record.extra += comments(keys.get("comments"))
    record.unready = next(_unready_reasons(source, keys, graph), "")
    return record


def _unready_reasons(source: Source, keys: Keys, graph: _Graph) -> Iterator[str]:
    """Yield each reason for which beads would not call the issue ready, and no link can say so."""
    kind, status = text_of(keys.get("issuetype")), text_of(keys.get("status"))
    if _is_set(keys.get("pinned")):
        yield "it is pinned in beads"
    # A molecule's steps are work, and a blocked parent would keep them from starting.
    has_steps = plain(kind) == "molecule" and graph.children[text_of(keys.get("id"))]
    if plain(kind) in _NOT_WORK and not has_steps:
        yield f"beads hands out nothing of the type {quoted(kind)}"
    if plain(status) and plain(status) not in STATUSES and not source.explains(status):
        yield f"its status in beads is {quoted(status)}"
    for edge, other in _edges(keys):
        if plain(edge) == "conditionalblocks" and other not in graph.failed:
            yield f"it is to be done only if {quoted(other)} fails"
        elif plain(edge) == "blocks" and other.startswith("external:"):
            yield f"it waits for {quoted(other)}, in another project"


def _edges(keys: Keys) -> Iterator[tuple[str, str]]:
    """Yield the type and the other issue of each of an issue's links."""
    for edge in as_list(keys.get("dependencies")):
        link = by_plain_name(edge)
        kind = text_of(link.get("type") or link.get("dependencytype")) or "blocks"
        yield kind, text_of(link.get("dependsonid") or link.get("id") or edge)


def _not_exported(source: Source) -> Refusal:
    project = source.path.resolve().parent
    export: str = ShellCommand(["bd", "export", "-o", str(source.path / EXPORT)])
    if not Path.cwd().is_relative_to(project):  # `bd` looks for its database from where it runs.
        inside = ["bd", "export", "-o", f"{source.path.resolve().name}/{EXPORT}"]
        export = f"({ShellCommand(['cd', str(project)], inside)})"
    return Refusal(
        "invalid_import",
        f"{source.path} has no {EXPORT}. beads keeps its issues in a database, so export them.",
        ShellCommand(export, source.command_with("--from", "beads")),
    )


def _is_set(flag: Any) -> bool:
    return plain(text_of(flag)) in ("true", "1")
