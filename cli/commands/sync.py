"""Recording what has happened in git, Linear and GitHub."""

from cli.command import command
from cli.global_options import actor
from cli.output import table_of
from notifications.trackers.sync import Reading, read_trackers
from tasks import sync as landing
from tasks.landing.structs import Synced
from tasks.store.transaction import record_loosened_rules
from tasks.structs import Listing
from tasks.worktrees.submodules import warn_of_submodules_left_behind


class SyncResult(Listing[Synced]):
    trackers: list[Reading]


@command(
    "sync",
    schema="sync",
    text=table_of("task_id", "change", "detail", empty="Nothing has landed or moved."),
    example="fairway sync",
)
def sync() -> SyncResult:
    """Record what has landed, and read Linear and GitHub.

    It closes each landed task whose verdict holds, and records every other verdict. It fetches
    only with [sync] fetch = true. A tracker that cannot be read is a warning.
    """
    record_loosened_rules(actor())
    news, readings = read_trackers()
    # Linear is of use in a workspace with no repository too.
    news += landing.sync_if_possible(actor()) if readings else landing.sync(actor())
    if any(item.change == "landed" for item in news):
        warn_of_submodules_left_behind()
    return SyncResult(news, len(news), False, readings)
