"""What the holder of a task is told when its issue changes."""

from difflib import unified_diff

from tasks.trackers.structs import Issue, quotation

_LONGEST = 200_000


def what_changed(old: Issue, new: Issue) -> str:
    """Empty for what is no news to it, such as the state that its own branch brought about."""
    name, said = new.identifier, {one.id: one.text for one in old.comments}
    since = old.comments[0].created_at if old.comments else None
    blockers = {one.id for one in old.blockers}
    lines = unified_diff(
        old.description.splitlines(), new.description.splitlines(), n=1, lineterm=""
    )
    has_moved = new.is_open != old.is_open or (new.is_unplanned and new.state != old.state)
    parts = [
        f"{name} is now {new.state} in Linear." if has_moved else "",
        quotation(f"{name} has a new title", new.title) if new.title != old.title else "",
        quotation(f"These lines of the description of {name} changed", "\n".join([*lines][2:])),
        *(
            quotation(f"{name} is now blocked by {one.identifier}", one.title)
            for one in new.blockers
            if one.is_open and one.id not in blockers
        ),
        # An older comment comes back into view when a later one is deleted.
        *(
            one.quoted
            for one in new.comments
            if said.get(one.id) != one.text and (not since or one.created_at >= since)
        ),
    ]
    return "\n\n".join(filter(None, parts))[:_LONGEST]
