"""A recipe as the packet for a task."""

from collections.abc import Sequence

from msgspec import structs, to_builtins

from recipes.library.fields import BUILT_IN, filled, needed_fields, render_command
from recipes.library.reading import scan
from recipes.library.selectors import find_recipe
from recipes.library.structs import RenderedRecipe
from recipes.rendering import render
from tasks.backlog.selectors import get_task
from tasks.contract.asked import asked_of
from tasks.errors import Refusal, warn
from tasks.names import is_name
from tasks.privacy import refuse_private
from tasks.text import check_text


def recipe_packet(recipe: str, task_id: str, assignments: Sequence[str] = ()) -> RenderedRecipe:
    """`assignments` are `name=value`, as they were typed."""
    body, task, fields = find_recipe(recipe), get_task(task_id), _fields(assignments)
    needed = needed_fields(body)
    if missing := [name for name in needed if name not in fields]:
        raise Refusal(
            "missing_fields",
            f"Recipe {body.name} needs a --field for: {', '.join(missing)}.",
            render_command(body, recipe, task.id),
        )
    if unused := [name for name in fields if name not in needed]:
        warn(f"Recipe {body.name} has no field {', '.join(unused)}.")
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
    packet.text = render("recipe", packet=packet, asked=asked_of(task))
    # Harmless pieces can add up to a secret.
    scan(to_builtins(packet, enc_hook=str), f"Recipe {body.name}, filled in for {task.id}")
    return packet


def _fields(assignments: Sequence[str]) -> dict[str, str]:
    fields: dict[str, str] = {}
    for number, assignment in enumerate(assignments, 1):
        name, equals, value = check_text(assignment, "--field").partition("=")
        name = name.strip()
        refuse_private(name, f"The name of --field number {number}")
        if not equals or not is_name(name):
            raise Refusal("invalid_field", f"--field number {number} is not name=value.")
        refuse_private(assignment, f"--field {name}")
        if name in BUILT_IN or fields.setdefault(name, value) != value:
            raise Refusal("invalid_field", f"--field {name} already has a value.")
    return fields
