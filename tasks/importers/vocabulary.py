"""Other tools' words for statuses and priorities, in their `plain` form."""

from tasks.config import BLOCKED, CANCELLED, DONE, IN_PROGRESS, REVIEW, TODO
from tasks.importers.record import plain

_STATUSES = {
    TODO: "todo, open, new, pending, backlog, triage, ready, reopened, not started, unstarted, "
    "planned, draft, selected for development",
    IN_PROGRESS: "in progress, hooked, doing, started, active, wip",
    REVIEW: "review, in review, code review, under review",
    BLOCKED: "blocked, deferred, pinned, on hold, waiting",
    DONE: "done, closed, completed, complete, resolved, fixed, finished",
    CANCELLED: "cancelled, canceled, won't do, won't fix, not planned, duplicate, rejected, "
    "declined",
}
_PRIORITIES = {
    0: "critical, urgent, highest, blocker",
    1: "high, major",
    2: "medium, normal, no priority, none",
    3: "low, minor",
    4: "lowest, trivial, backlog",
}

STATUSES = {plain(word): state for state, words in _STATUSES.items() for word in words.split(",")}
PRIORITIES = {
    plain(word): level for level, words in _PRIORITIES.items() for word in words.split(",")
}
# What trackers write as the resolution of work that has none.
UNRESOLVED = {"", "unresolved", "none", "null", "na", "no", "false", "tbd"}


def state_named(word: str, states: dict[str, str]) -> str:
    """The state that a word means, or nothing. `states` holds them by their `plain` form."""
    return states.get(plain(word)) or states.get(plain(STATUSES.get(plain(word), "")), "")
