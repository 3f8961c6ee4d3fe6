import django.db.models.deletion
from django.db import migrations, models

import tasks.models.base
from tasks.store.guards import install_guards


class Migration(migrations.Migration):
    dependencies = [
        ("tasks", "0005_attention"),
    ]

    operations = [
        migrations.AddField(
            model_name="task",
            name="caller",
            field=models.TextField(blank=True),
        ),
        migrations.CreateModel(
            name="Finding",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("actor", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField()),
                ("commit", models.TextField()),
                ("path", models.TextField()),
                ("line", models.PositiveIntegerField()),
                ("text", models.TextField()),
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
            name="Submission",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("actor", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField()),
                ("commit", models.TextField(blank=True)),
                ("summary", models.TextField(blank=True)),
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
        migrations.RunPython(install_guards("tasks")),
    ]
