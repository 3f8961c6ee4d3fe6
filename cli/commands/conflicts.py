"""Predicted merge conflicts."""

from cli.command import command
from cli.follow_ups import follow_up
from cli.options import limit_option
from cli.output import Block, Table, left_out
from tasks.lanes.conflicts import Conflicts, conflict_report
from tasks.lanes.structs import some_files


def _text(found: Conflicts) -> list[Block]:
    unchecked: list[Block] = [
        f"Lane {one.lane} could not be checked: {one.reason}" for one in found.unchecked
    ]
    if not found.items:
        others = "No other active lane" if unchecked else "No active lane"
        return [*unchecked, f"{others} conflicts with the main branch or with another lane."]
    rows = [[*conflict.lanes, some_files(conflict.files)] for conflict in found.items]
    both_sides = follow_up("pack", "show", "conflict", found.items[0].lanes[0])
    return [
        Table(["lane", "conflicts with", "files"], rows),
        *left_out(found),
        *unchecked,
        f"See both sides with: {both_sides}",
    ]


@command("conflicts", schema="conflict-list", text=_text, example="fairway conflicts")
@limit_option
def conflicts(limit: int) -> Conflicts:
    """Predict which lanes conflict, with main or each other.

    It makes trial merges of committed work, and leaves the repository untouched.
    """
    return conflict_report(limit)
