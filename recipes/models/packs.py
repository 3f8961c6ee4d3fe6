"""Stored pack versions, and the stacks that sessions started with."""

from django.db import models
from django.db.models.functions import Lower

from tasks.core.names import NAME_LENGTH
from tasks.models.base import Entry, NeverDeleted, one_of


class PackType(models.TextChoices):
    LANE = "lane"
    FEATURE = "feature"
    PROJECT = "project"
    CONFLICT = "conflict"
    MISSION = "mission"


class Level(models.TextChoices):
    LITE = "lite"
    STANDARD = "standard"
    DEEP = "deep"


class Pack(NeverDeleted, models.Model):
    """A pack's latest version, and what its last refresh saw."""

    type = models.CharField(max_length=16, choices=PackType)
    name = models.CharField(max_length=NAME_LENGTH)
    version = models.IntegerField(default=0)
    intent = models.TextField(blank=True)  # one line, for lists
    generated_at = models.DateTimeField()
    seen_event = models.BigIntegerField(default=0)
    seen_heads = models.JSONField(default=dict)  # the commit of each branch that it read
    topics = models.JSONField(default=list)  # what a fact must be about to make it stale

    class Meta:
        constraints = (
            models.UniqueConstraint("type", Lower("name"), name="pack_once"),
            one_of("type", PackType),
        )


class PackVersion(Entry):
    event_kind = "pack.refreshed"

    pack = models.ForeignKey(Pack, models.PROTECT, related_name="+", db_index=False)
    version = models.IntegerField()
    # By level, each section's text. They are kept apart so that no mask can span two.
    sections = models.JSONField()

    class Meta:
        constraints = (models.UniqueConstraint(fields=["pack", "version"], name="version_once"),)

    @property
    def event_subject(self) -> str:
        return self.pack.name


class SessionStack(Entry):
    """What a session was sent at its start, or again when its conversation was resumed."""

    event_kind = "session.briefed"

    session = models.ForeignKey("tasks.Session", models.PROTECT, related_name="+")
    level = models.CharField(max_length=16, choices=Level)
    packs = models.JSONField()  # the type, id and version of each, in order
    parts = models.JSONField()  # joined, they are the text
    brief_of = models.CharField(max_length=NAME_LENGTH, default="")  # the task, if it has a brief

    class Meta:
        constraints = (one_of("level", Level),)

    @property
    def event_subject(self) -> str:
        return self.session_id
