from django.db import migrations, models

from tasks.store.guards import install_guards


class Migration(migrations.Migration):
    dependencies = [
        ("tasks", "0010_trackers"),
    ]

    operations = [
        migrations.AddField(
            model_name="evidence",
            name="retried_tests",
            field=models.TextField(blank=True),
        ),
        migrations.RunPython(install_guards("tasks")),
    ]
