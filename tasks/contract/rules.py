"""Whether a new value asks less of a task than the old one did."""

from collections.abc import Sequence

from tasks.config import Config
from tasks.errors import Refusal
from tasks.patterns import fixed_start, from_the_root, matching, takes_out

TERMS = (
    "title",
    "notes",
    "acceptance",
    "target_paths",
    "must_not_touch",
    "review_domains",
    "checks",
)
# These say which commits are judged, so changing one can hide some. Only git can tell if it does.
POINTERS = ("branch", "commit", "lane", "base")


def loosens(config: Config, field: str, old: Sequence[str], new: Sequence[str]) -> bool:
    """Return whether the new value of one of the TERMS may ask less than the old one."""
    match field:
        case "title":
            return old != new
        case "notes":
            return not only_appends(str(old), str(new))
        case "must_not_touch":
            return not _covers(new, old)
        case "target_paths":  # A task with none may change anything.
            return bool(old) and not (new and _covers(old, new))
        case "review_domains":
            return not {*map(config.canonical, old)} <= {*map(config.canonical, new)}
    return not {*old} <= {*new}


def only_appends(old: str, new: str) -> bool:
    """Return whether the new text has the old one's lines, unchanged, at its start."""
    kept = [line.rstrip() for line in old.rstrip().splitlines()]
    return [line.rstrip() for line in new.splitlines()[: len(kept)]] == kept


def _covers(wide: Sequence[str], narrow: Sequence[str]) -> bool:
    """Whether `wide` is sure to match every path that `narrow` does."""
    if not any(map(takes_out, [*wide, *narrow])):
        return all(entry in wide or _is_within(entry, wide) for entry in narrow)
    # With exceptions, order matters. So one list must be the other with more at its end.
    shared = min(len(wide), len(narrow))
    return (
        list(wide[:shared]) == list(narrow[:shared])
        and not any(map(takes_out, wide[shared:]))
        and all(map(takes_out, narrow[shared:]))
    )


def _is_within(entry: str, wide: Sequence[str]) -> bool:
    fixed = fixed_start(entry)
    if fixed and fixed == from_the_root(entry) and not fixed.endswith("/"):
        probes = [fixed]
    else:  # Files that nothing names, in the folder that the entry starts with and below it.
        folder = fixed[: fixed.rfind("/") + 1]
        probes = [f"{folder}\x01", f"{folder}\x01/\x01"]
    try:
        return matching(wide, probes) == probes
    except Refusal:  # Prose, and no pattern.
        return False
