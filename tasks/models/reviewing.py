"""What a builder hands in, and what a reviewer finds in it."""

from django.db import models

from tasks.models.base import Fact
from tasks.models.facts import Review


class Submission(Fact):
    event_kind = "task.submitted"
    searched = ("summary",)

    commit = models.TextField(blank=True)
    summary = models.TextField(blank=True)

    @property
    def sentence(self) -> str:
        return f"submitted {self.commit[:12] or 'it'}" + (
            f": {self.summary}" if self.summary else ""
        )


class Finding(Fact):
    """A reviewer's comment on one line of a commit."""

    event_kind = "finding.recorded"
    searched = ("text",)

    # Null for a comment from GitHub, whose actor is its domain. It is open until it is resolved.
    review = models.ForeignKey(Review, models.PROTECT, null=True, related_name="+")
    commit = models.TextField()
    path = models.TextField()
    line = models.PositiveIntegerField()
    text = models.TextField()

    @property
    def sentence(self) -> str:
        return f"commented on {self.path}:{self.line}: {self.text}"
