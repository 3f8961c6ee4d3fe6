"""Why tasks deserve a look, as their recorded verdicts show it."""

from msgspec import convert

from notifications.waits.facts import TaskFacts
from tasks.records.landings import latest_merge_states
from tasks.store.connection import among
from tasks.verdict.outline import ChangeOutline
from tasks.verdict.risks import Judged


def as_judged(tasks: list[TaskFacts]) -> dict[str, Judged]:
    """Return what `risks_of` needs to know of each task, with no question to git."""
    verdicts = latest_merge_states().filter(task__in=among(task.id for task in tasks))
    outlines = dict(verdicts.values_list("task", "change"))
    return {
        task.id: Judged(
            task.verdict.doubts if task.verdict else [],
            convert(outline, ChangeOutline) if (outline := outlines.get(task.id)) else None,
            task.review_domains,
        )
        for task in tasks
    }
