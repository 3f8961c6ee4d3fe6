"""Where agents work: their sessions and lanes."""

from django.db import models
from django.db.models import Q
from django.db.models.functions import Lower

from tasks.core.names import NAME_LENGTH


class Activity(models.TextChoices):
    """What an agent was last seen doing, by its client's hooks."""

    WORKING = "working", "Working"
    WAITING = "waiting", "Waiting for a person"
    IDLE = "idle", "Idle"


class Session(models.Model):
    id = models.CharField(primary_key=True, max_length=NAME_LENGTH)
    role = models.CharField(max_length=NAME_LENGTH)
    lane = models.CharField(max_length=NAME_LENGTH, blank=True)
    provider = models.TextField(blank=True)
    task = models.ForeignKey("tasks.Task", models.PROTECT, null=True, related_name="+")
    seat = models.TextField(blank=True)  # the worktree that it last reported from
    pane = models.TextField(blank=True)  # the tmux pane that it was started in
    pane_server = models.TextField(blank=True)  # which tmux server has that pane
    started_at = models.DateTimeField()
    last_seen_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)
    process = models.TextField(blank=True)  # its client's, as `process_name` gives it
    # The rest is empty for an agent with no hooks.
    activity = models.CharField(max_length=16, choices=Activity, blank=True)
    activity_since = models.DateTimeField(null=True)
    asker = models.TextField(blank=True)  # the subagent that is waiting, if it is one
    seen_event = models.BigIntegerField(default=0)  # the last one at its latest heartbeat
    sent_back_for = models.TextField(blank=True)  # the work that it last stopped with
    error = models.TextField(blank=True)  # its client's code for what ended its last turn

    class Meta:
        indexes = (models.Index(fields=["seat"], condition=Q(ended_at=None), name="session_open"),)


class Lane(models.Model):
    id = models.CharField(primary_key=True, max_length=NAME_LENGTH)
    branch = models.TextField(blank=True)
    base = models.TextField(blank=True)  # empty for the main branch
    intent = models.TextField(blank=True)
    issue = models.CharField(max_length=NAME_LENGTH, blank=True)  # in Linear, such as ENG-123
    feature = models.ForeignKey("tasks.Task", models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField()
    updated_at = models.DateTimeField()

    class Meta:
        constraints = (models.UniqueConstraint(Lower("id"), name="lane_id_in_any_case"),)
