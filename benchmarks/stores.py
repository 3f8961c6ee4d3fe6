"""The stores of a run on PostgreSQL, on the server that libpq's variables name."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from unittest.mock import patch
from uuid import uuid4

from benchmarks.harness import ROOT, STORE, fairway, run


@contextmanager
def new_database() -> Iterator[None]:
    """Commands use it until it is dropped."""
    run(ROOT, "createdb", "--encoding", "UTF8", name := f"fairway_bench_{uuid4().hex}")
    try:
        with patch.dict(os.environ, {STORE: f"postgresql:///{name}"}):
            yield
    finally:
        run(ROOT, "dropdb", "--force", name)


def new_store() -> AbstractContextManager[None]:
    """Give a new project its own database on PostgreSQL. On SQLite it has its own file anyway."""
    return new_database() if STORE in os.environ else nullcontext()


@contextmanager
def moved_to_postgres(project: Path) -> Iterator[None]:
    fairway(project, "db", "export", export := project.parent / "export.jsonl")
    with new_database():
        fairway(project, "db", "restore", export)
        run(ROOT, "vacuumdb", "--analyze", os.environ[STORE])  # as the server soon would itself
        yield
