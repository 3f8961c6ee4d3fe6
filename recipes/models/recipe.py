"""The recipe library."""

from django.db import models
from django.db.models.functions import Lower

from tasks.core.names import NAME_LENGTH


class Recipe(models.Model):
    name = models.CharField(primary_key=True, max_length=NAME_LENGTH)
    title = models.TextField(blank=True)
    # No foreign key: a shared recipe may come from a task of another workspace.
    source_task_id = models.CharField(max_length=NAME_LENGTH)
    objective = models.TextField(blank=True)
    scope = models.JSONField(default=list)
    inputs = models.JSONField(default=list)
    forbidden_actions = models.JSONField(default=list)
    validation_gates = models.JSONField(default=list)
    expected_evidence = models.JSONField(default=list)
    closeout_rules = models.JSONField(default=list)
    source_facts = models.JSONField(default=list)
    privacy = models.JSONField(default=dict)
    updated_at = models.DateTimeField()

    class Meta:
        constraints = (models.UniqueConstraint(Lower("name"), name="recipe_name_in_any_case"),)
