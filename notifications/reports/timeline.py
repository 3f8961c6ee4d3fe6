"""Every fact of one task in one order."""

from collections.abc import Sequence
from typing import NamedTuple

from notifications.waits.detail import TaskDetail
from tasks.core.structs import FactRow
from tasks.models import RecordedPacket, Retraction
from tasks.records.facts import RetractionRow
from tasks.records.questions import QuestionRow
from tasks.store.prepared import prepared_rows


class PacketFact(FactRow):
    owned: list[str]
    must_not_touch: list[str]
    regression_pack: str


class AnswerFact(FactRow):
    question: QuestionRow


class Moment(NamedTuple):
    kind: str
    fact: FactRow


_retractions = prepared_rows(RetractionRow, lambda ids: Retraction.objects.filter(task__in=ids))
_packets = prepared_rows(PacketFact, lambda ids: RecordedPacket.objects.filter(task__in=ids))


def timeline(detail: TaskDetail) -> list[Moment]:
    """Return the task's facts, newest first."""
    task_id = detail.task.id
    kinds: dict[str, Sequence[FactRow]] = {
        "other": detail.other_facts,  # A later kind that has the same fact shows it better.
        "change": detail.history,
        "evidence": detail.evidence,
        "retraction": _retractions([task_id]),
        "handoff": detail.handoffs,
        "review": detail.reviews,
        "checkpoint": detail.checkpoints,
        "notification": detail.notifications,
        "packet": _packets([task_id]),
        "override": detail.overrides,
        "step": detail.steps,
        "question": detail.questions,
        "answer": [
            AnswerFact(row.answer_id, task_id, row.answered_by, row.answered_at, row)
            for row in detail.questions
            if row.answer_id and row.answered_by and row.answered_at
        ],
    }
    moments = {fact.id: Moment(kind, fact) for kind, facts in kinds.items() for fact in facts}
    return sorted(moments.values(), key=lambda moment: -moment.fact.id)
