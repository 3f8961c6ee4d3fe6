from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from tasks.search.words import words


def index_acceptance(apps: Apps, _editor: BaseDatabaseSchemaEditor) -> None:
    texts = apps.get_model("tasks", "SearchText").objects
    for id_, body, acceptance in list(texts.values_list("id", "body", "task__acceptance")):
        if acceptance:
            indexed = " ".join([*words(" ".join(acceptance)), body])
            texts.filter(id=id_).update(body=indexed.strip()[:100_000])


class Migration(migrations.Migration):
    dependencies = [("tasks", "0006_loop")]

    operations = [migrations.RunPython(index_acceptance)]
