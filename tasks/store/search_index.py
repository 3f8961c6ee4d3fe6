"""Keeping the search index current, at the end of each write."""

import json
from collections import defaultdict

from django.db import connection

from tasks.models import Fact
from tasks.models.event import NOTIFIED
from tasks.search.words import words

# In characters. PostgreSQL refuses a search vector of more than 1 MiB.
TEXT_PER_TASK = 100_000
_BATCH = 500
_JSON_LIST = -1  # the place in the order that marks a list of texts

# Plain SQL, because every write runs it, and building it with the ORM takes longer than that.
# With DISTINCT, SQLite would read every event, by way of the index on its task.
_CHANGED = f"SELECT task_id FROM tasks_event WHERE id > %s AND kind <> '{NOTIFIED}'"


def _text_query(fact: type[Fact]) -> str:
    text = " || ' ' || ".join(fact.searched)
    return (
        f"SELECT task_id, 2, -id, {text} FROM {fact._meta.db_table} WHERE {text} <> '' AND task_id"
    )


_TEXTS = [
    "SELECT id, 0, 0, id || ' ' || title FROM tasks_task WHERE id",
    "SELECT task_id, 0, id, name FROM tasks_tag WHERE task_id",
    f"SELECT id, 1, {_JSON_LIST}, CAST(acceptance AS TEXT) FROM tasks_task WHERE id",
    "SELECT id, 1, 0, notes || ' ' || external_ref FROM tasks_task WHERE id",
    *(_text_query(fact) for fact in Fact.__subclasses__() if fact.searched),
]
_STORE = """
    INSERT INTO tasks_searchtext (task_id, head, body) VALUES {rows}
    ON CONFLICT (task_id) DO UPDATE SET head = excluded.head, body = excluded.body
    WHERE (tasks_searchtext.head, tasks_searchtext.body) <> (excluded.head, excluded.body)"""


def index_changes(*, since: int) -> None:
    """Index each task that has an event after `since`: its own text, then its newest facts."""
    with connection.cursor() as cursor:
        cursor.execute(_CHANGED, [since])
        changed = sorted({task_id for (task_id,) in cursor.fetchall() if task_id})
        for start in range(0, len(changed), _BATCH):
            ids = changed[start : start + _BATCH]
            wanted = f" IN ({', '.join(['%s'] * len(ids))})"
            cursor.execute(" UNION ALL ".join(sql + wanted for sql in _TEXTS), ids * len(_TEXTS))
            texts = defaultdict[tuple[str, bool], list[str]](list)
            for task_id, part, order, text in sorted(cursor.fetchall()):
                is_list = (part, order) == (1, _JSON_LIST)
                texts[task_id, part > 0] += json.loads(text) if is_list else [text]
            values = []
            for task_id in ids:
                values += [task_id, _indexed(texts[task_id, False]), _indexed(texts[task_id, True])]
            cursor.execute(_STORE.format(rows=", ".join(["(%s, %s, %s)"] * len(ids))), values)


def _indexed(texts: list[str]) -> str:
    return " ".join(words(" ".join(texts)[:TEXT_PER_TASK]))[:TEXT_PER_TASK]
