"""Task Master: `.taskmaster/tasks/tasks.json`, with or without tags."""

from collections.abc import Iterator
from typing import Any

from tasks.importers.record import (
    Record,
    as_list,
    by_plain_name,
    entries,
    items_of,
    record_of,
    text_of,
)
from tasks.importers.source import Source

_OWN_KEYS = {"subtasks", "teststrategy", "details"}
_HANDLED = {"subtasks", "parenttaskid", "parentid"}


def recognises(source: Source) -> bool:
    keys = by_plain_name(source.document)
    if not isinstance(keys.get("tasks"), list):
        return bool(_tags(source.document))
    return ".taskmaster" in source.path.absolute().parts or any(
        _OWN_KEYS & by_plain_name(task).keys() for task in keys["tasks"]
    )


def read(source: Source) -> Iterator[Record]:
    if not (tags := _tags(source.document)):
        raise source.unreadable("expected a list named `tasks`, at the top or in each tag")
    for tag, tasks in tags.items():
        for place, task in enumerate(tasks, 1):
            yield from _records(tag, f"{tag}, task {place}", task)


def _tags(document: Any) -> dict[str, list[Any]]:
    if not isinstance(document, dict):
        return {}
    lists = [("master", document), *document.items()]
    return {
        tag: tasks
        for tag, value in lists
        if isinstance(tasks := by_plain_name(value).get("tasks"), list)
    }


def _records(
    tag: str, where: str, task: Any, parent: Record | None = None, above: str = ""
) -> Iterator[Record]:
    """Yield a task and its subtasks. `above` is the number of the parent."""

    def full(number: str) -> str:
        return f"{above}.{number}" if above and "." not in number else number

    record = record_of(where, entries(task), _HANDLED)
    number = record.text("id")
    waits_for = items_of("dependencies", record.fields.get("dependencies"))
    record.fields |= {
        "id": [number and f"{tag}-{full(number)}"],
        "dependencies": [f"{tag}-{full(other)}" for other in waits_for],
        "track": [tag],
    }
    record.nested_in = parent
    if parent and not text_of(record.fields.get("priority")):
        record.fields["priority"] = parent.fields.get("priority", [])
    yield record
    for place, subtask in enumerate(as_list(by_plain_name(task).get("subtasks")), 1):
        yield from _records(tag, f"{where}.{place}", subtask, record, full(number))
