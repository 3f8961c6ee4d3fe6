"""The queue, and a run of it, as commands and pages show them."""

from msgspec import Struct

from tasks.models.landing import Queued
from tasks.structs import Listing


class QueueItem(Struct):
    task_id: str
    title: str
    commit: str
    state: Queued
    reason: str = ""
    held_by: list[str] = []  # the names of the checks that hold it
    tasks: list[str] = []  # those that it failed with, conflicts with, or waits for
    files: list[str] = []  # in which it conflicts
    log: str = ""
    warnings: list[str] = []  # of its verdict, such as a dropped test. They hold nothing up.
    outdated: bool = False  # It was left out, and main or the tasks that it ran with have changed.


class Queue(Listing[QueueItem]):
    commit: str = ""  # what has passed, unless that has lapsed
    command: str = ""  # lands it
    main_failure: str = ""

    @property
    def has_untested(self) -> bool:
        return any(item.state == Queued.UNTESTED or item.outdated for item in self.items)


class QueueTest(Struct):
    main: str
    commit: str  # empty if nothing passed
    passed: list[str]
    failed: list[QueueItem]  # those that went back to their holders
    held: list[QueueItem]
    command: str
    runs: int  # how many commits the checks were run on
    main_failure: str  # If main itself fails, nobody is blamed.
