"""Each test gets a real workspace and store of its own, on the engine that `--engine` names."""

import gc
import itertools
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, chdir, suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest
import time_machine
from django.db import connection, connections
from django.db.backends.signals import connection_created
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis

from tasks.store.connection import connect
from tasks.store.upgrade import upgrade
from tasks.workspace.current import find_workspace
from tests.support.cli import Cli, finish, spawn
from tests.support.git import Repo, has_reftable
from tests.support.memory import quick_folder
from tests.support.postgres import Cluster
from tests.support.templates import templated
from tests.support.up import running

pytest.register_assert_rewrite("tests.support.agreement")

hypothesis.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=500 if os.environ.get("STRESS") else 25,
    suppress_health_check=list(HealthCheck),
)
hypothesis.load_profile("seeded")

# A background job ignores Ctrl-C, and `nohup` a hang-up. The processes that tests end would too.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", quick_folder())
# Without these, each worker compiles every test anew, and scans all that it has imported so far.
sys.dont_write_bytecode = False
gc.set_threshold(100_000)

_numbers = itertools.count()


def pytest_addoption(parser):
    parser.addoption("--engine", choices=["sqlite", "postgres"], default="sqlite")
    parser.addoption("--ref-format", choices=["files", "reftable"], help="For new repositories.")
    parser.addoption("--warm", action="store_true", help="Give real processes a warm server.")
    parser.addoption("--no-skips", action="store_true", help="Count a skipped test as failed.")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if hasattr(item.function, "hypothesis"):
            item.add_marker(pytest.mark.trial)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    # Nothing can install Linear's schema, and the oldest git that is allowed has no reftable.
    # Only root can act as a second user.
    is_mendable = report.skipped and not re.search(
        "LINEAR_SCHEMA|reftable|second user", str(report.longrepr[2])
    )
    if is_mendable and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"Skipped: {report.longrepr}"
    return report


def _nothing_slow_inside_a_write(event, _args):
    if event in ("subprocess.Popen", "socket.connect"):
        assert not any(block.durable for block in connection.atomic_blocks), f"{event} in a write"


sys.addaudithook(_nothing_slow_inside_a_write)


@pytest.fixture(scope="session", autouse=True)
def _isolated(pytestconfig, django_db_blocker):
    """No setting of the developer's reaches a test. Stores are real, so nothing is blocked."""
    with pytest.MonkeyPatch.context() as patch, django_db_blocker.unblock():
        theirs = ("FAIRWAY_", "GIT_", "TMUX", "CLAUDE", "CODEX_")
        for name in [name for name in os.environ if name.startswith(theirs)]:
            patch.delenv(name)
        if ref_format := pytestconfig.getoption("--ref-format"):
            if ref_format == "reftable" and not has_reftable():
                pytest.exit("--ref-format reftable needs git 2.45 or later.", returncode=4)
            patch.setenv("GIT_DEFAULT_REF_FORMAT", ref_format)
        # Real processes must start quickly, and flush their output by themselves.
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        patch.delenv("PYTHONUNBUFFERED", raising=False)
        patch.setenv("FAIRWAY_WARM", "0")
        # Checks run `python3`, and a version manager's shim for it can be ten times as slow.
        patch.setenv("PATH", str(Path(sys.executable).resolve().parent), prepend=os.pathsep)
        for who in ("AUTHOR", "COMMITTER"):
            patch.setenv(f"GIT_{who}_NAME", "builder")
            patch.setenv(f"GIT_{who}_EMAIL", "builder@example.com")
        yield


@pytest.fixture(scope="session", autouse=True)
def _no_needless_work(tmp_path_factory, _isolated):
    """No test cuts the power, so this process and git need not wait for the disk."""

    def without_waiting(connection, **_signal):
        if connection.vendor == "sqlite":
            with suppress(sqlite3.Error):  # A damaged store is for the code under test to report.
                connection.connection.execute("PRAGMA synchronous=OFF")

    settings = tmp_path_factory.mktemp("git") / "config"
    settings.write_text("[core]\nfsync = none\n[maintenance]\nauto = false\n")
    template = tmp_path_factory.mktemp("git-template")  # Git's own, without its sample hooks.
    (template / "hooks").mkdir()
    (template / "info").mkdir()
    (template / "info" / "exclude").write_text("# Patterns to ignore\n")
    connection_created.connect(without_waiting)
    gc.freeze()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda _descriptor: None)
        patch.setenv("GIT_CONFIG_GLOBAL", str(settings))
        patch.setenv("GIT_TEMPLATE_DIR", str(template))
        yield


