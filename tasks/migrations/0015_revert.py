import django.db.models.deletion
from django.db import migrations, models

import tasks.models.base
from tasks.store.guards import install_guards


class Migration(migrations.Migration):
    dependencies = [
        ("tasks", "0014_closure"),
    ]

    operations = [
        migrations.CreateModel(
            name="Revert",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("actor", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("reverted", "Reverted"),
                            ("undone", "Revert undone"),
                            ("accepted", "Revert accepted"),
                            ("reopened", "Reopened after a revert"),
                        ],
                        default="reverted",
                        max_length=16,
                    ),
                ),
                ("commit", models.TextField(blank=True)),
                ("reason", models.TextField(blank=True)),
                ("commits", models.JSONField(default=list)),
                ("is_partial", models.BooleanField(default=False)),
                ("clone", models.CharField(blank=True, max_length=64)),
                (
                    "task",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tasks.task",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            ("state__in", ["reverted", "undone", "accepted", "reopened"])
                        ),
                        name="revert_state_is_known",
                    )
                ],
            },
            bases=(tasks.models.base.AppendOnly, models.Model),
        ),
        migrations.RunPython(install_guards("tasks")),
    ]
