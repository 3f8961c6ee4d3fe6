from django.db import migrations, models

from tasks.store.guards import install_guards


class Migration(migrations.Migration):
    dependencies = [("recipes", "0002_triggers")]

    operations = [
        migrations.AlterField(
            model_name="sessionstack",
            name="session",
            field=models.ForeignKey(on_delete=models.PROTECT, related_name="+", to="tasks.session"),
        ),
        migrations.AddField(
            model_name="sessionstack",
            name="brief_of",
            field=models.CharField(default="", max_length=64),
        ),
        migrations.RunPython(install_guards("recipes")),
    ]
