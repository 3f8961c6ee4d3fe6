"""The ordered log of everything that changed."""

from django.db import models

from tasks.core.names import NAME_LENGTH
from tasks.models.base import AppendOnly

# The kind of event that says that the session of a task's holder has ended.
LEFT = "task.left"
# And that its holder has been given its brief.
BRIEFED = "task.briefed"
# And that a conversation goes on with a claim that was made outside it.
TAKEN_UP = "task.taken_up"
UNTOUCHED = "untouched"  # the subject of such an event, if no work had been done yet
# And that an attempt to deliver something, or its proof, was recorded.
NOTIFIED = "notification.recorded"


class Event(AppendOnly, models.Model):
    """Holds names and ids only, never free text, so that it can be streamed as it is."""

    kind = models.CharField(max_length=NAME_LENGTH)
    task = models.ForeignKey("tasks.Task", models.PROTECT, null=True, related_name="+")
    subject = models.CharField(max_length=NAME_LENGTH, blank=True)
    actor = models.CharField(max_length=NAME_LENGTH)
    seat = models.TextField(blank=True)
    worktree = models.TextField(blank=True)  # Which linked one. Moving it does not change this.
    conversation = models.CharField(max_length=NAME_LENGTH, blank=True)  # a digest
    created_at = models.DateTimeField()

    class Meta:
        indexes = (models.Index(fields=["created_at"], name="event_time"),)
