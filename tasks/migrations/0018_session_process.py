from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tasks", "0017_stacks"),
    ]

    operations = [
        migrations.AddField(
            model_name="session", name="process", field=models.TextField(blank=True)
        ),
        migrations.AddField(model_name="session", name="error", field=models.TextField(blank=True)),
    ]
