"""Adding recipes to the library: from a finished task, or from files."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, structs, to_builtins

from recipes.library.finding import default_path, located, stored_recipe
from recipes.library.recipe import RecipeBody, checked, file_text, from_file
from recipes.models.recipe import Recipe
from tasks.core.errors import Refusal, suggest
from tasks.core.files import write_file
from tasks.core.names import check_name
from tasks.core.suggestions import Placeholder
from tasks.core.text import check_text
from tasks.models import Task
from tasks.models.facts import Result
from tasks.records.backlog import get_task, is_finished
from tasks.records.contract import asked_of
from tasks.records.facts import counted_evidence, latest_results, reviews_of
from tasks.records.reviews import approves
from tasks.store.destinations import destination, output_limit, refuse_unrelated
from tasks.store.transaction import Writer, write
from tasks.workspace.actors import Actor
from tasks.workspace.config import CANCELLED


class ExtractedRecipe(RecipeBody, kw_only=True):
    id: str
    path: str


class ImportedRecipe(Struct):
    id: str
    name: str
    path: str
    outcome: Literal["added", "updated", "unchanged"]


def extract_recipe(
    actor: Actor,
    task_id: str,
    *,
    name: str,
    output: Path | None = None,
    replace: bool = False,
    force: bool = False,
    **parts: Any,
) -> ExtractedRecipe:
    """Store and write the recipe of a finished task. `parts` replace what the task gives."""
    if output:
        destination(output)
        if not force:
            refuse_unrelated(output, f"file of the recipe {name}", partial(_holds_recipe, name))
    with write(actor) as writer:
        stored = stored_recipe(check_name(name, "recipe name"))
        name = stored.name if stored else name
        path = output or default_path(name)
        if not replace and (stored or (path.exists() and not output)):
            raise Refusal(
                "recipe_exists",
                f"There is already a recipe {name}. Add --replace, or choose another name.",
                suggest("recipe", "list"),
            )
        task = get_task(task_id)
        raw = _learnt_from(task) | {field: value for field, value in parts.items() if value}
        raw["forbidden_actions"] = [
            *parts.get("forbidden_actions", []),
            *(f"Do not touch {entry}" for entry in task.must_not_touch),
        ]
        body = checked(raw | {"name": name}, f"Recipe {name}")
        _store(writer, body)
        # Inside the transaction, so that a file that cannot be written leaves nothing stored.
        write_file(path, check_text(file_text(body), f"Recipe {name}"), output_limit(path))
    return ExtractedRecipe(**structs.asdict(body), id=name, path=str(path))


def _holds_recipe(name: str, path: Path) -> bool:
    with suppress(Refusal):
        return from_file(path).name.lower() == name.lower()
    return False


def import_recipes(actor: Actor, paths: Sequence[Path]) -> list[ImportedRecipe]:
    """Store all the files, or none of them."""
    bodies = {path: from_file(located(path)) for path in paths}
    first: dict[str, Path] = {}
    for path, body in bodies.items():
        if bodies[other := first.setdefault(body.name.lower(), path)] != body:
            raise Refusal("recipe_exists", f"{other} and {path} both hold a recipe {body.name}.")
    with write(actor) as writer:
        return [
            ImportedRecipe(body.name, body.name, str(path), _store(writer, body))
            for path, body in bodies.items()
        ]


def _learnt_from(task: Task) -> dict[str, Any]:
    if not is_finished(task) or task.status == CANCELLED:
        message = f"A recipe comes from a task that is done, and {task.id} is {task.status}."
        raise Refusal("task_not_done", message, suggest("list", status="done"))
    evidence, reviews = counted_evidence(task), reviews_of([task.id])
    if not evidence and not reviews:
        raise Refusal(
            "no_source_facts",
            f"{task.id} has no evidence or review, so nothing shows that its way worked.",
            suggest("run", task.id, "--", Placeholder.COMMAND),
        )
    passes = [row for row in latest_results(evidence) if row.result == Result.PASS]
    expected = [
        *(f"A pass of: {row.command_text}" for row in passes),
        *(f"An artifact of type {row.artifact_type}" for row in passes if row.artifact_type),
        *(f"An approval in {review.domain}" for review in reviews if approves(review)),
    ]
    return {
        "title": task.title,
        "source_task_id": task.id,
        "objective": "{{task_title}}"
        + f"\n\nDo it the way that worked for {task.id}: {task.title}",
        "scope": task.target_paths,
        "validation_gates": [*asked_of(task).acceptance, *(row.command_text for row in passes)],
        "expected_evidence": list(dict.fromkeys(expected)),
        "source_facts": [f"evidence:{row.id}" for row in evidence]
        + [f"review:{review.id}" for review in reviews],
    }


def _store(writer: Writer, body: RecipeBody) -> Literal["added", "updated", "unchanged"]:
    values = to_builtins(body)
    if stored := stored_recipe(body.name):
        if all(getattr(stored, field) == value for field, value in values.items()):
            return "unchanged"
        stored.delete()  # its name may differ in letter case
    writer.save(Recipe(**values, updated_at=writer.now))
    writer.log("recipe.stored", subject=body.name)
    return "updated" if stored else "added"
