from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tasks", "0007_search_acceptance"),
    ]

    operations = [
        migrations.AddField(
            model_name="session",
            name="activity",
            field=models.CharField(
                blank=True,
                choices=[
                    ("working", "Working"),
                    ("waiting", "Waiting for a person"),
                    ("idle", "Idle"),
                ],
                max_length=16,
            ),
        ),
        migrations.AddField(
            model_name="session",
            name="activity_since",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="session",
            name="seen_event",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="session",
            name="sent_back_for",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(model_name="session", name="asker", field=models.TextField(blank=True)),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["created_at"], name="event_time"),
        ),
    ]
