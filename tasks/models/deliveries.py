"""Deliveries and completion handbacks.

Their tables and migrations belong to the app `notifications`. The classes are here, because the
gate `handbacks` reads them.
"""

from django.db import models

from tasks.core.names import NAME_LENGTH
from tasks.models.base import AppendOnly, Fact, one_of
from tasks.models.event import NOTIFIED
from tasks.models.facts import Evidence, Handoff, Purpose


class State(models.TextChoices):
    """The states of a notification, and what each one proves."""

    INTENT = "intent", "Planned, not attempted"
    HANDOFF_RECORDED = "handoff_recorded", "Recorded, nobody told"
    SENT = "sent", "Sent, no proof of delivery"
    NOTIFICATION_DELIVERED = "notification_delivered", "Delivered"
    THREAD_STEERED = "thread_steered", "Delivered to the thread"
    ACKNOWLEDGED = "acknowledged", "Acknowledged"
    REVIEW_ACKNOWLEDGED = "review_acknowledged", "Acknowledged by the reviewer"
    REVIEW_RECORDED = "review_recorded", "Review recorded"
    FAILED = "failed", "Failed"
    NOTIFICATION_FAILED = "notification_failed", "Delivery failed"

    @property
    def proves_delivery(self) -> bool:
        """Return whether this state settles a handback as delivered."""
        return self in (State.NOTIFICATION_DELIVERED, State.THREAD_STEERED)

    @property
    def proves_contact(self) -> bool:
        """Return whether this state unblocks a required review, and restarts a wait once."""
        acknowledgements = (State.ACKNOWLEDGED, State.REVIEW_ACKNOWLEDGED, State.REVIEW_RECORDED)
        return self.proves_delivery or self in acknowledgements

    @property
    def is_failure(self) -> bool:
        return self in (State.FAILED, State.NOTIFICATION_FAILED)

    @property
    def is_attempt(self) -> bool:
        """Return whether anyone tried. A row that is no attempt never replaces an attempt."""
        return self not in (State.INTENT, State.HANDOFF_RECORDED)


DELIVERED = [state for state in State if state.proves_delivery]
FAILURES = [state for state in State if state.is_failure]


class Notification(Fact):
    event_kind = NOTIFIED
    searched = ()

    domain = models.CharField(max_length=NAME_LENGTH)
    state = models.CharField(max_length=32, choices=State)
    purpose = models.CharField(max_length=16, choices=Purpose)
    handoff = models.ForeignKey(Handoff, models.PROTECT, null=True, related_name="notifications")
    signature = models.CharField(max_length=NAME_LENGTH, blank=True)
    notifier = models.CharField(max_length=NAME_LENGTH, blank=True)
    provider = models.TextField(blank=True)
    target = models.TextField(blank=True)
    reason = models.TextField(blank=True)
    retry_at = models.DateTimeField(null=True)  # when the receiver said to try again

    class Meta:
        app_label = "notifications"
        indexes = (
            models.Index(fields=["notifier", "created_at"], name="notification_rate"),
            models.Index(fields=["state", "created_at"], name="notification_state_time"),
        )
        constraints = (one_of("state", State), one_of("purpose", Purpose))

    @property
    def event_subject(self) -> str:
        return self.state


class CompletionState(models.TextChoices):
    DONE = "done"
    REVIEWED = "reviewed"
    MERGE_READY = "merge-ready"
    BLOCKED_WITH_FOLLOW_UP = "blocked-with-follow-up"
    MONITOR_COMPLETED = "monitor-completed"
    LIVE_WINDOW_CLOSEOUT = "live-window-closeout"
    LIVE_WINDOW_NEXT_DECISION = "live-window-next-decision"


class Handback(AppendOnly, models.Model):
    """What a completion handback adds to its handoff, whose id it shares."""

    handoff = models.OneToOneField(
        Handoff, models.PROTECT, primary_key=True, db_column="id", related_name="handback"
    )
    completion_state = models.CharField(max_length=32, choices=CompletionState)
    cross_role = models.BooleanField()  # as it was then: the task's owner may change later
    evidence = models.JSONField(default=list)
    approval_boundary = models.TextField(blank=True)

    class Meta:
        app_label = "notifications"
        constraints = (one_of("completion_state", CompletionState),)


class Supersession(AppendOnly, models.Model):
    """Which handback a supersede marker retires. It shares the marker's id."""

    marker = models.OneToOneField(
        Evidence, models.PROTECT, primary_key=True, db_column="id", related_name="+"
    )
    handback = models.OneToOneField(Handback, models.PROTECT, related_name="supersession")
    replacement = models.ForeignKey(Handback, models.PROTECT, null=True, related_name="+")

    class Meta:
        app_label = "notifications"
