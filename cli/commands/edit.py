"""Adding and updating tasks."""

from collections.abc import Callable
from typing import Any, cast

import click
from click.core import ParameterSource

from cli.command import command
from cli.global_options import actor
from cli.options import (
    LONG_TEXT,
    Function,
    Parsed,
    names_option,
    split_paths,
    task_argument,
    text_option,
    together,
)
from cli.output import CELL_WIDTH, cell
from recipes.markdown import abridged
from tasks.actions.edit import Definition, add_task, update_task
from tasks.actions.split import split_task
from tasks.core.times import parse_deadline, parse_time
from tasks.models.task import LOWEST_PRIORITY
from tasks.records.backlog import TaskRow, get_task, task_row

_BEFORE = "fairway.before"
_paths: dict[str, Any] = {"multiple": True, "metavar": "PATTERN", "callback": split_paths}

_definition_options = together(
    click.option("--title", help="What is to be done, in up to 500 characters."),
    click.option("--kind", help="Such as task, bug or epic (default: task)."),
    click.option(
        "--priority", type=click.IntRange(0, LOWEST_PRIORITY), help="0 is highest (default: 2)."
    ),
    click.option(
        "--sequence",
        type=Parsed("integer", lambda typed: int(typed) if typed else None),
        help="Order among tasks of the same priority.",
    ),
    click.option("--role", help="Who should do it."),
    click.option("--parent", metavar="ID", help="The task that this is a part of."),
    names_option("--dependencies", "--depends-on", metavar="IDS", help="What must finish first."),
    click.option("--notes", type=LONG_TEXT, help="Markdown, or @file."),
    click.option("--acceptance", type=LONG_TEXT, multiple=True, help="A criterion. Repeats."),
    click.option(
        "--check",
        "checks",
        multiple=True,
        metavar="COMMAND",
        help="A required check of its own. Repeats.",
    ),
    click.option("--source-paths", help="What it reads. Repeats.", **_paths),
    click.option("--target-paths", help="What it owns. Repeats.", **_paths),
    click.option("--must-not-touch", help="What it may not change. Repeats.", **_paths),
    names_option("--review-domains", help="Whose approval it needs."),
    click.option("--risk-level", help="Such as low, medium or high."),
    names_option("--tag", "--tags", "tags", help="Labels."),
    click.option("--track", help="The long-running track that it belongs to."),
    click.option("--lane", help="The lane that it is worked on in."),
    click.option("--branch", help="The branch that holds the work."),
    click.option("--commit", help="The commit to review."),
    click.option("--external-ref", help="Its id or URL in another tracker."),
    click.option(
        "--defer-until",
        type=Parsed("time", lambda typed: parse_time(typed) if typed else None),
        help="Keep it, and all below it, from being ready until then: 2026-03-01, or 3d.",
    ),
    click.option(
        "--due",
        type=Parsed("time", lambda typed: parse_deadline(typed) if typed else None),
        help="When it is overdue. A date with no time means the end of that day.",
    ),
)


def _typed_fields(values: dict[str, Any]) -> Definition:
    source = click.get_current_context().get_parameter_source
    given = {name: values[name] for name in values if source(name) == ParameterSource.COMMANDLINE}
    return cast(Definition, given)


@command(
    "add",
    schema="task",
    text=lambda task: f"Added {task.id}: {task.title}",
    example='fairway add --title "Rate-limit sign-in" --role builder --target-paths "src/auth/**"',
)
@click.argument("task_id", metavar="[ID]", required=False)
@_definition_options
@click.option("--split-from", metavar="ID", help="Take over a part of this task's work.")
@click.option("--recipe", metavar="NAME_OR_PATH", help="Make it from this recipe.")
@click.option("--field", "fields", multiple=True, metavar="K=V", help="Fills {{K}}. Repeats.")
def add(
    task_id: str | None,
    split_from: str | None,
    recipe: str | None,
    fields: tuple[str, ...],
    **values: Any,
) -> TaskRow:
    """Add a task.

    With no ID, it takes the next free number.

    With --split-from it gets that task's parent, track, role, dependencies, boundary, checks and
    review domains. Whatever waits for that task also waits for the new one.

    With --recipe its brief has that recipe, whose objective is the default title.
    """
    if recipe is not None:
        if split_from is not None:
            raise click.UsageError("Give --recipe or --split-from, and not both.")
        from recipes.library.using import add_from_recipe  # Other edits start sooner without it.

        return add_from_recipe(actor(), recipe, fields, _typed_fields(values), task_id=task_id)
    if fields:
        raise click.UsageError("--field needs --recipe.")
    if values["title"] is None:
        raise click.UsageError("Missing option '--title'.")
    if split_from is not None:
        return split_task(actor(), split_from, _typed_fields(values), task_id=task_id)
    return add_task(actor(), _typed_fields(values), task_id=task_id)


def _updated_text(task: TaskRow) -> str:
    before = click.get_current_context().meta[_BEFORE]
    lines = [
        f"  {name}: {_short_value(getattr(before, name))} -> {_short_value(getattr(task, name))}"
        for name in Definition.__annotations__
        if getattr(before, name) != getattr(task, name)
    ]
    return "\n".join([f"Updated {task.id}: {task.title}", *(lines or ["  Nothing was different."])])


def _short_value(value: object) -> str:
    return abridged(cell(value), CELL_WIDTH)


def _items_option(verb: str, *names: str) -> Callable[[Function], Function]:
    flags = [f"--{verb}-{name}" for name in names]
    return names_option(
        *flags, f"{verb}_{names[0]}", help=f"{verb.title()} these, and keep the rest."
    )


def _pop_items(values: dict[str, Any], verb: str) -> Definition:
    """Take the `--add-…` or the `--remove-…` options out of `values`, by the field they change."""
    lists = {field: values.pop(f"{verb}_{field}") for field in ("dependencies", "tags")}
    return cast(Definition, {field: items for field, items in lists.items() if items})


@command(
    "update",
    schema="task",
    text=_updated_text,
    example='fairway update T-1 --priority 1 --append-notes "The limit is per account."',
)
@task_argument
@_definition_options
@_items_option("add", "dependencies", "depends-on", "dependency")
@_items_option("remove", "dependencies", "depends-on", "dependency")
@_items_option("add", "tags", "tag")
@_items_option("remove", "tags", "tag")
@text_option("--append-notes", help="Add to the notes.")
@text_option("--reason", help="Why. Needed to drop a review domain that has an open wait.")
def update(task_id: str, append_notes: str, reason: str, **values: Any) -> TaskRow:
    """Change the fields named, and no others.

    A list replaces the old one, and '' clears a field. History keeps every old value.
    """
    added, removed = _pop_items(values, "add"), _pop_items(values, "remove")
    definition = _typed_fields(values)
    if not (definition or append_notes or added or removed):
        raise click.UsageError("Name at least one field to change.")
    click.get_current_context().meta[_BEFORE] = task_row(get_task(task_id))
    return update_task(
        actor(),
        task_id,
        definition,
        append_notes=append_notes,
        reason=reason,
        added=added,
        removed=removed,
    )
