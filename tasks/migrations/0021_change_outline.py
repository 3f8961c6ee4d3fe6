from django.db import migrations, models

from tasks.store.guards import install_guards


class Migration(migrations.Migration):
    dependencies = [
        ("tasks", "0020_context"),
    ]

    operations = [
        migrations.AddField(
            model_name="mergestate",
            name="change",
            field=models.JSONField(null=True),
        ),
        migrations.RunPython(install_guards("tasks")),
    ]
