"""Track memory, and its history."""

from django.db import models
from django.db.models.functions import Lower

from tasks.core.names import NAME_LENGTH
from tasks.models.base import Entry, NeverDeleted, one_of


class MemoryState(models.TextChoices):
    ACTIVE = "active"
    PROMOTE = "promote"
    ARCHIVED = "archived"
    SUPERSEDED = "superseded"


class MemoryAction(models.TextChoices):
    UPDATE = "update"
    APPEND = "append"
    DISPOSITION = "disposition"


class Memory(NeverDeleted, models.Model):
    id = models.CharField(primary_key=True, max_length=NAME_LENGTH)  # the track
    state = models.CharField(max_length=16, choices=MemoryState, default=MemoryState.ACTIVE)
    owner = models.CharField(max_length=NAME_LENGTH)
    review_by = models.DateTimeField()
    revision_id = models.BigIntegerField()  # the latest, so a fact with a higher id is newer
    created_at = models.DateTimeField()
    updated_at = models.DateTimeField()
    superseded_by = models.CharField(max_length=NAME_LENGTH, blank=True)
    promotion_target = models.TextField(blank=True)
    canonical_commit = models.TextField(blank=True)
    title = models.TextField(blank=True)
    purpose = models.TextField(blank=True)
    current_objective = models.TextField(blank=True)
    active_scope = models.TextField(blank=True)
    decisions = models.JSONField(default=list)
    blockers = models.JSONField(default=list)
    open_questions = models.JSONField(default=list)
    next_actions = models.JSONField(default=list)
    source_checkpoint_ids = models.JSONField(default=list)
    source_evidence_ids = models.JSONField(default=list)
    source_review_ids = models.JSONField(default=list)

    class Meta:
        constraints = (
            models.UniqueConstraint(Lower("id"), name="memory_id_in_any_case"),
            one_of("state", MemoryState),
        )

    @property
    def track(self) -> str:
        return self.id

    @property
    def promotion_complete(self) -> bool:
        return bool(self.canonical_commit)


class MemoryRevision(Entry):
    event_kind = "memory.revised"

    memory = models.ForeignKey(Memory, models.PROTECT, related_name="+")
    action = models.CharField(max_length=16, choices=MemoryAction)
    reason = models.TextField(blank=True)
    changes = models.JSONField()  # by field, the new value; for an append, only what was added

    class Meta:
        constraints = (one_of("action", MemoryAction),)

    @property
    def event_subject(self) -> str:
        return self.memory_id
