"""Queries about a set of tasks that are built once, and from then on only run.

Django takes several times as long to build such a query as the store takes to answer it. Only the
ids and `SINCE` may differ between runs, so whatever builds one must read neither the config nor the
time.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any, Protocol, TypeVar

from django.db import DEFAULT_DB_ALIAS, connection
from django.db.models import DateTimeField, Model, QuerySet
from django.db.models.expressions import RawSQL
from django.db.models.sql.compiler import SQLCompiler

from tasks.core.structs import Row, columns, structs_of
from tasks.store.connection import engine

Build = Callable[[RawSQL], QuerySet[Any, Any]]
_Converter = Callable[[Any], Any]
AnyModel = TypeVar("AnyModel", bound=Model)

_IDS, _SINCE = object(), object()
SINCE = RawSQL("%s", [_SINCE])  # In a query, it stands for the time that each run is given.
_compilers: list[Callable[[str], object]] = []


class Prepared(Protocol):
    def __call__(self, ids: Iterable[str], /, since: datetime = ...) -> list[list[Any]]: ...


def prepared(build: Build) -> Prepared:
    """Return a function that runs a query for some tasks' ids.

    `build` is given what to use with `__in`, and returns a `values_list`.
    """

    @cache
    def compiled(each_of: str) -> tuple[str, Sequence[Any], list[tuple[int, _Converter]]]:
        compiler = build(RawSQL(each_of, [_IDS])).query.get_compiler(DEFAULT_DB_ALIAS)
        sql, parameters = compiler.as_sql()
        return sql, parameters, [*_converters(compiler)]

    def run(task_ids: Iterable[str], since: datetime | None = None) -> list[list[Any]]:
        if not (listed := list(task_ids)):
            return []
        sql, parameters, converters = compiled(engine().EACH_OF)
        ids, time = json.dumps(listed), since and connection.ops.adapt_datetimefield_value(since)
        values = [ids if old is _IDS else time if old is _SINCE else old for old in parameters]
        with connection.cursor() as cursor:
            cursor.execute(sql, values)
            records = [*map(list, cursor.fetchall())]
        for column, convert in converters:
            for record in records:
                if (value := record[column]) is not None:
                    record[column] = convert(value)
        return records

    _compilers.append(compiled)
    return run


def _converters(compiler: SQLCompiler) -> Iterator[tuple[int, _Converter]]:
    """Yield each column whose values Django would convert, with a function that does the same."""
    selected = [expression for expression, _sql, _alias in compiler.select]
    for column, (functions, expression) in compiler.get_converters(selected).items():
        if isinstance(expression.output_field, DateTimeField):
            yield column, _in_utc  # Django's takes a tenth of the whole plan's time.
        else:
            for function in functions:
                yield column, partial(function, expression=expression, connection=connection)


def _in_utc(stored: str | datetime) -> datetime:
    """Return a time from SQLite, which has no zones."""
    moment = datetime.fromisoformat(stored) if isinstance(stored, str) else stored
    return datetime.combine(moment, moment.time(), UTC)


def prepare_all() -> None:
    """Build every query now, so that no fork of this process has to."""
    for compiled in _compilers:
        compiled(engine().EACH_OF)


def prepared_rows(
    struct: type[Row], build: Build, **lookups: str
) -> Callable[[Iterable[str]], list[Row]]:
    """Return a function like `prepared`'s, whose rows are structs."""
    records = prepared(lambda ids: columns(struct, build(ids), **lookups))
    return lambda task_ids: structs_of(struct, records(task_ids))


def prepared_whole(build: Callable[[], QuerySet[Any, Any]]) -> Callable[[], list[Any]]:
    """Return a function like `prepared`'s, for a query that takes no ids."""
    records = prepared(lambda _ids: build())
    return lambda: records(["unused"])


def prepared_facts(model: type[AnyModel], *conditions: Any) -> Callable[[Model], list[AnyModel]]:
    """Return a function that lists a task's facts of one kind that meet the conditions, by age."""
    facts = model._default_manager
    records = prepared(
        lambda ids: facts.filter(*conditions, task__in=ids).order_by("id").values_list()
    )
    return lambda task: instances(model, records([task.pk]))


def instances(model: type[AnyModel], records: Iterable[Sequence[Any]]) -> list[AnyModel]:
    """Return a model instance for each record of a `values_list()` that names no field."""
    names = [field.attname for field in model._meta.concrete_fields]
    return [model.from_db(DEFAULT_DB_ALIAS, names, record) for record in records]
