"""A recipe: its file, reading that safely, and filling its `{{fields}}`."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field

from recipes.models.recipe import Recipe
from tasks.core.errors import Refusal, suggest, validation_cause
from tasks.core.files import read_file
from tasks.core.names import NAME_PATTERN
from tasks.core.privacy import refuse_private
from tasks.core.suggestions import Placeholder
from tasks.core.text import TEXT_LIMIT, check_text, cleaned
from tasks.workspace.config import Name

RECIPE_SCHEMA = "fairway.task-recipe.v1"
SourceFact = Annotated[str, Meta(pattern=r"^[a-z_]+:\S+")]
BUILT_IN = ("task_id", "task_title")
# `${{ matrix.os }}` belongs to a CI file that the recipe quotes.
_FIELD = re.compile(rf"(?:(?<!\$)\{{\{{ *|\{{\{{)({NAME_PATTERN}) *\}}\}}")
_FILLED = (
    "title",
    "objective",
    "scope",
    "inputs",
    "forbidden_actions",
    "validation_gates",
    "expected_evidence",
    "closeout_rules",
)


class Privacy(Struct):
    raw_prompts_included: bool = False
    transcripts_included: bool = False
    tool_bodies_included: bool = False
    generated_content_included: bool = False
    warnings: list[str] = []


class RecipeBody(Struct, kw_only=True):
    """All of a recipe file but its `schema`."""

    name: Name
    title: str = ""
    source_task_id: Name
    objective: str = ""
    scope: list[str] = []
    inputs: list[str] = []
    forbidden_actions: list[str] = []
    validation_gates: list[str] = []
    expected_evidence: list[str] = []
    closeout_rules: list[str] = []
    source_facts: list[SourceFact] = []
    privacy: Privacy = field(default_factory=Privacy)


class RenderedRecipe(RecipeBody, kw_only=True):
    """The recipe with its fields filled in for a task."""

    task_id: str
    task_title: str
    acceptance: list[str]
    target_paths: list[str]
    must_not_touch: list[str]
    fields: dict[str, str]
    text: str = ""


_OWN_KEYS = {"schema", *RenderedRecipe.__struct_fields__}


# Reading a recipe. Whatever may be private is refused.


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
    """Return the recipe, if it is safe to show. A refusal names the field, and quotes nothing."""
    refuse_private_text(raw, origin)
    known = {key: value for key, value in raw.items() if key in _OWN_KEYS}
    try:
        body = msgspec.convert(cleaned(known, origin), RecipeBody)
    except msgspec.ValidationError as error:
        raise _invalid(origin, validation_cause(error)) from None
    if not body.source_facts:
        raise _invalid(origin, "it has no `source_facts`")
    if any(value for key, value in raw.get("privacy", {}).items() if key.endswith("_included")):
        raise _invalid(origin, "a flag in `privacy` says that it includes private content")
    return body


def refuse_private_text(raw: dict[str, Any], origin: str) -> None:
    for name, text in _strings(raw):
        refuse_private(check_text(text, f"{origin}: {name}"), f"{origin}: {name}")


def _strings(raw: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield every key and string at any depth, with the name of the field that it is in."""
    pending = [(key if key in _OWN_KEYS else "an unknown key", {key: raw[key]}) for key in raw]
    value: Any
    for name, value in pending:
        if isinstance(value, str):
            yield name, value
        elif isinstance(value, list):
            pending += [(name, item) for item in value]
        elif isinstance(value, dict):
            pending += [(name, item) for item in value.values()]
            # As an assignment, so that `"password": "x"` is the marker that `password=x` is.
            yield from ((name, f"{key}={'x' if item else ''}") for key, item in value.items())


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(unique := dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice, which would hide one of its values")
    return unique


def _invalid(origin: str, cause: str) -> Refusal:
    return Refusal("invalid_recipe", f"{origin} is refused: {cause}.")


# `{{fields}}`, which are filled by plain substitution in one pass


def needed_fields(body: RecipeBody) -> list[str]:
    return [name for name in dict.fromkeys(_field_uses(body)) if name not in BUILT_IN]


def render_command(body: RecipeBody, recipe: str, task_id: str = Placeholder.TASK) -> str:
    return suggest("recipe", "render", "--recipe", recipe, "--task", task_id, *_field_options(body))


def add_command(body: RecipeBody, recipe: str) -> str:
    """Return the command that makes a task. It asks for a title if the objective has none."""
    needs_title = "task_title" in _FIELD.findall(body.objective.strip().partition("\n")[0])
    title = ("--title", Placeholder.TITLE) if needs_title else ()
    return suggest("add", "--recipe", recipe, *_field_options(body), *title)


def _field_options(body: RecipeBody) -> list[str]:
    return [
        word for name in needed_fields(body) for word in ("--field", f"{name}={Placeholder.VALUE}")
    ]


def filled(body: RecipeBody, values: Mapping[str, str]) -> dict[str, Any]:
    """Return the parts of the recipe that may have fields, with `values` in their place."""
    if sum(len(values[name]) for name in _field_uses(body)) > TEXT_LIMIT:
        raise Refusal("limit_exceeded", "The filled-in values are over the limit of 1 MiB.")

    def fill(part: str | list[str]) -> Any:
        if isinstance(part, list):
            return list(map(fill, part))
        return _FIELD.sub(lambda found: values[found[1]], part)

    return {name: fill(getattr(body, name)) for name in _FILLED}


def _field_uses(body: RecipeBody) -> list[str]:
    parts = [getattr(body, name) for name in _FILLED]
    return _FIELD.findall(
        "\n".join(part if isinstance(part, str) else "\n".join(part) for part in parts)
    )
