"""Noticing that a review wait went stale, failed or was resolved. None of that is in the log."""

from collections.abc import Iterator
from datetime import datetime

from notifications.waits.facts import RuleContext
from notifications.waits.ledger import load_facts
from notifications.waits.reviews import review_waits
from notifications.waits.structs import ReviewWait, WaitState
from tasks.records.backlog import unfinished
from tasks.workspace.config import Config

ANNOUNCED = (WaitState.STALE, WaitState.NOTIFICATION_FAILED, WaitState.RESOLVED)


class WaitNews:
    """Remembers the waits of open tasks, and reads again only those that can have changed."""

    def __init__(self) -> None:
        self._waits: dict[str, list[ReviewWait]] = {}
        self._config: Config | None = None
        self._next_due: datetime | None = None
        self.since_last(set())

    def since_last(self, changed: set[str]) -> list[tuple[WaitState, ReviewWait]]:
        """`changed` names the tasks that were written to."""
        context = RuleContext.read()
        if context.config != self._config:
            changed = changed | set(unfinished().values_list("id", flat=True))
        elif context.is_past(self._next_due):
            changed = changed | {
                wait.task_id for wait, due in self._deadlines() if due < context.now
            }
        elif not changed:
            return []
        news = []
        for task in load_facts(changed):
            before = self._waits.pop(task.id, [])
            waits = review_waits(task, context)
            known = {(state, wait.id) for wait in before for state in _states(wait)}
            # A finished task is forgotten, so a later write to it must not look like news.
            if before or not task.finished:
                news += [(s, w) for w in waits for s in _states(w) if (s, w.id) not in known]
            if waits and not task.finished:
                self._waits[task.id] = waits
        self._config = context.config
        self._next_due = min((due for _, due in self._deadlines()), default=None)
        return news

    def _deadlines(self) -> Iterator[tuple[ReviewWait, datetime]]:
        for waits in self._waits.values():
            for wait in waits:
                if wait.expected_response_at and not wait.stale:
                    yield wait, wait.expected_response_at


def _states(wait: ReviewWait) -> list[WaitState]:
    """A wait can be stale whatever its state."""
    return [
        state
        for state in ANNOUNCED
        if state == wait.state or (state == WaitState.STALE and wait.stale)
    ]
