from django.db import migrations, models

from tasks.store.guards import install_guards


class Migration(migrations.Migration):
    dependencies = [
        ("tasks", "0015_revert"),
    ]

    operations = [
        migrations.AddField(
            model_name="evidence",
            name="ran_on",
            field=models.CharField(blank=True, max_length=16),
        ),
        migrations.AddField(
            model_name="issuelink",
            name="is_held_back",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="pullrequest",
            name="unreported",
            field=models.JSONField(default=list),
        ),
        migrations.RunPython(install_guards("tasks")),
    ]
