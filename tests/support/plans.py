"""How the store would answer the queries that some work makes."""

from django.db import connection
from django.db.backends.utils import CursorWrapper


def planned(monkeypatch, work):
    """Does the work, and gives each step of the plan of each `SELECT`."""
    steps, execute = [], CursorWrapper.execute

    def explained(cursor, sql, parameters=None):
        if sql.startswith("SELECT"):
            execute(cursor, f"{connection.ops.explain_query_prefix()} {sql}", parameters)
            steps.extend(step for *_, step in cursor.fetchall())
        return execute(cursor, sql, parameters)

    with monkeypatch.context() as patch:
        patch.setattr(CursorWrapper, "execute", explained)
        work()
    return steps
