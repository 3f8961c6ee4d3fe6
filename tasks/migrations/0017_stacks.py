import django.db.models.deletion
from django.db import migrations, models

import tasks.models.base
from tasks.store.guards import install_guards


class Migration(migrations.Migration):
    dependencies = [
        ("tasks", "0016_tracker_readings"),
    ]

    operations = [
        migrations.CreateModel(
            name="StackBase",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("actor", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField()),
                ("commit", models.TextField()),
                ("tasks", models.JSONField(default=list)),
            ],
            bases=(tasks.models.base.AppendOnly, models.Model),
        ),
        migrations.AddField(
            model_name="mergestate",
            name="builds_on",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="mergestate",
            name="passed",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="queueresult",
            name="base",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="queueresult",
            name="culprits",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="queuerun",
            name="flaky",
            field=models.JSONField(default=list),
        ),
        migrations.AddIndex(
            model_name="mergestate",
            index=models.Index(
                condition=models.Q(("passed", True)), fields=["task"], name="merge_passed"
            ),
        ),
        migrations.AddIndex(
            model_name="queueresult",
            index=models.Index(fields=["commit"], name="queue_result_commit"),
        ),
        migrations.AddField(
            model_name="stackbase",
            name="task",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to="tasks.task"
            ),
        ),
        migrations.AddIndex(
            model_name="stackbase",
            index=models.Index(fields=["commit"], name="stack_base_commit"),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(fields=["commit"], name="task_commit"),
        ),
        migrations.RunPython(install_guards("tasks")),
    ]
