"""The ordered log of everything that changed."""

from django.db import models

from tasks.core.names import NAME_LENGTH
from tasks.models.base import AppendOnly

# Kinds of event.
LEFT = "task.left"  # The session of the task's holder has ended.
WORKTREE_LOST = "task.worktree_lost"  # The worktree of the task's holder was found to be gone.
RETURNED = "task.returned"  # A holder that counted as gone has come back.
TAKEN_OVER = "task.taken_over"  # The task has passed from one holder straight to another.
TOLD_OF_MOVE = "task.told_of_move"  # An earlier holder has been told of that.
BRIEFED = "task.briefed"  # The holder has been given the task's brief.
TAKEN_UP = "task.taken_up"  # A conversation goes on with a claim that was made outside it.
UNTOUCHED = "untouched"  # the subject of such an event, if no work had been done yet
NOTIFIED = "notification.recorded"  # An attempt to deliver something, or its proof, was recorded.


class Event(AppendOnly, models.Model):
    """A change. It holds names and ids, never free text, so that it can be streamed as it is."""

    kind = models.CharField(max_length=NAME_LENGTH)
    task = models.ForeignKey("tasks.Task", models.PROTECT, null=True, related_name="+")
    subject = models.CharField(max_length=NAME_LENGTH, blank=True)
    actor = models.CharField(max_length=NAME_LENGTH)
    seat = models.TextField(blank=True)
    worktree = models.TextField(blank=True)  # git's name for it, which a move does not change
    conversation = models.CharField(max_length=NAME_LENGTH, blank=True)  # a digest
    created_at = models.DateTimeField()

    class Meta:
        indexes = (models.Index(fields=["created_at"], name="event_time"),)
