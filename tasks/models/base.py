"""What the models of all three apps share."""

from typing import ClassVar

from django.db import models

from tasks.core.names import NAME_LENGTH


# These two are plain classes, because migrations remember those and forget abstract models.
class NeverDeleted:
    """A trigger refuses to delete this model's rows."""


class AppendOnly(NeverDeleted):
    """Triggers refuse to change or delete this model's rows."""


class Entry(AppendOnly, models.Model):
    """An immutable row. Its id is its event's, so ids order entries across all tables."""

    event_kind: ClassVar[str]

    id = models.BigIntegerField(primary_key=True)
    actor = models.CharField(max_length=NAME_LENGTH)
    created_at = models.DateTimeField()

    class Meta:
        abstract = True

    @property
    def event_subject(self) -> str:
        return ""


class Fact(Entry):
    """An entry about a task.

    A kind of fact that `task-detail` has no list for defines `sentence`, which puts it in the
    detail, the timeline and the lane's pack.
    """

    searched: ClassVar[tuple[str, ...]]  # its columns of free text that `search` looks in

    task = models.ForeignKey("tasks.Task", models.PROTECT, related_name="+")

    class Meta:
        abstract = True


def one_of(field: str, choices: type[models.TextChoices]) -> models.CheckConstraint:
    return models.CheckConstraint(
        condition=models.Q(**{f"{field}__in": choices.values}), name=f"%(class)s_{field}_is_known"
    )
