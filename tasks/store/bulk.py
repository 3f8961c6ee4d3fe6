"""Inserting many rows, several times faster than `bulk_create`, which builds SQL for each."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, Self

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import DateTimeField, Field, JSONField, Model

from tasks.store.connection import engine

_BATCH = 5000


class Inserter:
    """Inserts new rows of any models, in any order: foreign keys are checked at the commit.

    It stores values as they are, with no check or masking.
    """

    def __init__(self) -> None:
        self._waiting = defaultdict[type[Model], list[Mapping[str, Any]]](list)

    def add(self, model: type[Model], row: Mapping[str, Any]) -> None:
        """Add a row, given by attribute name (`task_id`). A value left out takes its default."""
        self._waiting[model].append(row)
        if len(self._waiting[model]) == _BATCH:
            _insert(model, self._waiting.pop(model))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: object, _trace: object) -> None:
        for model, rows in () if error else self._waiting.items():
            _insert(model, rows)


def continue_ids(models: Sequence[type[Model]]) -> None:
    """Make new ids follow the highest, after rows were inserted with ids of their own."""
    from django.core.management.color import no_style  # It is slow to load, and seldom needed.

    connection = connections[DEFAULT_DB_ALIAS]
    with connection.cursor() as cursor:
        for sql in connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(sql)


def _insert(model: type[Model], rows: list[Mapping[str, Any]]) -> None:
    numbered = rows[0].get(model._meta.pk.attname) is not None
    fields = [field for field in model._meta.fields if numbered or not field.primary_key]
    quote = connections[DEFAULT_DB_ALIAS].ops.quote_name
    engine().insert_rows(
        quote(model._meta.db_table),
        [quote(str(field.column)) for field in fields],
        zip(*(_column(field, rows) for field in fields), strict=True),
    )


def _column(field: "Field[Any, Any]", rows: list[Mapping[str, Any]]) -> Iterable[Any]:
    name, default = field.attname, field.get_default()
    values = [row.get(name, default) for row in rows]
    prepared: Callable[[Any], Any]
    prepared = partial(field.get_db_prep_save, connection=connections[DEFAULT_DB_ALIAS])
    if isinstance(field, DateTimeField):
        return map(lru_cache(prepared), values)
    if isinstance(field, JSONField):
        empty = prepared([])
        return (empty if value == [] else prepared(value) for value in values)
    return values
