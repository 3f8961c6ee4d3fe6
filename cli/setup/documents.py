"""Adding Fairway's parts to a user's files, and taking them out. All else in them stays."""

import json
import re
import tomllib
from collections.abc import Callable, MutableMapping
from typing import Any

import tomlkit

Table = MutableMapping[str, Any]
Edit = Callable[[Table, bool], None]  # adds Fairway's parts if they are wanted, or takes them out

_START, _END = "<!-- fairway:start -->", "<!-- fairway:end -->"


def edit_json(edit: Edit, text: str, wanted: bool) -> str:
    """Return the edited JSON, or the same text if the edit changes nothing.

    Raise ValueError if the text cannot be read whole.
    """
    before, document = (
        json.loads(text.strip() or "{}", object_pairs_hook=_unique_keys) for _ in range(2)
    )
    if not isinstance(document, dict):
        raise ValueError("it is not a JSON object")
    edit(document, wanted)
    if document == before:
        return text
    indent = found[1] if (found := re.search(r"(?m)^([ \t]+)\S", text)) else "  "
    return json.dumps(document, indent=indent, ensure_ascii=False) + "\n" if document else ""


def edit_toml(edit: Edit, text: str, wanted: bool) -> str:
    document, expected = tomlkit.parse(text), tomllib.loads(text)
    edit(expected, wanted)
    if expected == tomllib.loads(text):
        return text
    edit(document, wanted)
    edited = tomlkit.dumps(document).strip("\n")
    # A table that is put after a dotted key would swallow the keys below it.
    if _without_empty(tomllib.loads(edited)) != _without_empty(expected):
        raise ValueError("other settings would move. Write its dotted keys as [tables]")
    return f"{edited}\n" if edited.strip() else ""


def _without_empty(table: dict[str, Any]) -> dict[str, Any]:
    """Return a table without its empty tables, which TOML may or may not spell out."""
    found = {
        key: _without_empty(value) if isinstance(value, dict) else value
        for key, value in table.items()
    }
    return {key: value for key, value in found.items() if value != {}}


def with_section(text: str, section: str) -> str:
    """Return the text with Fairway's marked section set. An empty section removes it."""
    marked = f"{_START}\n{section.strip()}\n{_END}\n" if section else ""
    if _START not in text and _END not in text:
        if text and marked:
            return text.removesuffix("\n") + "\n\n" + marked
        return text or marked
    found = re.fullmatch(f"(?s)(.*?){_START}.*?{_END}\n?(.*)", text)
    if not found or text.count(_START) != 1 or text.count(_END) != 1:
        raise ValueError(f"it needs one {_START}, and one {_END} after it")
    before = found[1] if marked or found[2] else found[1].removesuffix("\n")
    return before + marked + found[2]


def has_section(text: str) -> bool:
    return _START in text


def change(table: Table, keys: list[str], kind: type, update: Callable[[Any], Any]) -> None:
    """Replace the value at `keys`, which is of that kind. A table that this empties goes too."""
    key, rest = keys[0], keys[1:]
    expected = dict if rest else kind
    if not isinstance(table.get(key, expected()), expected):
        raise ValueError(f"{key} is not {'a list' if expected is list else 'a table'}")
    value = table.get(key, expected())
    was_empty = not value
    if rest:
        change(value, rest, kind, update)
    else:
        value = update(value)
    if value and table.get(key) != value:
        table[key] = value
    elif not value and not was_empty:
        del table[key]


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Refuse a repeated key, since writing the file again would lose one of its values."""
    names = [name for name, _value in pairs]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise ValueError(f"it has the key {twice!r} twice")
    return dict(pairs)
