"""Delivery facts and completion handbacks. Waits are computed from them, and never stored."""

from django.db import models

from notifications.states import State
from tasks.models import Evidence, Fact, Handoff
from tasks.models.base import AppendOnly, one_of
from tasks.models.event import NOTIFIED
from tasks.models.facts import Purpose
from tasks.names import NAME_LENGTH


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
        constraints = (one_of("completion_state", CompletionState),)


class Supersession(AppendOnly, models.Model):
    """Which handback a supersede marker retires. It shares the marker's id."""

    marker = models.OneToOneField(
        Evidence, models.PROTECT, primary_key=True, db_column="id", related_name="+"
    )
    handback = models.OneToOneField(Handback, models.PROTECT, related_name="supersession")
    replacement = models.ForeignKey(Handback, models.PROTECT, null=True, related_name="+")
