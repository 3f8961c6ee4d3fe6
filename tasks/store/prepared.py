"""Queries about a set of tasks that are built once, and from then on only run.

Django takes several times as long to build such a query as the store takes to answer it. Only the
ids and `SINCE` may differ between runs, so whatever builds one must read neither the config nor the
time.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import cache
from typing import Any, Protocol, TypeVar

from django.db import DEFAULT_DB_ALIAS, connection
from django.db.models import Model, QuerySet
from django.db.models.expressions import RawSQL
from django.db.models.sql.compiler import SQLCompiler

from tasks.core.structs import Row, columns, structs_of
from tasks.store.connection import engine

Build = Callable[[RawSQL], QuerySet[Any, Any]]
AnyModel = TypeVar("AnyModel", bound=Model)

_IDS, _SINCE = object(), object()
SINCE = RawSQL("%s", [_SINCE])  # In a query, it stands for the time that each run is given.
_compilers: list[Callable[[str], object]] = []


class Prepared(Protocol):
    def __call__(self, ids: Iterable[str], /, since: datetime = ...) -> list[Sequence[Any]]: ...


def prepared(build: Build) -> Prepared:
    """Return a function that runs a query for some tasks' ids.

    `build` is given what to use with `__in`, and returns a `values_list`.
    """

    @cache
    def compiled(each_of: str) -> tuple[SQLCompiler, str, Sequence[Any]]:
        # Each use of `connection` looks up the thread's own, which is slow while compiling.
        compiler = build(RawSQL(each_of, [_IDS])).query.get_compiler(DEFAULT_DB_ALIAS)
        sql, parameters = compiler.as_sql()
        compiler.connection = connection  # Any thread may run it.
        return compiler, sql, parameters

    def run(task_ids: Iterable[str], since: datetime | None = None) -> list[Sequence[Any]]:
        if not (listed := list(task_ids)):
            return []
        compiler, sql, parameters = compiled(engine().EACH_OF)
        ids, time = json.dumps(listed), since and connection.ops.adapt_datetimefield_value(since)
        values = [ids if old is _IDS else time if old is _SINCE else old for old in parameters]
        with connection.cursor() as cursor:
            cursor.execute(sql, values)
            records = cursor.fetchall()
        return list(compiler.results_iter([records])) if records else []

    _compilers.append(compiled)
    return run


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
