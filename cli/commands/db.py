"""Looking after the store: export, restore, backup, upgrade and check."""

from pathlib import Path

import click

from cli.command import Group
from cli.follow_ups import for_caller
from cli.global_options import chosen_workspace
from cli.options import force_option
from cli.output import Block, table
from tasks.core.errors import warn
from tasks.git import is_in_a_checkout
from tasks.store.check import StoreReport, check_store
from tasks.store.connection import connect
from tasks.store.copying import Backup, Moved, Recovered, backup, move, recover
from tasks.store.export import Transfer, export
from tasks.store.keeping import backups_folder, protect_workspace
from tasks.store.restore import restore
from tasks.store.upgrade import Migrated, migrate
from tasks.store.version import needs_upgrade
from tasks.workspace.current import current_workspace

db = Group("db", "Export, restore, back up, move, upgrade and check the store.")

_path_argument = click.argument("path", type=click.Path(path_type=Path, readable=False))


def _open_without_upgrade() -> None:
    """Open the store without upgrading it, which every other command does first."""
    connect(workspace := chosen_workspace())
    needs_upgrade()
    protect_workspace(workspace)


@db.command(
    "export",
    schema="db-export",
    text=lambda done: f"Exported to {done.path} (tasks: {done.tasks}, rows: {done.rows}).",
    store=False,
    example="fairway db export fairway.jsonl",
)
@_path_argument
@force_option
def export_(path: Path, force: bool) -> Transfer:
    """Write the whole store as JSON Lines.

    It is one snapshot, and `db restore` loads it on either engine, in this or any later release.
    """
    _open_without_upgrade()
    return export(path, force=force)


@db.command(
    "restore",
    schema="db-restore",
    text=lambda done: f"Restored from {done.path} (tasks: {done.tasks}, rows: {done.rows}).",
    store=False,
    example="fairway db restore fairway.jsonl --db postgresql://fairway@db.example.com/fairway",
)
@_path_argument
def restore_(path: Path) -> Transfer:
    """Load an export into an empty or new store."""
    connect(workspace := chosen_workspace())
    restored = restore(path)
    protect_workspace(workspace)
    return restored


@db.command(
    "backup",
    schema="db-backup",
    text=lambda done: f"Copied the store to {done.path} ({done.bytes:,} bytes).",
    store=False,
    example="fairway db backup .fairway/backups/monday.db",
)
@_path_argument
@force_option
def backup_(path: Path, force: bool) -> Backup:
    """Copy a SQLite store, even while it is being written."""
    _open_without_upgrade()
    done = backup(path, force=force)
    if is_in_a_checkout(path.resolve().parent):
        warn(f"`git clean` can delete it there, and not in {backups_folder(current_workspace())}.")
    return done


def _recovered_text(done: Recovered) -> str:
    aside = f"\nThe store that was there is kept as {done.replaced}." if done.replaced else ""
    return f"The store is now a copy of {done.backup}.{aside}"


@db.command(
    "recover",
    schema="db-recovery",
    text=_recovered_text,
    store=False,
    example="fairway db recover .fairway/backups/monday.db",
)
@_path_argument
def recover_(path: Path) -> Recovered:
    """Go back to a backup of a SQLite store.

    The backup is checked first, and the store that it replaces is kept. Dashboards, MCP servers
    and waiting inboxes can keep running.
    """
    return recover(chosen_workspace(), path)


@db.command(
    "move",
    schema="db-move",
    text=lambda done: f"The store is {'now' if done.moved else 'already'} at {done.store}.",
    store=False,
    example="fairway db move",
)
def move_() -> Moved:
    """Move an older store to where git cannot delete it.

    The store and its backups go into git's own folder, and links to them stay in .fairway/.
    """
    _open_without_upgrade()
    return move(current_workspace())


def _migrated_text(done: Migrated) -> str:
    lines = [f"Kept the old store as {done.backup}."] if done.backup else []
    lines += [f"Applied {name}." for name in done.applied]
    lines += [f"Restored the trigger {name}." for name in done.triggers_restored]
    return "\n".join([*lines, "The store is up to date."])


@db.command(
    "migrate", schema="db-migration", text=_migrated_text, store=False, example="fairway db migrate"
)
def migrate_() -> Migrated:
    """Upgrade the store now, after a backup.

    It also puts back any append-only trigger that is missing.
    """
    _open_without_upgrade()
    return migrate()


def _report_text(report: StoreReport) -> list[Block]:
    lines = [f"The store at {report.store} {'is sound' if report.ok else 'failed a check'}."]
    lines += [f"  {for_caller(check.command)}" for check in report.checks if check.command]
    if report.needs_upgrade:
        lines.append("An older release wrote it, and the next command will upgrade it.")
    return [table(report.checks, "name", "ok", "detail"), "\n".join(lines)]


@db.command(
    "check",
    schema="db-check",
    text=_report_text,
    exit_status=lambda report: not report.ok,
    store=False,
    example="fairway db check",
)
def check() -> StoreReport:
    """Verify the store's integrity and its append-only triggers."""
    connect(chosen_workspace())
    return check_store()
