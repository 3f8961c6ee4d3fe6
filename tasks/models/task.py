"""Tasks, their links and their history."""

from django.db import models
from django.db.models import F, Q
from django.db.models.functions import Lower

from tasks.core.names import NAME_LENGTH
from tasks.models.base import Fact, NeverDeleted
from tasks.workspace.config import TODO

LOWEST_PRIORITY = 4
IMPORTED = "Imported"  # the reason for a change of status that passed no gate
IMPORTED_AS_BLOCKED = f"{IMPORTED} as blocked"  # The reason goes on to say why.
APPEND_NOTES = "append_notes"  # the field of a change that holds only what was added to the notes
SPLIT_OFF = "split_off"  # the field of a change that names a task which took a part of this one
SPLIT_FROM = "split_from"  # the same, as that task's history has it


class Task(NeverDeleted, models.Model):
    id = models.CharField(primary_key=True, max_length=NAME_LENGTH)
    key = models.BinaryField(unique=True)  # names.sort_key(id)
    title = models.TextField()
    status = models.CharField(max_length=NAME_LENGTH, default=TODO)
    kind = models.CharField(max_length=NAME_LENGTH, default="task")
    priority = models.SmallIntegerField(default=2)
    sequence = models.IntegerField(null=True)
    role = models.CharField(max_length=NAME_LENGTH, blank=True)
    owner = models.CharField(max_length=NAME_LENGTH, blank=True)
    seat = models.TextField(blank=True)  # the owner's session or worktree
    caller = models.TextField(blank=True)  # the seat for which `next` made that worktree
    claimed_at = models.DateTimeField(null=True)
    parent = models.ForeignKey("self", models.PROTECT, null=True, related_name="children")
    risk_level = models.CharField(max_length=NAME_LENGTH, blank=True)
    track = models.CharField(max_length=NAME_LENGTH, blank=True)
    lane = models.CharField(max_length=NAME_LENGTH, blank=True)
    branch = models.TextField(blank=True)
    commit = models.TextField(blank=True)
    fork = models.TextField(blank=True)  # where `commit` left main, when it was sent for review
    no_change = models.BooleanField(default=False)  # It was sent for review as changing nothing.
    closed_commit = models.TextField(blank=True)
    external_ref = models.TextField(blank=True)
    created_at = models.DateTimeField()
    updated_at = models.DateTimeField()
    closed_at = models.DateTimeField(null=True)
    defer_until = models.DateTimeField(null=True)
    due = models.DateTimeField(null=True)
    review_domains = models.JSONField(default=list)
    source_paths = models.JSONField(default=list)
    target_paths = models.JSONField(default=list)
    must_not_touch = models.JSONField(default=list)
    acceptance = models.JSONField(default=list)
    checks = models.JSONField(default=list)
    notes = models.TextField(blank=True)

    class Meta:
        indexes = (
            models.Index(fields=["status", "id"], condition=Q(closed_at=None), name="task_open"),
            models.Index(fields=["commit"], name="task_commit"),
            models.Index(Lower("track"), name="task_track"),
            models.Index(Lower("lane"), name="task_lane"),
            models.Index(
                fields=["closed_at", "status", "id"],
                condition=Q(closed_at__isnull=False),
                name="task_closed",
            ),
        )
        constraints = (
            models.CheckConstraint(
                condition=Q(priority__range=(0, LOWEST_PRIORITY)), name="task_priority_in_range"
            ),
        )


class Dependency(models.Model):
    task = models.ForeignKey(Task, models.PROTECT, related_name="+", db_index=False)
    depends_on = models.ForeignKey(Task, models.PROTECT, related_name="+")

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=["task", "depends_on"], name="dependency_once"),
            models.CheckConstraint(condition=~Q(task=F("depends_on")), name="dependency_on_other"),
        )


class Tag(models.Model):
    task = models.ForeignKey(Task, models.PROTECT, related_name="+", db_index=False)
    name = models.TextField()

    class Meta:
        constraints = (models.UniqueConstraint(fields=["task", "name"], name="tag_once"),)


class StatusChange(Fact):
    event_kind = "task.status_changed"
    searched = ("reason",)

    old = models.CharField(max_length=NAME_LENGTH, blank=True)  # empty when the task was created
    new = models.CharField(max_length=NAME_LENGTH)
    reason = models.TextField(blank=True)

    class Meta:
        indexes = (models.Index(fields=["created_at", "old", "new"], name="status_change_time"),)

    @property
    def event_subject(self) -> str:
        return self.new


class FieldChange(Fact):
    event_kind = "task.updated"
    searched = ()  # The task has the text as it is now.

    field = models.CharField(max_length=NAME_LENGTH)
    old = models.JSONField(null=True)
    new = models.JSONField(null=True)
    hides_commits = models.BooleanField(default=False)  # A holder left some out of the verdict.
    reason = models.TextField(blank=True)

    @property
    def event_subject(self) -> str:
        return self.field
