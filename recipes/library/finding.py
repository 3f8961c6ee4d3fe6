"""Finding and listing recipes."""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import asdict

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

Source = TypeVar("Source")


class Standing(StrEnum):
    """How the library's recipe and its file compare."""

    SAME = "same"
    DIFFERS = "differs"
    LIBRARY_ONLY = "library_only"
    FILE_ONLY = "file_only"
    REFUSED = "refused"


class RecipeSummary(Struct, kw_only=True):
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


class ListedRecipe(RecipeSummary, kw_only=True):
    standing: Standing
    path: str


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
    files = {path: _summarised(from_file, path, path.stem, str(path)) for path in sorted(paths)}
    by_name = {body.name.lower(): path for path, (_, body) in reversed(files.items()) if body}
    _link_sources([*(stored := _stored()), *files.values()])
    listed = []
    for summary, body in stored:
        standing = Standing.LIBRARY_ONLY
        if path := by_name.get(summary.name.lower()):
            standing = Standing.SAME if files.pop(path)[1] == body else Standing.DIFFERS
        listed.append(_listed(summary, standing, path))
    listed += [_listed(summary, Standing.FILE_ONLY, path) for path, (summary, _) in files.items()]
    return listed


def _stored() -> list[tuple[RecipeSummary, RecipeBody | None]]:
    found = []
    for recipe in sorted(Recipe.objects.all(), key=lambda recipe: sort_key(recipe.name)):
        summary, body = _summarised(from_store, recipe, recipe.name, recipe.name)
        summary.updated_at = recipe.updated_at
        found.append((summary, body))
    return found


def _summarised(
    read: Callable[[Source], RecipeBody], source: Source, name: str, reference: str
) -> tuple[RecipeSummary, RecipeBody | None]:
    try:
        body = read(source)
    except Refusal as refusal:
        return RecipeSummary(id=mask(name), name=mask(name), refusal=mask(refusal.message)), None
    summary = RecipeSummary(
        id=body.name,
        name=body.name,
        title=body.title,
        source_task_id=body.source_task_id,
        source_fact_counts=dict(Counter(fact.split(":")[0] for fact in body.source_facts)),
        fields=needed_fields(body),
        command=mask(render_command(body, reference)),
        add_command=mask(add_command(body, reference)),
    )
    return summary, body


def _listed(summary: RecipeSummary, standing: Standing, path: Path | None) -> ListedRecipe:
    standing = Standing.REFUSED if summary.refusal else standing
    return ListedRecipe(**asdict(summary), standing=standing, path=mask(str(path or "")))


def _link_sources(recipes: Sequence[tuple[RecipeSummary, RecipeBody | None]]) -> None:
    """Mark the recipes whose source task is in this workspace.

    Another workspace has a T-2 too, so the task must also have the cited facts.
    """
    if not (sources := {summary.source_task_id for summary, _body in recipes}):
        return
    kinds = {Evidence.event_kind: "evidence", Review.event_kind: "review"}
    events = Event.objects.filter(task__in=sources, kind__in=kinds)
    cited = {
        (task, f"{kinds[kind]}:{id_}")
        for task, kind, id_ in events.values_list("task", "kind", "id")
    }
    for summary, body in recipes:
        facts = {(body.source_task_id, fact) for fact in body.source_facts} if body else set()
        summary.source_task_exists = bool(facts) and facts <= cited
