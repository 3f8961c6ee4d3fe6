"""What every reader yields, and reading other tools' untidy fields and values into it."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import lru_cache
from typing import Any

import msgspec

from tasks.actions.edit import Definition
from tasks.core.names import NAME_LENGTH, is_name
from tasks.core.privacy import has_credential, mask
from tasks.workspace.config import BLOCKED, CANCELLED, DONE, IN_PROGRESS, REVIEW, TODO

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
_NAME_LISTS = {"tags", "dependencies", "parent", "review_domains", "owner"}
_BULLET = re.compile(r"^(?:[-*+]|\d+[.)]) +(?:\[[ xX]\] +)?(?:#\d+ +)?")
_TICKED = re.compile(r"(?m)^[ \t]*(?:[-*+]|\d+[.)]) +\[[xX]\] .*")
_STATUSES = {
    TODO: "todo, open, new, pending, backlog, triage, ready, reopened, not started, unstarted, "
    "planned, draft, selected for development",
    IN_PROGRESS: "in progress, hooked, doing, started, active, wip",
    REVIEW: "review, in review, code review, under review",
    BLOCKED: "blocked, deferred, pinned, on hold, waiting",
    DONE: "done, closed, completed, complete, resolved, fixed, finished",
    CANCELLED: "cancelled, canceled, won't do, won't fix, not planned, duplicate, rejected, "
    "declined",
}
_PRIORITIES = {
    0: "critical, urgent, highest, blocker",
    1: "high, major",
    2: "medium, normal, no priority, none",
    3: "low, minor",
    4: "lowest, trivial, backlog",
}
# What trackers write as the resolution of work that has none.
UNRESOLVED = {"", "unresolved", "none", "null", "na", "no", "false", "tbd"}


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """Return what `Issue Key`, `issue_key` and `issueKey` have in common: `issuekey`."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).lower())


_FIELDS = {
    plain(name): known
    for known in (*Definition.__annotations__, *_OTHER_NAMES)
    if known != "checks"  # These are commands, so only Fairway's own format may set them.
    for name in (known, *_OTHER_NAMES.get(known, ()))
}
# Other tools' words for statuses and priorities, in their `plain` form.
STATUSES = {plain(word): state for state, words in _STATUSES.items() for word in words.split(",")}
PRIORITIES = {
    plain(word): level for level, words in _PRIORITIES.items() for word in words.split(",")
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
    line: int = 0  # where it starts, in a source that is read by lines
    lines: dict[str, int] = field(default_factory=dict)  # of links and warnings, by their text

    @property
    def is_done(self) -> bool:
        return self.fields.get("status") == [DONE]

    def text(self, name: str) -> str:
        """Return all that the source gives for a field, as text with no space around it."""
        return text_of(self.fields.get(name)).strip()

    def warn(self, message: str, line: int = 0) -> None:
        self.warnings.append(message)
        self.lines[message] = line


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
    """Return the keys and values of a task in a list. A bare value is a title."""
    return task.items() if isinstance(task, dict) else [("title", task)]


def loose(word: str) -> str:
    """Return the word's `plain` form, or the word itself if it is all signs, such as `#`."""
    return plain(word) or word.strip()


def by_plain_name(value: Any) -> dict[str, Any]:
    """Return an object's values by the `plain` form of their keys. Anything else has none."""
    return {plain(name): item for name, item in value.items()} if isinstance(value, dict) else {}


@lru_cache(maxsize=4096)
def field_named(name: str) -> str:
    return _FIELDS.get(plain(name).removeprefix("customfield"), "")


def state_named(word: str, states: dict[str, str]) -> str:
    """Return the state that a word means, or nothing. `states` holds them by `plain` form."""
    return states.get(plain(word)) or states.get(plain(STATUSES.get(plain(word), "")), "")


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def text_of(value: Any) -> str:
    """Return any value as text. A user or a label goes by its name."""
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return "\n\n".join(filter(None, map(text_of, value)))
    if isinstance(value, dict):
        if "login" in value or ("name" in value and "id" in value):
            return text_of(value.get("login") or value.get("name"))
        texts = ((key, text_of(item)) for key, item in value.items())
        return "; ".join(f"{key}: {text}" for key, text in texts if text)
    return str(value) if value else ""


def items_of(field: str, given: list[Any] | None) -> list[str]:
    """Return the items of a list field, each of whose values is a list, or text that spells one."""
    found: list[Any] = []
    for value in given or ():
        found += split_list(field, value) if isinstance(value, str) else as_list(value)
    if field == "tags":
        found = [by_plain_name(item).get("name", item) for item in found]
    return [text for item in found if (text := text_of(item).strip())]


def split_list(field: str, text: str) -> list[str]:
    """Split a JSON list, or text with one item a line. Commas and semicolons divide names too."""
    if text.startswith("["):
        with suppress(ValueError):
            return msgspec.json.decode(text, type=list[str])
    if field in _NAME_LISTS:
        return re.split(r"[,;\r\n]", text)
    return [_BULLET.sub("", line.strip()) for line in re.split(r"[\r\n]", text)]


def ticked(given: list[Any]) -> list[str]:
    """Return the items that a Markdown checklist marks with `[x]`."""
    texts = (value for value in given if isinstance(value, str))
    return items_of("acceptance", [line for text in texts for line in _TICKED.findall(text)])


def comments(value: Any) -> Iterator[tuple[str, Any]]:
    """Yield each comment, under a label that says who wrote it and when."""
    for comment in as_list(value):
        keys = by_plain_name(comment)
        author, day = text_of(keys.get("author")), text_of(keys.get("createdat"))[:10]
        label = "Comment" + (author and f" by {author}") + (day and f" on {day}")
        yield label, keys.get("text", keys.get("body", comment))


@lru_cache(maxsize=1024)
def as_name(text: str) -> str:
    """Return the nearest valid id or name, or nothing: `shop-crew-one` for `shop/crew/one`."""
    if has_credential(text):
        return ""
    if is_name(text):
        return text
    decomposed = unicodedata.normalize("NFKD", text)
    letters = "".join(letter for letter in decomposed if not unicodedata.combining(letter))
    return re.sub(r"[^A-Za-z0-9._]+", "-", letters).lstrip("._-")[:NAME_LENGTH].rstrip("-")


def quoted(text: str) -> str:
    """Return a source's value masked, shortened and quoted, for a warning."""
    return repr(mask(text)[:200])
