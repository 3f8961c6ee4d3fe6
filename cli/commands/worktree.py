"""Worktrees for agents."""

from pathlib import Path

import click

from cli.command import Group
from cli.follow_ups import follow_up
from cli.output import Block, table_of
from tasks.actions.worktrees.managing import (
    Pruned,
    WorktreeRow,
    add_worktree,
    list_worktrees,
    prune_saved,
    prune_worktrees,
    saved_folders,
)
from tasks.core.errors import ShellCommand
from tasks.core.structs import Listing
from tasks.core.text import a_few, counted
from tasks.workspace.current import current_workspace

worktree = Group("worktree", "Make, list and remove agents' worktrees.")


def _added_text(row: WorktreeRow) -> str:
    from cli.setup.clients import CLIENTS, clients_set_up_in

    made, clients = f"Made {row.path} for {row.role}.", clients_set_up_in(Path(row.path))
    if missing := {*clients_set_up_in(current_workspace().root)} - {*clients}:
        titles = " and ".join(CLIENTS[name].title for name in sorted(missing))
        made += f" It lacks the settings of {titles}, until they are committed and merged there."
    if not clients:
        return f"{made} Start its agent there, or run:\n  {follow_up('next', folder=row.path)}"
    starts = (f"  {ShellCommand(['cd', row.path], CLIENTS[name].start)}" for name in clients)
    return "\n".join([f"{made} To start its agent:", *starts])


@worktree.command(
    "add",
    schema="worktree",
    text=_added_text,
    example="fairway worktree add api --role builder",
)
@click.argument("name")
@click.option("--role", required=True, help="Who acts there, unless --as says otherwise.")
def add(name: str, role: str) -> WorktreeRow:
    """Make a worktree for an agent, and run its set-up.

    [worktrees] in the config says where, which files to copy, and what to run.
    """
    return add_worktree(name, role)


@worktree.command(
    "list",
    schema="worktree-list",
    text=table_of("name", "role", "branch", "task_ids", "set_up", "path", empty="No worktrees."),
    example="fairway worktree list",
)
def list_worktrees_() -> Listing[WorktreeRow]:
    """List the repository's worktrees, each with its tasks."""
    return list_worktrees()


def _pruned_text(pruned: Listing[Pruned]) -> list[Block]:
    options = click.get_current_context().params
    removed = "Would remove" if options["dry_run"] else "Removed"
    lines: list[Block] = []
    for result in pruned.items:
        lines.append(
            f"{removed if result.removed else 'Kept'} {result.path}. {result.reason}".rstrip()
        )
        if result.ignored_files:
            lines.append(f"  New or edited files: {_top_folders(result.ignored_files)}")
    if options["saved"]:
        return lines or ["Fairway has saved no work here."]
    lines = lines or ["Fairway has made no worktree here."]
    if folders := saved_folders():
        look = follow_up("worktree", "prune", saved=True, dry_run=True)
        lines.append(f"Saved work is in {counted(len(folders), 'folder')}. To see it: {look}")
    return lines


def _top_folders(paths: list[str]) -> str:
    """Summarise paths by top folder, so that thousands in one folder hide no other path."""
    groups: dict[str, list[str]] = {}
    for path in paths:
        groups.setdefault(path.split("/")[0], []).append(path)
    return ", ".join(
        a_few(files) if len(files) <= 3 else f"{len(files)} in {top}/"
        for top, files in groups.items()
    )


@worktree.command(
    "prune", schema="worktree-prune", text=_pruned_text, example="fairway worktree prune --dry-run"
)
@click.option(
    "--force", is_flag=True, help="Also delete new or edited files that git does not show."
)
@click.option("--dry-run", is_flag=True, help="Only say what would be removed.")
@click.option("--saved", is_flag=True, help="Remove saved copies of work, in place of worktrees.")
def prune(force: bool, dry_run: bool, saved: bool) -> Listing[Pruned]:
    """Remove the worktrees that Fairway made, once their work has landed.

    It never removes one with uncommitted or unlanded work, or a live session. Branches stay.

    --saved removes the files that were saved for a task that is now finished, or from a worktree
    that has gone. Saved submodules also need --force.
    """
    return (prune_saved if saved else prune_worktrees)(force=force, dry_run=dry_run)
