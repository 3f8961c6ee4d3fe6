"""Using a recipe: as a packet for a task, or to make a task."""

from collections.abc import Sequence

from msgspec import structs, to_builtins

from recipes.library.finding import find_recipe
from recipes.library.recipe import (
    BUILT_IN,
    RecipeBody,
    RenderedRecipe,
    add_command,
    checked,
    filled,
    needed_fields,
    refuse_private_text,
    render_command,
)
from recipes.markdown import render_packet
from tasks.actions.edit import (
    TITLE_LIMIT,
    Definition,
    checked_definition,
    create_task,
    new_task_id,
)
from tasks.core.errors import Refusal, warn
from tasks.core.names import is_name
from tasks.core.privacy import refuse_private
from tasks.core.suggestions import refuse_placeholders
from tasks.core.text import check_text, cut
from tasks.models import RecipeUse
from tasks.records.backlog import TaskRow, get_task, task_row
from tasks.records.contract import asked_of
from tasks.store.transaction import write
from tasks.workspace.actors import Actor


def recipe_packet(recipe: str, task_id: str, assignments: Sequence[str]) -> RenderedRecipe:
    """Return a recipe, filled in for a task. `assignments` are `name=value`, as typed."""
    body, task = find_recipe(recipe), get_task(task_id)
    fields = _fields_for(body, assignments, render_command(body, recipe, task.id))
    parts = filled(body, fields | {"task_id": task.id, "task_title": task.title})
    packet = RenderedRecipe(
        **structs.asdict(body) | parts,
        task_id=task.id,
        task_title=task.title,
        acceptance=task.acceptance,
        target_paths=task.target_paths,
        must_not_touch=task.must_not_touch,
        fields=fields,
    )
    packet.text = render_packet("recipe", packet=packet, asked=asked_of(task))
    # Harmless pieces can add up to a secret.
    refuse_private_text(
        to_builtins(packet, enc_hook=str), f"Recipe {body.name}, filled in for {task.id}"
    )
    return packet


def add_from_recipe(
    actor: Actor,
    recipe: str,
    assignments: Sequence[str],
    definition: Definition,
    *,
    task_id: str | None = None,
) -> TaskRow:
    """Add a task with its own copy of the filled-in recipe, which later edits do not reach."""
    body = find_recipe(recipe)
    fields = _fields_for(body, assignments, add_command(body, recipe))
    definition = checked_definition(definition)
    with write(actor) as writer:
        task_id = new_task_id(task_id)
        title = definition.get("title") or _title(body, fields, task_id)
        parts = filled(body, fields | {"task_id": task_id, "task_title": title})
        copy = checked(to_builtins(body) | parts, f"Recipe {body.name}, filled in")
        task = create_task(writer, task_id, {**definition, "title": title})
        writer.append(RecipeUse(task=task, name=body.name, body=to_builtins(copy)))
        return task_row(task)


def _title(body: RecipeBody, fields: dict[str, str], task_id: str) -> str:
    """Return the first line of the objective.

    The recipe's name and fields stand for `{{task_title}}`. Its own title is the old task's.
    """
    values = ", ".join(f"{name}={fields[name]}" for name in needed_fields(body))
    named = f"{body.name}: {values}" if values else body.name
    objective = filled(body, fields | {"task_id": task_id, "task_title": named})["objective"]
    return cut((objective.strip() or named).splitlines()[0], TITLE_LIMIT)


def _fields_for(body: RecipeBody, assignments: Sequence[str], hint: str) -> dict[str, str]:
    """Return the value of each field, or refuse if one that the recipe needs is missing."""
    fields: dict[str, str] = {}
    for number, assignment in enumerate(assignments, 1):
        name, equals, value = check_text(assignment, "--field").partition("=")
        name = name.strip()
        refuse_private(name, f"The name of --field number {number}")
        if not equals or not is_name(name):
            raise Refusal("invalid_field", f"--field number {number} is not name=value.")
        refuse_private(assignment, f"--field {name}")
        refuse_placeholders([value])
        if name in BUILT_IN or fields.setdefault(name, value) != value:
            raise Refusal("invalid_field", f"--field {name} already has a value.")
    needed = needed_fields(body)
    if missing := [name for name in needed if name not in fields]:
        message = f"Recipe {body.name} needs a --field for: {', '.join(missing)}."
        raise Refusal("missing_fields", message, hint)
    if unused := [name for name in fields if name not in needed]:
        warn(f"Recipe {body.name} has no field {', '.join(unused)}.")
    return fields
