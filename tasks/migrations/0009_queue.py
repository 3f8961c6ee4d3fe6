import django.db.models.deletion
from django.db import migrations, models

import tasks.models.base
from tasks.store.guards import install_guards


class Migration(migrations.Migration):
    dependencies = [
        ("tasks", "0008_activity"),
    ]

    operations = [
        migrations.CreateModel(
            name="QueueRun",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("actor", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField()),
                ("main", models.TextField()),
                ("commit", models.TextField(blank=True)),
                ("main_failure", models.TextField(blank=True)),
            ],
            options={
                "abstract": False,
            },
            bases=(tasks.models.base.AppendOnly, models.Model),
        ),
        migrations.CreateModel(
            name="Comparison",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("actor", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField()),
                ("check_name", models.TextField()),
                ("command_text", models.TextField()),
                ("tree", models.TextField()),
                ("base", models.TextField()),
                ("findings", models.JSONField()),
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
                "abstract": False,
            },
            bases=(tasks.models.base.AppendOnly, models.Model),
        ),
        migrations.CreateModel(
            name="QueueResult",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("actor", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("untested", "Not tested"),
                            ("passed", "Passed"),
                            ("failed", "Failed"),
                            ("conflict", "Conflict"),
                            ("held", "Held"),
                        ],
                        max_length=16,
                    ),
                ),
                ("commit", models.TextField()),
                ("tested", models.TextField(blank=True)),
                ("others", models.JSONField(default=dict)),
                ("commands", models.JSONField(default=list)),
                ("reason", models.TextField(blank=True)),
                ("files", models.JSONField(default=list)),
                ("log", models.TextField(blank=True)),
                (
                    "task",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tasks.task",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tasks.queuerun",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            ("state__in", ["untested", "passed", "failed", "conflict", "held"])
                        ),
                        name="queueresult_state_is_known",
                    )
                ],
            },
            bases=(tasks.models.base.AppendOnly, models.Model),
        ),
        migrations.RunPython(install_guards("tasks")),
    ]