@pytest.fixture(scope="session", autouse=True)
def _warm_server(pytestconfig, tmp_path_factory, _no_needless_work):
    """It serves every workspace, so `up` can run in one that no test uses."""
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        if pytestconfig.getoption("--warm"):
            with chdir(tmp_path_factory.mktemp("warm")):
                finish(spawn("init"))
                stack.enter_context(running(patch))
        yield


@pytest.fixture(scope="session")
def engine(pytestconfig):
    return pytestconfig.getoption("--engine")


@pytest.fixture(scope="session")
def cluster():
    """A PostgreSQL server that tests share. One that stops a server makes its own `Cluster`."""
    cluster = Cluster()
    yield cluster
    connections.close_all()
    cluster.remove()


@pytest.fixture(scope="session")
def new_store(request, tmp_path_factory, _isolated):
    """Makes an empty, migrated store on an engine, by copying one. Returns its path or URL."""
    template = tmp_path_factory.mktemp("template") / "state.db"
    ready = set()

    def create(engine, folder):
        cluster = request.getfixturevalue("cluster") if engine == "postgres" else None
        if engine not in ready:
            if cluster:
                cluster.execute("CREATE DATABASE migrated")
            location = cluster.url("migrated") if cluster else str(template)
            connect(find_workspace(db=location))
            upgrade()
            connections.close_all()
            ready.add(engine)
        if not cluster:
            return str(shutil.copy(template, folder))
        name = f"store{next(_numbers)}"
        cluster.execute(f"CREATE DATABASE {name} TEMPLATE migrated")
        return cluster.url(name)

    return create


@pytest.fixture
def tmp_path(request, tmp_path_factory):
    """Removed at once unless the test fails. Unlike pytest's own, its name is never used again."""
    # The names are equally long, so that a template can swap one for another in any file.
    folder = tmp_path_factory.mktemp(f"test{next(_numbers):05}", numbered=False)
    failures = request.session.testsfailed
    yield folder
    if request.session.testsfailed == failures:
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def workspace(request, tmp_path, monkeypatch, engine, new_store):
    """A workspace with the default config and no git. It is the current folder and store."""
    home = tmp_path / "shop" / ".fairway"
    home.mkdir(parents=True)
    (home / "config.toml").write_text("")
    (home / ".gitignore").write_text("*.db\n*.db-*\n")
    monkeypatch.chdir(home.parent)
    location = new_store(engine, home)
    if engine == "postgres":
        cluster = request.getfixturevalue("cluster")
        monkeypatch.setenv("FAIRWAY_DATABASE_URL", location)
    workspace = find_workspace()
    connect(workspace)
    yield workspace
    connections.close_all()
    if engine == "postgres":
        database = location.rpartition("/")[2]
        cluster.execute(f"DROP DATABASE {database} WITH (FORCE)")


@pytest.fixture
def configure(workspace):
    """Adds TOML to the config, and commits that if it changes the rules of the main branch."""

    def add(toml):
        workspace.config_path.write_text(f"{workspace.config_path.read_text()}\n{toml}\n")
        with chdir(workspace.root):
            now = find_workspace()
        if now.config_place.committed() and now.uncommitted_rules:
            Repo(workspace.root).git("commit", "-m", "Rules", "--", workspace.config_path)

    return add


@pytest.fixture
def fairway(workspace):
    return Cli()


@pytest.fixture
def repo(workspace):
    """The workspace as a git repository, with one commit on `main`."""
    return _first_commit(None, workspace.root)


@templated
def _first_commit(_cli, folder):
    repo = Repo.create(folder)
    repo.commit({"README.md": "# Shop\n"}, "Start")
    return repo


@pytest.fixture
def clock():
    """Time stands still at 09:00 UTC on 2 March 2026, until `clock.shift(timedelta(…))`."""
    with time_machine.travel(datetime(2026, 3, 2, 9, tzinfo=UTC).timestamp(), tick=False) as clock:
        yield clock


@pytest.fixture
def processes(monkeypatch):
    """The command line of each process that is started from here on."""
    started, start = [], subprocess.Popen.__init__

    def noting(self, words, **options):
        started.append(words)
        start(self, words, **options)

    monkeypatch.setattr(subprocess.Popen, "__init__", noting)
    return started
