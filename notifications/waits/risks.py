"""Why tasks deserve a look, as their recorded verdicts show it."""

from msgspec import convert

from notifications.waits.facts import TaskFacts
from tasks.records.landings import latest_merge_states
from tasks.store.prepared import prepared
from tasks.verdict.outline import ChangeOutline
from tasks.verdict.risks import Judged

_outlines = prepared(
    lambda ids: latest_merge_states().filter(task__in=ids).values_list("task", "change")
)


def as_judged(tasks: list[TaskFacts]) -> dict[str, Judged]:
    """Return what `risks_of` needs to know of each task, with no question to git."""
    outlines = dict(_outlines(task.id for task in tasks))
    return {
        task.id: Judged(
            task.verdict.doubts if task.verdict else [],
            convert(outline, ChangeOutline) if (outline := outlines.get(task.id)) else None,
            task.review_domains,
        )
        for task in tasks
    }
