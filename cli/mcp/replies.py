"""Replies that fit an agent's context, and say so when they were cut."""

from typing import Any

from msgspec import Struct, json, to_builtins

# Under 30,000 characters with the warnings that may follow.
LIMIT = 28_000
FEWEST_ITEMS = 10
# Ever harder cuts: the characters of any one text, and the items of any one list.
_CUTS = ((8000, 1000), (2000, 200), (1000, 50), (400, 30), (200, 15), (100, FEWEST_ITEMS), (80, 1))


def json_reply(schema: str, result: Struct) -> str:
    """What the CLI prints with --json. If it is cut, it is still JSON, and has the key `cut`."""
    whole = {"schema": f"fairway.{schema}.v1", **to_builtins(result, enc_hook=str)}
    text = json.encode(whole).decode()
    for characters, items in _CUTS:
        if len(text) <= LIMIT:
            break
        # A listing has its best first, and a task's facts their newest last.
        cut = {
            key: _shortened(value[-items:] if _is_facts(key, value) else value, characters, items)
            for key, value in whole.items()
        }
        if len(whole.get("items", ())) > items:
            cut["truncated"] = True
        cut["cut"] = (
            f"This reply was cut to fit: texts to {characters} characters, and lists to {items} "
            "items. The fairway command gives all of it."
        )
        text = json.encode(cut).decode()
    return text


def text_reply(text: str, command: str, *, room: int = LIMIT) -> str:
    if len(text) <= room:
        return text
    return f"{text[: room - 200]}…\n\n[This reply was cut to fit. `{command}` gives all of it.]\n"


def _is_facts(key: str, value: object) -> bool:
    return isinstance(value, list) and key != "items"


def _shortened(value: Any, characters: int, items: int) -> Any:
    if isinstance(value, str) and len(value) > characters:
        return value[:characters] + "…"
    if isinstance(value, list | tuple):
        return [_shortened(item, characters, items) for item in value[:items]]
    if isinstance(value, dict):
        return {key: _shortened(item, characters, items) for key, item in value.items()}
    return value
