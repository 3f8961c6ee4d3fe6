"""Doing beforehand all that a command would otherwise do for the first time."""

import io
import os
from collections.abc import Iterator
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from importlib import import_module
from pathlib import Path

import click
from django.db import connections

from cli.main import fairway, run
from cli.warm.commands import WARM
from tasks import workspace
from tasks.store.scratch import scratch_folder

_LOADED_LATE = ["cli.hooks.answers", "tasks.findings.following", "difflib", "pathspec", "re2"]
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


@contextmanager
def everything_loaded(*, for_postgres: bool) -> Iterator[Path]:
    """Yields a scratch workspace, for `rehearse`."""
    for name in WARM:
        fairway.get_command(click.Context(fairway), name)
    for module in [*_LOADED_LATE, *(_FOR_POSTGRES if for_postgres else ())]:
        import_module(module)
    # A rehearsal must not find a real store.
    for name in [name for name in os.environ if name.startswith(("FAIRWAY_", "GIT_"))]:
        del os.environ[name]
    with scratch_folder() as stage:
        for line in _REHEARSAL:
            rehearse(stage, line)
        yield stage


def rehearse(stage: Path, line: str) -> None:
    """Afterwards the process holds no store, config or workspace."""
    with chdir(stage), redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        run(["--config", str(stage / workspace.HOME / workspace.CONFIG), *line.split()])
    connections.close_all()
    workspace.deactivate()
