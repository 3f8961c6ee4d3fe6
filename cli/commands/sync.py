"""Recording what has happened in git."""

from cli.command import command
from cli.global_options import actor
from cli.output import table_of
from tasks.landing import sync as landing
from tasks.landing.structs import Synced
from tasks.structs import Listing, listing


@command(
    "sync",
    schema="sync",
    text=table_of("task_id", "change", "detail", empty="Nothing has landed or moved."),
    example="fairway sync",
)
def sync() -> Listing[Synced]:
    """Record which tasks have landed, and follow moved branches.

    With [gates] strict, it closes each landed task whose verdict holds. It fetches only with
    [sync] fetch = true.
    """
    return listing(landing.sync(actor()))
