"""Reaching whom a wait is on: where a message goes, and what its notifications prove."""

from collections.abc import Iterable
from datetime import datetime

from notifications.waits.actions import Action
from notifications.waits.facts import TaskFacts
from notifications.waits.structs import NotificationRow
from tasks.config import Config, ProviderTarget, TargetType
from tasks.models.deliveries import State
from tasks.models.facts import Purpose
from tasks.sessions.panes import Pane


class Contact:
    """The notifications about one wait, oldest first. A later row never takes proof away."""

    def __init__(self, notifications: Iterable[NotificationRow]) -> None:
        self.proof: NotificationRow | None = None  # the first delivery or acknowledgement
        self.delivery: NotificationRow | None = None  # the first delivery
        self.attempt: NotificationRow | None = None  # the latest attempt
        self.latest: NotificationRow | None = None
        self._recorded: NotificationRow | None = None
        for row in notifications:
            self.latest = row
            if row.state.proves_contact:
                self.proof = self.proof or row
            if row.state.proves_delivery:
                self.delivery = self.delivery or row
            if row.state.is_attempt:
                self.attempt = row
            elif row.state != State.INTENT or not self._recorded:
                self._recorded = row

    @property
    def failed(self) -> bool:
        return self.attempt is not None and self.attempt.state.is_failure

    @property
    def failure(self) -> str:
        """Why the latest attempt failed, if it did."""
        return self.attempt.cause if self.attempt and self.failed else ""

    def standing(self, proof: NotificationRow | None) -> NotificationRow | None:
        """The row that describes the wait, given what counts as proof for it."""
        return proof or self.attempt or self._recorded

    def clock_start(self, requested_at: datetime) -> datetime:
        """Only the first proof restarts the clock, so trying again never makes a wait younger."""
        return self.proof.created_at if self.proof else requested_at

    @property
    def next_action(self) -> Action:
        """What to do next, while there is no proof."""
        if self.failed:
            return Action.REROUTE
        return Action.RECORD_DELIVERY_PROOF if self.attempt else Action.DELIVER_NOTIFICATION


class PaneTarget(ProviderTarget, frozen=True, kw_only=True):
    """The pane of one agent, where the config has only a target for its whole role."""

    pane: Pane


def is_for_holder(config: Config, task: TaskFacts, to: str, purpose: Purpose) -> bool:
    """Whether a message is for the one agent that holds the task. Reviews are for a whole role."""
    about_reviews = purpose in (Purpose.REVIEW_REQUEST, Purpose.REVIEW_COMPLETE)
    return not about_reviews and not task.finished and config.same(task.owner, to)


def target_of(config: Config, task: TaskFacts, to: str, purpose: Purpose) -> ProviderTarget | None:
    if task.pane and task.pane.is_on_this_machine and is_for_holder(config, task, to, purpose):
        return PaneTarget(to, task.pane.id, type=TargetType.TMUX, pane=task.pane)
    return config.target(to)


def address(config: Config, to: str, row: NotificationRow | None = None) -> tuple[str, str]:
    """The provider and target that `row` used, or else those that the config gives `to`."""
    if row and (row.provider or row.target):
        return row.provider, row.target
    target = config.target(to)
    return (target.provider, target.target) if target else ("", "")
