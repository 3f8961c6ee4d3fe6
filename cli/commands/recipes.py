"""Recipes and regression packs."""

from pathlib import Path
from typing import Any

import click
from msgspec import structs

from cli.command import Group
from cli.follow_ups import for_caller
from cli.global_options import actor
from cli.options import (
    document_text,
    force_option,
    limit_option,
    output_option,
    paths_option,
    saved,
    text_option,
    texts_option,
)
from cli.output import Block, Table, left_out, table_of
from recipes import regression
from recipes.library.adding import ExtractedRecipe, ImportedRecipe, extract_recipe, import_recipes
from recipes.library.finding import FOLDER, ListedRecipe, recipes_and_files
from recipes.library.recipe import RenderedRecipe, add_command
from recipes.library.using import recipe_packet
from recipes.markdown import render_packet
from recipes.regression import CATALOG, CatalogReport, RegressionPack, ShownPack, get_pack, packs
from tasks.core.structs import Listing, listing

recipe = Group("recipe", "Reuse what worked on a finished task.")
regression_pack = Group("regression-pack", "Read the catalog of regression packs.")


_PATH = click.Path(readable=False, path_type=Path)


catalog_option = click.option(
    "--catalog",
    type=_PATH,
    metavar="PATH",
    help=f"The catalog of regression packs (default: {CATALOG}).",
)


@recipe.command(
    "extract",
    schema="task-recipe",
    text=lambda row: (
        f"Stored recipe {row.name}, and wrote {row.path}.\nUse it with: "
        + for_caller(add_command(row, row.name))
    ),
    example='fairway recipe extract --task T-1 --name upgrade --objective "Upgrade {{package}}"',
)
@click.option("--task", "task_id", required=True, metavar="ID", help="A task that is done.")
@click.option("--name", required=True, metavar="NAME")
@text_option("--title", help="Its title (default: the task's).")
@text_option(
    "--objective", help="What it achieves (default: the title of the task that it is for)."
)
@paths_option("--scope", help="What it changes (default: the task's target paths).")
@texts_option("--input", "inputs", help="What it needs, such as version={{version}}.")
@texts_option("--forbidden-action", "forbidden_actions", help="What must not be done.")
@texts_option(
    "--validation-gate",
    "validation_gates",
    help="What must hold (default: the task's acceptance and passing commands).",
)
@texts_option("--expected-evidence", help="What to record (default: the task's passes, approvals).")
@texts_option("--closeout-rule", "closeout_rules", help="What to do at the end.")
@click.option("--output", type=_PATH, help=f"The file to write (default: {FOLDER}/NAME.json).")
@force_option
@click.option("--replace", is_flag=True, help="Replace the recipe of this name.")
def extract(task_id: str, **options: Any) -> ExtractedRecipe:
    """Make a recipe of a task that is done and has evidence or a review."""
    return extract_recipe(actor(), task_id, **options)


@recipe.command(
    "render",
    schema="recipe-packet",
    text=document_text,
    example="fairway recipe render --recipe upgrade --task T-2 --field package=django",
)
@click.option("--recipe", "name_or_path", required=True, metavar="NAME_OR_PATH")
@click.option("--task", "task_id", required=True, metavar="ID", help="The task that it is for.")
@click.option("--field", "fields", multiple=True, metavar="K=V", help="Fills {{K}}. Repeats.")
@output_option
def render_(name_or_path: str, task_id: str, fields: tuple[str, ...]) -> RenderedRecipe:
    """Fill in a recipe for a task. It changes nothing."""
    return saved(recipe_packet(name_or_path, task_id, fields))


@recipe.command(
    "import",
    schema="recipe-import",
    text=table_of("name", "outcome", "path", empty=""),
    example="fairway recipe import .fairway/recipes/upgrade.json",
)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=_PATH)
def import_(paths: tuple[Path, ...]) -> Listing[ImportedRecipe]:
    """Store edited or shared recipe files: all of them, or none."""
    return listing(import_recipes(actor(), paths))


def _list_text(found: Listing[ListedRecipe]) -> list[Block]:
    if not found.items:
        return ["No recipes. Make one with: fairway recipe extract --task ID --name NAME"]
    rows = [
        [row.name, row.standing, row.source_task_id, row.fields, row.refusal or row.title]
        for row in found.items
    ]
    return [Table(["name", "standing", "source", "fields", "title"], rows), *left_out(found)]


@recipe.command("list", schema="recipe-list", text=_list_text, example="fairway recipe list")
@click.option("--dir", "folder", type=_PATH, help=f"The files (default: {FOLDER}).")
@limit_option
def list_recipes(folder: Path | None, limit: int) -> Listing[ListedRecipe]:
    """List the library and the recipe files, and mark those that differ."""
    return listing(recipes_and_files(folder), limit)


@regression_pack.command(
    "list",
    schema="regression-pack-list",
    text=table_of("id", "owner", "blocks", "title", empty=f"No packs. They go in {CATALOG}."),
    example="fairway regression-pack list",
)
@catalog_option
@limit_option
def list_packs(catalog: Path | None, limit: int) -> Listing[RegressionPack]:
    """List the packs."""
    return listing(packs(catalog), limit)


@regression_pack.command(
    "show",
    schema="regression-pack",
    text=document_text,
    example="fairway regression-pack show checkout",
)
@click.argument("pack_id", metavar="ID")
@catalog_option
@output_option
def show(pack_id: str, catalog: Path | None) -> ShownPack:
    """Show a pack, with the proof that it requires."""
    pack = get_pack(pack_id, catalog)
    return saved(
        ShownPack(**structs.asdict(pack), text=render_packet("regression_pack", pack=pack))
    )


def _report_text(report: CatalogReport) -> str:
    lines = [f"error: {line}" for line in report.errors]
    lines += [f"warning: {line}" for line in report.warnings]
    verdict = f"is valid. Packs: {report.packs}" if report.ok else "is not valid"
    return "\n".join([*lines, f"{report.path} {verdict}."])


@regression_pack.command(
    "validate",
    schema="regression-pack-validation",
    text=_report_text,
    exit_status=lambda report: not report.ok,
    example="fairway regression-pack validate",
)
@catalog_option
def validate(catalog: Path | None) -> CatalogReport:
    """Report every error and doubt in the catalog."""
    return regression.validate(catalog)
