import django.db.models.deletion
from django.db import migrations, models

import tasks.models.base
from tasks.store.guards import install_guards


class Migration(migrations.Migration):
    dependencies = [
        ("tasks", "0003_search"),
    ]

    operations = [
        migrations.AddField(
            model_name="event",
            name="worktree",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="evidence",
            name="check_name",
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AddField(
            model_name="evidence",
            name="elsewhere",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="evidence",
            name="tree",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="fieldchange",
            name="hides_commits",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="task",
            name="checks",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="task",
            name="fork",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="task",
            name="no_change",
            field=models.BooleanField(default=False),
        ),
        migrations.CreateModel(
            name="Carry",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("actor", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField()),
                ("commit", models.TextField()),
                (
                    "review",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tasks.review",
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
            name="Holding",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("actor", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField()),
                ("owner", models.CharField(max_length=64)),
                ("branch", models.TextField(blank=True)),
                ("commit", models.TextField(blank=True)),
                ("clone", models.CharField(blank=True, max_length=64)),
                ("worktree", models.TextField(blank=True)),
                (
                    "clears",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tasks.holding",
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
            name="Override",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("actor", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField()),
                ("reason", models.TextField()),
                ("checks", models.JSONField(default=list)),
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
            name="Landing",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("actor", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField()),
                ("commit", models.TextField()),
                (
                    "how",
                    models.CharField(
                        choices=[
                            ("merge", "a merge"),
                            ("fast-forward", "a fast-forward"),
                            ("rebase", "a rebase"),
                            ("squash", "a squash"),
                            ("direct", "being committed there"),
                            ("reported", "somebody's word"),
                        ],
                        max_length=16,
                    ),
                ),
                ("head", models.TextField(blank=True)),
                ("tree", models.TextField(blank=True)),
                ("base", models.TextField(blank=True)),
                ("files", models.JSONField(default=list)),
                ("submodules", models.JSONField(default=list)),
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
                            (
                                "how__in",
                                ["merge", "fast-forward", "rebase", "squash", "direct", "reported"],
                            )
                        ),
                        name="landing_how_is_known",
                    )
                ],
            },
            bases=(tasks.models.base.AppendOnly, models.Model),
        ),
        migrations.RunPython(install_guards("tasks")),
    ]
