"""What is particular to PostgreSQL: its write lock, triggers and change signal."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from django.db import connection, transaction

from tasks.store.location import LOCK_WAIT_SECONDS

BYTE_ORDER = "C"
# The planner knows the length of a series. It takes `json_array_elements` for 100 rows, and would
# then read a whole table to find the facts of one task.
EACH_OF = """
    SELECT strings ->> place
    FROM (SELECT %s::jsonb AS strings) given,
        generate_series(0, jsonb_array_length(strings) - 1) place
"""
ACTIVE_TRIGGERS = """
    SELECT tgname FROM pg_trigger WHERE tgenabled IN ('O', 'A') AND pg_table_is_visible(tgrelid)"""
# The server checks its own pages. This finds what it was told not to enforce.
DAMAGE = """
    SELECT indexrelid::regclass || ' is an invalid index' FROM pg_index
    WHERE NOT indisvalid AND pg_table_is_visible(indrelid)
    UNION ALL
    SELECT conname || ' is not validated' FROM pg_constraint
    WHERE NOT convalidated AND pg_table_is_visible(conrelid)"""
CHANNEL = "fairway"
LOCK_KEY = int.from_bytes(b"fairway")
RECONNECT_SECONDS = 0.25


def create(location: str) -> None:
    """Do nothing: whoever runs the server creates the database."""


@contextmanager
def write_lock() -> Iterator[None]:
    connection.close_if_unusable_or_obsolete()  # so that one that the server has ended is replaced
    with transaction.atomic(durable=True):
        with connection.cursor() as cursor:
            # The notification goes out on commit, and not at all on a rollback.
            cursor.execute(
                "SELECT set_config('lock_timeout', %s, true), pg_advisory_xact_lock(%s), "
                "pg_notify(%s, '')",
                [f"{LOCK_WAIT_SECONDS}s", LOCK_KEY, CHANNEL],
            )
        yield


def pin_snapshot() -> None:
    with connection.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")


def insert_rows(table: str, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with (
        connection.cursor() as cursor,
        connection.wrap_database_errors,
        cursor.copy(f"COPY {table} ({', '.join(columns)}) FROM STDIN") as copy,
    ):
        for row in rows:
            copy.write_row(row)


def guards(table: str, *, updates: bool) -> dict[str, str]:
    events = "UPDATE OR DELETE OR TRUNCATE" if updates else "DELETE OR TRUNCATE"
    return {
        f"{table}_guard": f"""
            CREATE OR REPLACE FUNCTION fairway_append_only() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN
                RAISE integrity_constraint_violation
                    USING MESSAGE = TG_TABLE_NAME || ' is append-only';
            END $$;
            CREATE OR REPLACE TRIGGER {table}_guard BEFORE {events} ON {table}
                FOR EACH STATEMENT EXECUTE FUNCTION fairway_append_only()"""
    }


def search_schema() -> list[str]:
    return [
        """ALTER TABLE tasks_searchtext ADD vector tsvector GENERATED ALWAYS AS (
            setweight(to_tsvector('simple', head), 'A') || to_tsvector('simple', body)) STORED""",
        "CREATE INDEX tasks_search ON tasks_searchtext USING gin (vector)",
    ]


def search_query(phrases: list[list[str]]) -> tuple[str, str]:
    sql = """
        SELECT task_id, ts_rank(vector, query) AS score
        FROM tasks_searchtext, to_tsquery('simple', %s) query WHERE vector @@ query"""
    return sql, " & ".join(" <-> ".join(words) + ":*" for words in phrases)


class Listener:
    """LISTENs for commits. A new connection counts as a change, as it may have missed some."""

    def __init__(self) -> None:
        self._parameters = connection.get_connection_params()
        self._listening: psycopg.Connection | None = None

    def wait(self, timeout: float) -> bool:
        with suppress(psycopg.OperationalError):
            if self._listening is None:
                self._listening = psycopg.connect(**self._parameters, autocommit=True)
                self._listening.execute(f"LISTEN {CHANNEL}")
                return True
            return bool(list(self._listening.notifies(timeout=timeout, stop_after=1)))
        self.close()
        time.sleep(min(timeout, RECONNECT_SECONDS))
        return False

    def close(self) -> None:
        if self._listening is not None:
            self._listening.close()
            self._listening = None


watcher = Listener
