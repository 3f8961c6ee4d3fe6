"""The whole store as JSON Lines: a header, a line for each row, and a line that counts them."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from django.db.models import CharField, F, Model, TextField
from django.db.models.functions import Collate
from msgspec import Struct, json

from tasks.core.files import replacing
from tasks.core.modes import PRIVATE
from tasks.store.connection import engine, snapshot
from tasks.store.destinations import destination, refuse_unrelated, starts_like
from tasks.store.version import Migration, applied_migrations, models_at

EXPORT_SCHEMA = "fairway.export.v1"
# Built again from the other tables, in a form that differs between the engines.
_DERIVED = {"tasks.searchtext"}


class Header(Struct):
    schema: str
    migrations: list[Migration]  # what the tables looked like


class Row(Struct):
    table: str
    row: dict[str, Any]


class End(Struct):
    rows: int


class Transfer(Struct):
    path: str
    rows: int
    tasks: int


def exported_models(migrations: Iterable[Migration]) -> dict[str, type[Model]]:
    return {label: model for label, model in models_at(migrations).items() if label not in _DERIVED}


@snapshot()
def export(path: Path, *, force: bool = False) -> Transfer:
    """Write the store to `path`. The same rows give the same bytes on any engine, at any time."""
    target = destination(path)
    if not force:
        refuse_unrelated(path, "export", partial(starts_like, rb'{"schema":"fairway\.export\.'))
    migrations = sorted(applied_migrations())
    # Sorted, because PostgreSQL does not keep the order of a JSON object's keys.
    encode = json.Encoder(order="deterministic").encode
    counts = {}
    with replacing(target, PRIVATE) as draft, draft.open("wb") as file:
        file.write(encode(Header(EXPORT_SCHEMA, migrations)) + b"\n")
        for label, model in exported_models(migrations).items():
            counts[label] = 0
            for row in _sorted_rows(model):
                file.write(encode(Row(label, row)) + b"\n")
                counts[label] += 1
        file.write(encode(End(sum(counts.values()))) + b"\n")
    return Transfer(str(path), sum(counts.values()), counts["tasks.task"])


def _sorted_rows(model: type[Model]) -> Iterator[dict[str, Any]]:
    key = model._meta.pk
    is_text = isinstance(getattr(key, "target_field", key), CharField | TextField)
    order = Collate("pk", engine().BYTE_ORDER) if is_text else F("pk")
    return model._default_manager.order_by(order).values().iterator()
