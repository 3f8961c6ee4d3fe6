"""What every reader yields, and the names that other tools give to a task's fields."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import lru_cache
from typing import Any

from tasks.backlog.definition import Definition

_CANCELLED_AT = ("canceled", "cancelled")
_OTHER_NAMES = {
    "id": ["key", "issue key", "task id"],
    "title": ["summary"],
    "status": ["state"],
    "status_category": [],
    "resolution": ["state reason"],
    "owner": ["assignee", "assignees", "assigned to"],
    "kind": ["type", "issue type"],
    "sequence": ["ordinal"],
    "notes": ["description", "body"],
    "acceptance": ["acceptance checks", "acceptance criteria"],
    "tags": ["tag", "label", "labels"],
    "parent": ["parent id", "parent key", "parent issue", "parent task id", "epic link"],
    "dependencies": ["depends on", "blocked by", "inward issue link (blocks)"],
    "external_ref": ["url"],
    "due": ["due date", "due at"],
    "closed_commit": [],
    "created_at": ["created", "created date"],
    "updated_at": ["updated", "updated date"],
    "claimed_at": ["started", "started at"],
    "closed_at": ["closed", "completed", "completed at", "resolved", *_CANCELLED_AT],
}


@dataclass(slots=True, eq=False)
class Record:
    """One entry of a source, with its values as they were written there."""

    where: str  # such as `line 4`
    # By Fairway's name for each. A source may give a field several times, or under several names.
    fields: dict[str, list[Any]] = field(default_factory=dict)
    extra: list[tuple[str, Any]] = field(default_factory=list)  # has no field, so joins the notes
    alias: str = ""  # another id that links may use
    nested_in: "Record | None" = None
    zone: tzinfo | None = None  # of times that have no offset; by default, the local one
    skipped: str = ""  # why it is not a task
    unready: str = ""  # why its source would not hand it out, so that it is blocked and not todo
    warnings: list[str] = field(default_factory=list)
    after: "list[Record]" = field(default_factory=list)  # dependencies, which may have no id
    cancelled_at: Any = None  # the one of its closing dates that says how it closed


def record_of(where: str, items: Iterable[tuple[str, Any]], ignore: Collection[str] = ()) -> Record:
    """Sort a source's keys or columns into fields. `ignore` holds names in their `plain` form."""
    record = Record(where)
    for name, value in items:
        if plain(name) in ignore:
            continue
        if known := field_named(name):
            record.fields.setdefault(known, []).append(value)
        else:
            record.extra.append((name, value))
        if plain(name) in _CANCELLED_AT:
            record.cancelled_at = value
    return record


def entries(task: Any) -> Iterable[tuple[str, Any]]:
    """The keys and values of a task in a list. A bare value is a title."""
    return task.items() if isinstance(task, dict) else [("title", task)]


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """What `Issue Key`, `issue_key` and `issueKey` have in common."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).lower())


def loose(word: str) -> str:
    """Its `plain` form, or the word itself if it is all signs, as a column named `#` is."""
    return plain(word) or word.strip()


def by_plain_name(value: Any) -> dict[str, Any]:
    """An object's values by the `plain` form of their keys. Anything else has none."""
    return {plain(name): item for name, item in value.items()} if isinstance(value, dict) else {}


@lru_cache(maxsize=4096)
def field_named(name: str) -> str:
    return _FIELDS.get(plain(name).removeprefix("customfield"), "")


_FIELDS = {
    plain(name): known
    for known in (*Definition.__annotations__, *_OTHER_NAMES)
    if known != "checks"  # These are commands, so only Fairway's own format may set them.
    for name in (known, *_OTHER_NAMES.get(known, ()))
}
