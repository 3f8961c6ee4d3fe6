"""Users' text: its limits, and how it is made fit to store."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from tasks.core.errors import Refusal, warn
from tasks.core.privacy import mask

MIB = 1024 * 1024
TEXT_LIMIT = MIB
# In one text that is parsed whole. Each value takes some hundred bytes, however short it is.
MOST_VALUES = 5_000_000
# Controls that a terminal obeys, and those that reorder what it shows.
CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def check_text(text: str, field: str) -> str:
    """Refuse text that is too long, or that one of the engines could not give back as it is."""
    if re.search("[\0\ud800-\udfff]", text):
        raise Refusal("invalid_text", f"{field} holds a NUL or bytes that are not UTF-8 text.")
    if len(text.encode()) > TEXT_LIMIT:
        raise too_large(field, TEXT_LIMIT)
    return text


def clean(text: str, field: str) -> str:
    """Return `text` as it may be stored: checked, and with credentials masked."""
    masked = mask(check_text(text, field))
    if masked != text:
        warn(f"A credential in {field} was masked before it was stored.")
    return masked


def cleaned(value: Any, field: str) -> Any:
    """Return `value` with every string in it fit to store."""
    if isinstance(value, str):
        return clean(value, field)
    if isinstance(value, list | tuple):
        return [cleaned(item, field) for item in value]
    if isinstance(value, dict):
        return {key: cleaned(item, field) for key, item in value.items()}
    return value


def require(text: str, field: str) -> str:
    if not text.strip():
        raise Refusal("empty_text", f"{field} cannot be empty.")
    return text


def one_line(text: str) -> str:
    return " ".join(text.split())


def excerpt(text: str) -> str:
    """Return the start of a text, on one line, to quote in a message."""
    return one_line(text)[:200]


def cut(text: str, width: int) -> str:
    """Return the text, shortened with an ellipsis if it is longer than `width`."""
    return text if len(text) <= width else text[: width - 1].rstrip() + "…"


def printable(text: str) -> str:
    """Return `text` with control characters spelled out."""
    return CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def a_few(items: Sequence[str], limit: int = 5) -> str:
    """Return the first items for a sentence, and how many more there are."""
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + more


def counted(count: int, noun: str) -> str:
    """Return a count with its noun: `1 test`, or `1,200 tests`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def too_large(name: str, limit: int) -> Refusal:
    return Refusal("limit_exceeded", f"{name} is over the limit of {limit // MIB} MiB.")


def too_many(name: str, limit: int, things: str) -> Refusal:
    return Refusal("limit_exceeded", f"{name} is over the limit of {limit:,} {things}.")


def check_values(text: str, name: str) -> str:
    """Refuse text that could take gigabytes to parse. Counting is quicker than finding out."""
    if sum(map(text.count, ",[{")) > MOST_VALUES:
        raise too_many(name, MOST_VALUES, "commas and opening brackets")
    return text


def unique_keys(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    """Return a parsed object's pairs as a dict. Raises ValueError if a key is repeated."""
    found = dict(pairs)
    if len(found) < len(pairs):
        [(name, _count)] = Counter(name for name, _value in pairs).most_common(1)
        raise ValueError(f"the key {name!r} is given twice in one object")
    return found


def status_words(status: str) -> str:
    """Return a status as the words that follow "The task is"."""
    return {"todo": "not started", "review": "in review"}.get(status, status.replace("_", " "))
