import django.db.models.deletion
from django.db import migrations, models

import tasks.models.base
from tasks.store.guards import install_guards


class Migration(migrations.Migration):
    dependencies = [
        ("tasks", "0004_proof"),
    ]

    operations = [
        migrations.AddField(
            model_name="session",
            name="pane",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="session",
            name="pane_server",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="task",
            name="defer_until",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="task",
            name="due",
            field=models.DateTimeField(null=True),
        ),
        migrations.CreateModel(
            name="Question",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("actor", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField()),
                ("to", models.CharField(max_length=64)),
                ("text", models.TextField()),
                ("options", models.JSONField(default=list)),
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
            name="Answer",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("actor", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField()),
                ("text", models.TextField(blank=True)),
                ("withdrawn", models.BooleanField(default=False)),
                (
                    "task",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tasks.task",
                    ),
                ),
                (
                    "question",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="answer",
                        to="tasks.question",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
            bases=(tasks.models.base.AppendOnly, models.Model),
        ),
        migrations.CreateModel(
            name="MergeState",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("actor", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("clean", "it is not on main, and has no known conflict"),
                            ("conflict", "it conflicts with main"),
                            ("landed", "it is on main, and not closed"),
                            ("unmerged", "it was closed, and is not on main"),
                        ],
                        max_length=16,
                    ),
                ),
                ("commit", models.TextField(blank=True)),
                ("base", models.TextField(blank=True)),
                ("files", models.JSONField(default=list)),
                ("checks", models.JSONField(default=list)),
                ("overridable", models.BooleanField(default=False)),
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
                "indexes": [models.Index(fields=["state"], name="merge_state")],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            ("state__in", ["clean", "conflict", "landed", "unmerged"])
                        ),
                        name="mergestate_state_is_known",
                    )
                ],
            },
            bases=(tasks.models.base.AppendOnly, models.Model),
        ),
        migrations.RunPython(install_guards("tasks")),
    ]
