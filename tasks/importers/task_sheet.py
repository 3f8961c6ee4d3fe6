"""Tasks as CSV that a spreadsheet opens safely, and that imports again as the same tasks."""

from collections.abc import Iterable

from msgspec import json

from tasks.core.spreadsheet import to_csv
from tasks.importers.record import split_list
from tasks.records.backlog import TaskRow

_FIRST = (
    "id",
    "title",
    "status",
    "kind",
    "priority",
    "role",
    "owner",
    "parent",
    "dependencies",
    "tags",
)
COLUMNS = [
    *_FIRST,
    *(name for name in TaskRow.__struct_fields__ if name not in (*_FIRST, "seat", "checks")),
]


def task_csv(tasks: Iterable[TaskRow]) -> str:
    return to_csv(
        COLUMNS, ([_cell(name, getattr(task, name)) for name in COLUMNS] for task in tasks)
    )


def _cell(field: str, value: object) -> object:
    """Return the value, or JSON for a list that would not survive being read a line at a time."""
    if value and isinstance(value, list) and split_list(field, "\n".join(value)) != value:
        return json.encode(value).decode()
    return value
