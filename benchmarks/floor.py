"""The floor: the least that any click and Django command costs."""

import sys

import click
import django
from django.conf import settings
from django.db import connection

is_url, name = sys.argv[1].rpartition(":///")[1:]
engine = "postgresql" if is_url else "sqlite3"
settings.configure(DATABASES={"default": {"ENGINE": f"django.db.backends.{engine}", "NAME": name}})
django.setup()
with connection.cursor() as cursor:
    cursor.execute("SELECT id FROM tasks_task LIMIT 1")
    click.echo(cursor.fetchone())
