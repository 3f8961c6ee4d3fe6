"""Where the store is, as Django's database settings. Safe to import before Django is set up."""

import re
import sqlite3
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from tasks.core.errors import Refusal, ShellCommand, suggest
from tasks.core.files import locked
from tasks.workspace.current import Workspace, current_workspace, is_postgres

SQLITE = "django.db.backends.sqlite3"
# Long enough to wait out the import of a very large backlog.
LOCK_WAIT_SECONDS = 120
STORE = "state.db"
# A reader that stays can make the log grow. It is cut back to this once it can be reused.
LOG_BYTES = 4 * 1024 * 1024
_HOST = r"(\[[^]]*\]|[^:,]*)(?::(\d*))?"


class FileConnection(sqlite3.Connection):
    """A connection that notices when its file is replaced. SQLite would write on in the old one."""

    def __init__(self, path: Path, *args: Any, **options: Any) -> None:
        self.path = path
        self._opened = self._file()
        super().__init__(*args, **options)

    @property
    def replaced(self) -> bool:
        return self._file() != self._opened

    def _file(self) -> tuple[int, int] | None:
        with suppress(OSError):
            stat = self.path.stat()
            return stat.st_dev, stat.st_ino
        return None


def store_location(workspace: Workspace) -> str:
    """Return the store's PostgreSQL URL, or the path of its SQLite file."""
    if workspace.db.startswith("sqlite:///"):
        return str(_real_store(workspace, Path(workspace.db.removeprefix("sqlite:///")).absolute()))
    if is_postgres(workspace.db):
        return workspace.db
    path = workspace.db or workspace.config.fairway.db_path
    # Messages print a path in full, so a mistyped URL with its password must not pass for one.
    if re.search(r"(?i)://|postgres(?:ql)?[:/]+[^/]*@|postgres(?:ql)?:|password\s*=", path):
        raise Refusal(
            "invalid_database_url",
            "The store must be a path or, in FAIRWAY_DATABASE_URL or --db, a postgresql:// URL.",
        )
    return str(_real_store(workspace, Path(path) if workspace.db else workspace.path(path)))


def _real_store(workspace: Workspace, path: Path) -> Path:
    """Return the store in git's folder for the usual path, unless that path is an older store."""
    safe = workspace.safe_folder / STORE
    if path != workspace.home / STORE or (path.exists() and not safe.exists()):
        return path
    if not path.exists() or path.samefile(safe):
        return safe
    with locked(safe.parent):  # A move holds this while both files exist.
        if path.samefile(safe):
            return safe
    other = path.with_name("other.db")
    raise Refusal(
        "two_stores",
        f"{path} should be a link to the store, {safe}, and is another file. Move it away. If it "
        f"is a backup that you want to go back to, then run: {suggest('db', 'recover', other)}",
        ShellCommand(["mv", "-n", str(path), str(other)]),
    )


def store_file(workspace: Workspace) -> Path | None:
    """Return the store's SQLite file, or None if the store is in PostgreSQL."""
    return None if is_postgres(location := store_location(workspace)) else Path(location)


def shown_location(workspace: Workspace) -> str:
    """Return where the store is, for a message."""
    return printable_location(store_location(workspace))


def printable_location(location: str) -> str:
    """Return the location with no user, password or query, fit to print."""
    if not is_postgres(location):
        return location
    return "postgresql://" + location.partition("://")[2].rpartition("@")[2].partition("?")[0]


def database_settings(location: str, *, read_only: bool = False) -> dict[str, Any]:
    if is_postgres(location):
        return _postgres_settings(location, read_only)
    writing = f"PRAGMA synchronous=FULL; PRAGMA journal_size_limit={LOG_BYTES}"
    # Neither mode creates the file: a mistyped path must not become an empty store.
    return {
        "ENGINE": SQLITE,
        "NAME": f"{Path(location).as_uri()}?mode={'ro' if read_only else 'rw'}",
        "CONN_MAX_AGE": 0,  # so that `release_connection()` closes it
        "OPTIONS": {
            "timeout": LOCK_WAIT_SECONDS,
            "factory": partial(FileConnection, Path(location)),
            "init_command": "PRAGMA query_only=ON" if read_only else writing,
        },
    }


def default_database() -> dict[str, Any]:
    """Return the settings of the workspace's store, for Django's own commands."""
    try:
        return database_settings(store_location(current_workspace()))
    except (Refusal, OSError):
        return {"ENGINE": SQLITE, "NAME": ":memory:"}


def _postgres_settings(url: str, read_only: bool) -> dict[str, Any]:
    try:
        import dj_database_url
        from psycopg import IsolationLevel
    except ImportError:
        raise Refusal(
            "postgres_extra_missing",
            "PostgreSQL needs Fairway's `postgres` extra. Install it from your clone of Fairway.",
            "pipx install --force '.[postgres]'",
        ) from None
    # The parser knows of one host only, so it is given none.
    start, hosts, rest = _split_url(url)
    try:
        settings = dict(
            dj_database_url.parse(start + rest, conn_max_age=None, conn_health_checks=True)
        )
    except ValueError:
        raise _unreadable_url("Percent-encode special characters in its password.") from None
    settings["HOST"] = ",".join(unquote(host.strip("[]")) for host, _port in hosts)
    settings["PORT"] = ",".join(port for _host, port in hosts)
    options: dict[str, Any] = {
        "connect_timeout": 10,
        **({"target_session_attrs": "primary"} if len(hosts) > 1 else {}),
        **settings.get("OPTIONS", {}),  # type: ignore[dict-item]
        # A stricter default would give a writer its snapshot before its turn at the lock.
        "isolation_level": IsolationLevel.READ_COMMITTED,
    }
    # Compiling one of our queries takes PostgreSQL many times as long as running it.
    options["options"] = f"-c jit=off {options.get('options', '')}"
    if read_only:
        options["options"] += " -c default_transaction_read_only=on"
    return settings | {"OPTIONS": options}


def _split_url(url: str) -> tuple[str, list[tuple[str, str]], str]:
    """Return the URL up to its hosts, each host with its port, and the rest."""
    start, hosts, rest = re.findall(r"(?s)(\w+://(?:[^/?#]*@)?)([^/?#]*)(.*)", url)[0]
    # An unencoded `/`, `?` or `#` in a password would pass part of it off as the database.
    if "@" in rest:
        raise _unreadable_url("Percent-encode special characters in its password.")
    found = [re.fullmatch(_HOST, host) for host in hosts.split(",")]
    if not all(found):
        raise _unreadable_url("A port in it is not a number.")
    return start, [(match[1], match[2] or "") for match in found if match], rest


def _unreadable_url(cause: str) -> Refusal:
    return Refusal("invalid_database_url", f"The PostgreSQL URL cannot be read. {cause}")
