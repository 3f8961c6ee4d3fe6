import django.db.models.deletion
from django.db import migrations, models

import tasks.models.base
from tasks.store.guards import install_guards


class Migration(migrations.Migration):
    dependencies = [
        ("tasks", "0018_session_process"),
    ]

    operations = [
        migrations.CreateModel(
            name="CrewRun",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("actor", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField()),
                ("clone", models.TextField()),
                ("process", models.TextField()),
                ("main", models.TextField()),
                ("agents", models.JSONField()),
                ("domains", models.JSONField(null=True)),
                ("budget_usd", models.FloatField()),
                ("max_tokens", models.BigIntegerField()),
                ("until", models.DateTimeField(null=True)),
            ],
            options={
                "abstract": False,
            },
            bases=(tasks.models.base.AppendOnly, models.Model),
        ),
        migrations.CreateModel(
            name="CrewEscalation",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("actor", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField()),
                ("reason", models.TextField()),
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
            name="CrewEnd",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("actor", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField()),
                (
                    "ended",
                    models.CharField(
                        choices=[
                            ("finished", "Finished"),
                            ("needs_person", "Needs Person"),
                            ("budget", "Budget"),
                            ("max_steps", "Max Steps"),
                            ("until", "Until"),
                            ("interrupted", "Interrupted"),
                            ("failed", "Failed"),
                        ],
                        max_length=16,
                    ),
                ),
                ("reason", models.TextField()),
                ("main_moved", models.BooleanField()),
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="end",
                        to="tasks.crewrun",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
            bases=(tasks.models.base.AppendOnly, models.Model),
        ),
        migrations.CreateModel(
            name="ClientPause",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("actor", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField()),
                ("client", models.TextField()),
                ("until", models.DateTimeField(null=True)),
                ("reason", models.TextField()),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tasks.crewrun",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
            bases=(tasks.models.base.AppendOnly, models.Model),
        ),
        migrations.CreateModel(
            name="StepStart",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("actor", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField()),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("message", "answer"),
                            ("review", "review"),
                            ("revise", "revise"),
                            ("continue", "continue"),
                            ("start", "start"),
                        ],
                        max_length=16,
                    ),
                ),
                ("agent", models.TextField()),
                ("client", models.TextField()),
                ("session", models.CharField(max_length=64)),
                ("conversation", models.CharField(max_length=64)),
                ("worktree", models.TextField()),
                ("log", models.TextField()),
                ("head", models.TextField(blank=True)),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tasks.crewrun",
                    ),
                ),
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
            name="Step",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("actor", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField()),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("submitted", "Submitted"),
                            ("reviewed", "Reviewed"),
                            ("asked", "Asked"),
                            ("answered", "Answered"),
                            ("blocked", "Blocked"),
                            ("nothing", "Nothing"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "ending",
                    models.CharField(
                        choices=[
                            ("exited", "ended"),
                            ("crashed", "crashed"),
                            ("timed_out", "ran out of time"),
                            ("silent", "went silent"),
                            ("capped", "reached its cap"),
                            ("not_started", "could not be started"),
                            ("limited", "met a usage limit"),
                            ("unusable", "could not work"),
                            ("interrupted", "was interrupted"),
                        ],
                        max_length=16,
                    ),
                ),
                ("detail", models.TextField(blank=True)),
                ("saved", models.TextField(blank=True)),
                ("model", models.TextField(blank=True)),
                ("input_tokens", models.BigIntegerField(null=True)),
                ("cached_tokens", models.BigIntegerField(null=True)),
                ("output_tokens", models.BigIntegerField(null=True)),
                ("cost_usd", models.FloatField(null=True)),
                ("refused", models.JSONField(default=list)),
                ("resets_at", models.DateTimeField(null=True)),
                (
                    "task",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tasks.task",
                    ),
                ),
                (
                    "start",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="end",
                        to="tasks.stepstart",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
            bases=(tasks.models.base.AppendOnly, models.Model),
        ),
        migrations.RunPython(install_guards("tasks")),
    ]
