"""`[queue] auto_test`: running `queue test` in a process of its own, whenever the queue changes."""

from cli.up.supervisor import python_running
from tasks import git
from tasks.child import STDERR, Tethered
from tasks.lanes.branches import main_branch
from tasks.models.landing import Queued
from tasks.queue.lineup import approved_tasks
from tasks.queue.selectors import queue
from tasks.store.connection import last_event_id
from tasks.workspace import current_config


class QueueTester:
    def __init__(self) -> None:
        self._process: Tethered | None = None
        self._looked_at: object = None
        self._tested: object = None

    def start_if_due(self) -> None:
        if self._process and self._process.has_ended():
            self._process.stop()
            self._process = None
        if self._process or not current_config().queue.auto_test or not approved_tasks():
            return
        # Asking git about each task is slow, so that waits until something has moved.
        main = main_branch().commit
        if (now := (main, git.branch_heads(), last_event_id())) == self._looked_at:
            return
        self._looked_at, found = now, queue()
        lineup = (
            main,
            [(one.task_id, one.commit) for one in found.items if one.state != Queued.HELD],
        )
        if lineup != self._tested and found.has_untested:
            self._tested = lineup  # If main itself fails, they all stay untested.
            command = python_running("cli.up.parts", "queue test", "{}")
            self._process = Tethered(command, stdout=STDERR)
