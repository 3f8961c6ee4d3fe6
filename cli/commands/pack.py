"""Context packs, which agents work from."""

import click

from cli.command import Group
from cli.global_options import actor
from cli.options import (
    OneOf,
    document_text,
    level_option,
    limit_option,
    output_option,
    saved,
)
from cli.output import table_of
from notifications.trackers.sync import refresh_issues
from recipes.context.packs.refresh import refresh_packs, show_pack
from recipes.context.packs.stored import PackRow, PackText, RefreshedPack
from recipes.context.packs.tree import against_git, pack_tree
from recipes.models.packs import Level, PackType
from tasks.core.structs import Listing, listing

pack = Group("pack", "Render the context that agents work from.")


_id_argument = click.argument("pack_id", metavar="[ID]", default="")


@pack.command(
    "show", schema="pack", text=document_text, example="fairway pack show lane auth --level deep"
)
@click.argument("type_", metavar="TYPE", type=OneOf(PackType))
@_id_argument
@level_option
@output_option
def show(type_: PackType, pack_id: str, level: Level) -> PackText:
    """Refresh a pack, and print it.

    TYPE is lane or conflict (ID: a lane), feature (a task), mission (a track) or project. With no
    ID, it is that of the current branch's lane.
    """
    return saved(show_pack(actor(), type_, pack_id, level))


@pack.command(
    "refresh",
    schema="pack-refresh",
    text=table_of(
        "type", "id", "version", "changed", "path", empty="Open work needs no such pack."
    ),
    example="fairway pack refresh lane",
)
@click.argument("type_", metavar="[TYPE]", type=OneOf(PackType), required=False)
@_id_argument
def refresh(type_: PackType | None, pack_id: str) -> Listing[RefreshedPack]:
    """Refresh one pack, those of a type, or all of open work.

    A new version is stored only if the text changed. With [linear], it reads that first.
    """
    refresh_issues()
    return listing(refresh_packs(actor(), type_, pack_id))


@pack.command(
    "list",
    schema="pack-list",
    text=table_of("type", "id", "version", "freshness", "reason", "intent", empty=""),
    example="fairway pack list",
)
@limit_option
def list_(limit: int) -> Listing[PackRow]:
    """List packs, and whether each is fresh, stale or missing."""
    tree = pack_tree(limit)
    return listing(against_git(tree.items), total=tree.total)
