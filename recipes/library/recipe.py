"""Reading a recipe, from a file or from the store. Every read fails closed."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from recipes.library.structs import RECIPE_SCHEMA, RecipeBody, RenderedRecipe
from recipes.models.recipe import Recipe
from tasks.errors import Refusal
from tasks.files import read_file
from tasks.privacy import refuse_private
from tasks.text import check_text, cleaned
from tasks.validation import cause_of

_OWN_KEYS = {"schema", *RenderedRecipe.__struct_fields__}


def from_file(path: Path) -> RecipeBody:
    try:
        raw = json.loads(read_file(path), object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise _invalid(str(path), f"it cannot be read as JSON: {error}") from None
    if not isinstance(raw, dict) or raw.get("schema") != RECIPE_SCHEMA:
        raise _invalid(str(path), f"its `schema` is not {RECIPE_SCHEMA}")
    return checked(raw, str(path))


def from_store(recipe: Recipe) -> RecipeBody:
    raw = {name: getattr(recipe, name) for name in RecipeBody.__struct_fields__}
    return checked(raw, f"Recipe {recipe.name}")


def file_text(body: RecipeBody) -> str:
    whole = {"schema": RECIPE_SCHEMA, **msgspec.to_builtins(body)}
    return json.dumps(whole, indent=2, ensure_ascii=False) + "\n"


def checked(raw: dict[str, Any], origin: str) -> RecipeBody:
    """The recipe, if it is safe to show. A refusal names the field, and quotes nothing."""
    scan(raw, origin)
    known = {key: value for key, value in raw.items() if key in _OWN_KEYS}
    try:
        body = msgspec.convert(cleaned(known, origin), RecipeBody)
    except msgspec.ValidationError as error:
        raise _invalid(origin, cause_of(error)) from None
    if not body.source_facts:
        raise _invalid(origin, "it has no `source_facts`")
    if any(value for key, value in raw.get("privacy", {}).items() if key.endswith("_included")):
        raise _invalid(origin, "a flag in `privacy` says that it includes private content")
    return body


def scan(raw: dict[str, Any], origin: str) -> None:
    for field, text in _strings(raw):
        refuse_private(check_text(text, f"{origin}: {field}"), f"{origin}: {field}")


def _strings(raw: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Every key and string at any depth, with the name of the field that it is in."""
    pending = [(key if key in _OWN_KEYS else "an unknown key", {key: raw[key]}) for key in raw]
    value: Any
    for field, value in pending:
        if isinstance(value, str):
            yield field, value
        elif isinstance(value, list):
            pending += [(field, item) for item in value]
        elif isinstance(value, dict):
            pending += [(field, item) for item in value.values()]
            # As an assignment, so that `"password": "x"` is the marker that `password=x` is.
            yield from ((field, f"{key}={'x' if item else ''}") for key, item in value.items())


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(unique := dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice, which would hide one of its values")
    return unique


def _invalid(origin: str, cause: str) -> Refusal:
    return Refusal("invalid_recipe", f"{origin} is refused: {cause}.")
