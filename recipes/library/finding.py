"""Finding and listing recipes."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from pathlib import Path

from msgspec import Struct

from recipes.library.recipe import (
    RecipeBody,
    add_command,
    from_file,
    from_store,
    needed_fields,
    render_command,
)
from recipes.models.recipe import Recipe
from tasks.core.errors import Refusal, suggest
from tasks.core.names import is_name, sort_key
from tasks.core.privacy import mask
from tasks.models import Event, Evidence, Review
from tasks.workspace.current import current_workspace

FOLDER = ".fairway/recipes"


class Standing(StrEnum):
    """How the library's recipe and its file compare."""

    SAME = "same"
    DIFFERS = "differs"
    LIBRARY_ONLY = "library_only"
    FILE_ONLY = "file_only"
    REFUSED = "refused"


class ListedRecipe(Struct, kw_only=True):
    """Metadata only. A refused recipe has its name, its cause and none of its text."""

    id: str
    name: str
    title: str = ""
    source_task_id: str = ""
    source_task_exists: bool = False
    source_fact_counts: dict[str, int] = {}  # by kind, such as evidence
    fields: list[str] = []  # what `--field` must give
    updated_at: datetime | None = None  # None unless it is in the library
    command: str = ""  # renders it
    add_command: str = ""  # makes a task of it
    refusal: str = ""
    standing: Standing
    path: str = ""


def default_path(name: str) -> Path:
    return current_workspace().path(FOLDER) / f"{name}.json"


def stored_recipe(name: str) -> Recipe | None:
    return Recipe.objects.filter(name__iexact=name).first() if is_name(name) else None


def located(path: Path) -> Path:
    """Return the path as typed or, if a worktree lacks that `.fairway/…`, the shared one."""
    shared = current_workspace().path(str(path))
    return shared if not path.exists() and shared.exists() else path


def find_recipe(name_or_path: str) -> RecipeBody:
    """Return the library's recipe of this name, or else the file at this path or of this name."""
    if stored := stored_recipe(name_or_path):
        return from_store(stored)
    for path in (located(Path(name_or_path)), default_path(name_or_path)):
        if path.exists() and not path.is_dir():
            return from_file(path)
    raise Refusal(
        "recipe_not_found", f"There is no recipe or file {name_or_path}.", suggest("recipe", "list")
    )


def recipes_and_files(folder: Path | None = None) -> list[ListedRecipe]:
    """Return the library's recipes, each compared with its file, and then the other files."""
    if folder and not located(folder).is_dir():
        raise Refusal("unreadable_file", f"There is no folder {folder}.")
    paths = (located(folder) if folder else current_workspace().path(FOLDER)).glob("*.json")
    files = {path: _read_for_listing(path) for path in sorted(paths)}
    by_name = {body.name.lower(): path for path, (_, body) in reversed(files.items()) if body}
    stored = []
    for recipe in sorted(Recipe.objects.all(), key=lambda recipe: sort_key(recipe.name)):
        row, body = _read_for_listing(recipe)
        row.updated_at = recipe.updated_at
        if path := by_name.get(row.name.lower()):
            file_row, file_body = files.pop(path)
            row.path = file_row.path
            if body:
                row.standing = Standing.SAME if file_body == body else Standing.DIFFERS
        stored.append((row, body))
    _link_sources(recipes := [*stored, *files.values()])
    return [row for row, _body in recipes]


def _read_for_listing(source: Recipe | Path) -> tuple[ListedRecipe, RecipeBody | None]:
    """Return the row of a stored recipe or of a file, with its body unless it is refused."""
    path = str(source) if isinstance(source, Path) else ""
    try:
        body = from_file(source) if isinstance(source, Path) else from_store(source)
    except Refusal as refusal:
        name = mask(source.stem if isinstance(source, Path) else source.name)
        cause = mask(refusal.message)
        row = ListedRecipe(
            id=name, name=name, refusal=cause, standing=Standing.REFUSED, path=mask(path)
        )
        return row, None
    row = ListedRecipe(
        id=body.name,
        name=body.name,
        title=body.title,
        source_task_id=body.source_task_id,
        source_fact_counts=dict(Counter(fact.split(":")[0] for fact in body.source_facts)),
        fields=needed_fields(body),
        command=mask(render_command(body, path or body.name)),
        add_command=mask(add_command(body, path or body.name)),
        standing=Standing.FILE_ONLY if path else Standing.LIBRARY_ONLY,
        path=mask(path),
    )
    return row, body


def _link_sources(recipes: Sequence[tuple[ListedRecipe, RecipeBody | None]]) -> None:
    """Mark the recipes whose source task is in this workspace.

    Another workspace has a T-2 too, so the task must also have the cited facts.
    """
    if not (sources := {row.source_task_id for row, _body in recipes}):
        return
    kinds = {Evidence.event_kind: "evidence", Review.event_kind: "review"}
    events = Event.objects.filter(task__in=sources, kind__in=kinds)
    cited = {
        (task, f"{kinds[kind]}:{id_}")
        for task, kind, id_ in events.values_list("task", "kind", "id")
    }
    for row, body in recipes:
        facts = {(body.source_task_id, fact) for fact in body.source_facts} if body else set()
        row.source_task_exists = bool(facts) and facts <= cited
