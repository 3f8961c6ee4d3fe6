import django.db.models.deletion
from django.db import migrations, models

import tasks.models.base
from tasks.store.guards import install_guards


class Migration(migrations.Migration):
    dependencies = [
        ("tasks", "0009_queue"),
    ]

    operations = [
        migrations.CreateModel(
            name="IssueVersion",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("actor", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField()),
                ("identifier", models.CharField(db_index=True, max_length=64)),
                ("linear_id", models.TextField()),
                ("content", models.JSONField()),
            ],
            options={
                "abstract": False,
            },
            bases=(tasks.models.base.AppendOnly, models.Model),
        ),
        migrations.AddField(
            model_name="evidence",
            name="source",
            field=models.CharField(blank=True, max_length=16),
        ),
        migrations.AddField(
            model_name="lane",
            name="issue",
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AlterField(
            model_name="finding",
            name="review",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="tasks.review",
            ),
        ),
        migrations.CreateModel(
            name="Dismissal",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("actor", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField()),
                (
                    "review",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="dismissal",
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
            name="IssueLink",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("actor", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField()),
                ("state", models.TextField()),
                ("is_cancelled", models.BooleanField()),
                ("is_imported", models.BooleanField()),
                ("given", models.JSONField()),
                (
                    "task",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tasks.task",
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tasks.issueversion",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
            bases=(tasks.models.base.AppendOnly, models.Model),
        ),
        migrations.CreateModel(
            name="TrackerState",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("actor", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField()),
                (
                    "service",
                    models.CharField(
                        choices=[("linear", "Linear"), ("github", "GitHub")], max_length=16
                    ),
                ),
                ("failure", models.TextField(blank=True)),
            ],
            options={
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("service__in", ["linear", "github"])),
                        name="trackerstate_service_is_known",
                    )
                ],
            },
            bases=(tasks.models.base.AppendOnly, models.Model),
        ),
        migrations.CreateModel(
            name="PullRequest",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("actor", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField()),
                ("number", models.PositiveIntegerField()),
                ("url", models.TextField()),
                (
                    "state",
                    models.CharField(
                        choices=[("open", "Open"), ("closed", "Closed"), ("merged", "Merged")],
                        max_length=16,
                    ),
                ),
                ("head", models.TextField()),
                ("base", models.TextField()),
                ("merge_commit", models.TextField(blank=True)),
                ("running", models.JSONField(default=list)),
                ("recorded", models.JSONField(default=dict)),
                ("unresolved", models.JSONField(default=list)),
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
                        condition=models.Q(("state__in", ["open", "closed", "merged"])),
                        name="pullrequest_state_is_known",
                    )
                ],
            },
            bases=(tasks.models.base.AppendOnly, models.Model),
        ),
        migrations.RunPython(install_guards("tasks")),
    ]
