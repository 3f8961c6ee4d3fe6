from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("notifications", "0002_triggers"),
    ]

    operations = [
        migrations.AddField(
            model_name="notification",
            name="retry_at",
            field=models.DateTimeField(null=True),
        ),
    ]
