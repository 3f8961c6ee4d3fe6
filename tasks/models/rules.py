"""Changes to the rules."""

from django.db import models

from tasks.models.base import Entry


class Loosening(Entry):
    """A rule became less strict. The actor noticed the change, and need not have made it."""

    event_kind = "rule.loosened"

    text = models.TextField()
    commit = models.TextField(blank=True)  # where main was; empty if the rules were the file's
