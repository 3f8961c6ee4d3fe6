"""Doing beforehand all that a command would otherwise do for the first time."""

import io
import os
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from importlib import import_module

from django.db import connections

from cli.main import all_commands, run
from tasks import workspace
from tasks.store.scratch import scratch_folder

_LOADED_LATE = ["cli.hooks.answers", "tasks.findings.following", "difflib", "rich.table"]
_FOR_POSTGRES = ["dj_database_url", "django.db.backends.postgresql.base", "tasks.store.postgres"]
# Running them fills the caches of Django's fields and lookups, of templates and of patterns.
_REHEARSAL = [
    "init",
    "add --title One --must-not-touch db/",
    "add --title Two --dependencies T-1",
    "ready",
    "claim T-1 --as builder",
    "record evidence T-1 --command-text true --result pass",
    "ask T-1 Why --as builder",
    "route review T-1",
    "task-detail T-1",
    "task-detail T-1 --json",
    "coordinator plan",
    "audit notifications",
    "inbox --as reviewer",
    "catch-up",
    "record review T-1 --reviewer reviewer --verdict approve",
    "set-status T-1 done",
]


def load_everything() -> None:
    """Afterwards it holds no store, config or workspace."""
    list(all_commands())
    for module in _LOADED_LATE:
        import_module(module)
    with suppress(ImportError):
        for module in _FOR_POSTGRES:
            import_module(module)
    # The rehearsal must not find a real store.
    for name in [name for name in os.environ if name.startswith(("FAIRWAY_", "GIT_"))]:
        del os.environ[name]
    with (
        scratch_folder() as folder,
        chdir(folder),
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()),
    ):
        for line in _REHEARSAL:
            run(["--config", str(folder / workspace.HOME / workspace.CONFIG), *line.split()])
    connections.close_all()
    workspace.deactivate()
