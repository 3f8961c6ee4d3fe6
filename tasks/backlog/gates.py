"""The gate on unfinished children, and the sum of the gates before a merge."""

from collections.abc import Iterator

from tasks.backlog.selectors import get_task, unfinished
from tasks.backlog.structs import MergeReadiness
from tasks.errors import suggest
from tasks.gates import Check
from tasks.models import Task
from tasks.text import a_few
from tasks.verdict.selectors import verdict
from tasks.verdict.sight import look


def children(task: Task) -> Iterator[Check]:
    if ids := list(unfinished().filter(parent=task).order_by("key").values_list("id", flat=True)):
        detail = f"it has unfinished children: {a_few(ids)}"
        yield Check("children", False, detail, suggest("tree", task.id), looks=True)


def merge_ready(task_id: str) -> MergeReadiness:
    task = get_task(task_id)
    return verdict(task, look(task))
