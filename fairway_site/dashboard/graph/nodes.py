"""What a box shows: a task in some state, or a fold that stands for several."""

from collections.abc import Sequence
from typing import NamedTuple

from notifications.reports.progress import Standing
from tasks.models.landing import Queued

State = Standing | Queued

# Each state's shape, so that colour never speaks alone. Those that most deserve a box come first.
# The queue's `passed` is the same word as a plan's.
ICONS: dict[State, str] = {
    Standing.NEEDS_PERSON: "person",
    Queued.FAILED: "bad",
    Queued.CONFLICT: "bad",
    Queued.HELD: "blocked",
    Standing.REVERTED: "bad",
    Standing.UNDER_WAY: "in_progress",
    Standing.IN_REVIEW: "review",
    Standing.BLOCKED: "blocked",
    Queued.UNTESTED: "waiting",
    Standing.READY: "todo",
    Standing.WAITING: "other",
    Standing.PASSED: "queue",
    Standing.DONE: "ok",
    Standing.CANCELLED: "cancelled",
}
ALARMING = (Standing.NEEDS_PERSON, Queued.FAILED, Queued.CONFLICT)


class Node(NamedTuple):
    id: str
    title: str
    state: State | None  # None for a fold
    needs: Sequence[str] = ()
    on_chain: bool = False
    is_aside: bool = False  # It is drawn only because another task waits for it.
    address: str = ""  # where a fold's tasks are listed
    note: str = ""  # on a fold, what is alarming in it
    where: str = ""  # on a fold, its column, for a drawing that has none


class Box(NamedTuple):
    node: Node
    x: str
    y: int


class Arrow(NamedTuple):
    on_chain: bool
    path: str


def icon_of(state: State) -> str:
    return ICONS[state]
