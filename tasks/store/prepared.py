"""Queries about a set of tasks that are built once, and from then on only run.

Django takes several times as long to build such a query as the store takes to answer it. Only the
ids may differ between runs, so whatever builds one must read neither the config nor the time.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

from django.db import connection
from django.db.models import QuerySet
from django.db.models.expressions import RawSQL
from django.db.models.sql.compiler import SQLCompiler

from tasks.store.connection import engine
from tasks.structs import Row, columns, structs_of

Build = Callable[[RawSQL], QuerySet[Any, Any]]

_IDS = object()


def prepared(build: Build) -> Callable[[Iterable[str]], list[Sequence[Any]]]:
    """`build` is given what to use with `__in`, and returns a `values_list`."""

    @cache
    def compiled(each_of: str) -> tuple[SQLCompiler, str, Sequence[Any]]:
        compiler = build(RawSQL(each_of, [_IDS])).query.get_compiler(connection=connection)
        return compiler, *compiler.as_sql()

    def run(task_ids: Iterable[str]) -> list[Sequence[Any]]:
        if not (listed := list(task_ids)):
            return []
        compiler, sql, parameters = compiled(engine().EACH_OF)
        ids = json.dumps(listed)
        with connection.cursor() as cursor:
            cursor.execute(sql, [ids if one is _IDS else one for one in parameters])
            return list(compiler.results_iter([cursor.fetchall()]))

    return run


def prepared_rows(
    struct: type[Row], build: Build, **lookups: str
) -> Callable[[Iterable[str]], list[Row]]:
    """The same for `rows`."""
    records = prepared(lambda ids: columns(struct, build(ids), **lookups))
    return lambda task_ids: structs_of(struct, records(task_ids))
