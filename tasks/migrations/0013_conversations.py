from django.db import migrations, models

from tasks.store.guards import install_guards


class Migration(migrations.Migration):
    dependencies = [
        ("tasks", "0012_loosening"),
    ]

    operations = [
        migrations.AddField(
            model_name="event",
            name="conversation",
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.RunPython(install_guards("tasks")),
    ]
