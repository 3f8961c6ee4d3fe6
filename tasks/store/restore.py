"""Loading an export into an empty store."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
from django.core.exceptions import ValidationError
from django.db import DataError, IntegrityError, connection
from django.db.models import Model

from tasks.core.errors import Refusal, suggest
from tasks.core.files import scratch_folder
from tasks.core.text import MIB, check_values, one_line, too_large
from tasks.models import Task
from tasks.store.bulk import Inserter, continue_ids
from tasks.store.connection import connect, engine
from tasks.store.export import EXPORT_SCHEMA, End, Header, Row, Transfer, export, exported_models
from tasks.store.location import shown_location, store_file
from tasks.store.sqlite import create_store_file
from tasks.store.transaction import write
from tasks.store.upgrade import migrate_to, upgrade
from tasks.store.version import Migration, known_migrations
from tasks.workspace.actors import Actor
from tasks.workspace.current import current_workspace

ROW_LIMIT = 128 * MIB


class _Reader:
    def __init__(self, file: BinaryIO, path: Path) -> None:
        self.path = path
        self.line = 1
        self.count = 0
        self._file = file
        try:
            header = msgspec.json.decode(file.readline(MIB).decode("utf-8-sig"), type=Header)
        except (ValueError, RecursionError):
            raise Refusal(
                "invalid_export",
                f"{path} was not written by `db export`. A backlog is read by `import`, and a "
                "copy from `db backup` is a store as it stands.",
            ) from None
        self.migrations: set[Migration] = set(header.migrations)
        if header.schema != EXPORT_SCHEMA or self.migrations - known_migrations():
            message = f"{path} was written by a newer Fairway. Upgrade Fairway to restore it."
            raise Refusal("newer_export", message)

    def rows(self) -> Iterator[Row]:
        end = None
        while line := self._file.readline(ROW_LIMIT + 1):
            self.line += 1
            if len(line) > ROW_LIMIT:
                raise too_large(f"{self.path}, line {self.line},", ROW_LIMIT)
            if not line.strip():
                continue
            if end:
                raise self.damaged("there is more after its last line")
            try:
                entry = msgspec.json.decode(
                    check_values(line.decode(), f"{self.path}, line {self.line},")
                )
                if isinstance(entry, dict) and "table" in entry:
                    self.count += 1
                    yield msgspec.convert(entry, Row)
                else:
                    end = msgspec.convert(entry, End)
            except (ValueError, RecursionError) as error:
                raise self.damaged(f"it is truncated or damaged ({error})") from None
        if not end:
            raise self.damaged("it is truncated, as its last line does not count the rows")
        if end.rows != self.count:
            raise self.damaged(f"it should have {end.rows} rows, and has {self.count}")

    def damaged(self, cause: str) -> Refusal:
        return Refusal("invalid_export", f"{self.path}, line {self.line}: {cause}.")


def restore(path: Path) -> Transfer:
    """Load the export, all or nothing. A store that is not there yet is created."""
    with path.open("rb") as file, scratch_folder() as folder:
        reader = _Reader(file, path)
        if reader.migrations == known_migrations():
            return _restore(reader)
        with _upgraded(reader, folder).open("rb") as upgraded:
            return _restore(_Reader(upgraded, path))


def _restore(reader: _Reader) -> Transfer:
    workspace = current_workspace()
    if workspace.db and (file := store_file(workspace)):  # It is no more open than the export.
        create_store_file(file, [reader.path, *workspace.folders])
    upgrade()
    models = exported_models(reader.migrations)
    with write(Actor()):
        if any(model._default_manager.exists() for model in models.values()):
            raise Refusal(
                "store_not_empty",
                f"The store at {shown_location(workspace)} is not empty. Restore into a new one.",
                suggest("db", "restore", reader.path, db="restored.db"),
            )
        _load(reader, models)
        return Transfer(str(reader.path), reader.count, Task.objects.count())


def _upgraded(reader: _Reader, folder: Path) -> Path:
    """Convert an older release's export by way of a scratch store, and return the new file."""
    workspace = current_workspace()
    connect(replace(workspace, db=str(folder / "older.db")))
    try:
        migrate_to(reader.migrations)
        with engine().write_lock():
            _load(reader, exported_models(reader.migrations))
        migrate_to(known_migrations())
        return Path(export(folder / "upgraded.jsonl").path)
    finally:
        connect(workspace)


def _load(reader: _Reader, models: dict[str, type[Model]]) -> None:
    parsers = {
        label: {field.attname: field.to_python for field in model._meta.fields}
        for label, model in models.items()
    }
    try:
        with Inserter() as inserter:
            for row in reader.rows():
                if row.table not in models:
                    raise reader.damaged(f"there is no table {row.table!r}")
                inserter.add(models[row.table], _values(reader, row, parsers[row.table]))
        connection.check_constraints()
    except (IntegrityError, DataError, OverflowError) as error:
        cause = one_line(str(error)).rstrip(".")
        raise Refusal("invalid_export", f"{reader.path} is damaged: {cause}.") from None
    continue_ids(list(models.values()))


def _values(
    reader: _Reader, row: Row, parsers: Mapping[str, Callable[[Any], Any]]
) -> dict[str, Any]:
    if mismatched := row.row.keys() ^ parsers.keys():
        raise reader.damaged(f"the column {min(mismatched)!r} is missing or not known")
    try:
        return {name: parse(row.row[name]) for name, parse in parsers.items()}
    except (ValidationError, ValueError, TypeError):
        raise reader.damaged("a value does not fit its column") from None
