"""Every fact of one task in one order."""

from collections.abc import Sequence
from typing import NamedTuple

from notifications.waits.selectors import TaskDetail
from tasks.facts.structs import RetractionRow
from tasks.landing.structs import LandingRow
from tasks.models import Carry, Holding, Landing, RecordedPacket, Retraction
from tasks.structs import FactRow, rows


class PacketFact(FactRow):
    owned: list[str]
    must_not_touch: list[str]
    regression_pack: str


class ClaimFact(FactRow):
    owner: str
    commit: str


class CarryFact(FactRow):
    review_id: int
    commit: str


class Moment(NamedTuple):
    kind: str
    fact: FactRow


def timeline(detail: TaskDetail) -> list[Moment]:
    """Newest first."""
    task_id = detail.task.id
    kinds: dict[str, Sequence[FactRow]] = {
        "change": detail.history,
        "evidence": detail.evidence,
        "retraction": rows(RetractionRow, Retraction.objects.filter(task=task_id)),
        "handoff": detail.handoffs,
        "review": detail.reviews,
        "checkpoint": detail.checkpoints,
        "notification": detail.notifications,
        "packet": rows(PacketFact, RecordedPacket.objects.filter(task=task_id)),
        "claim": rows(ClaimFact, Holding.objects.filter(task=task_id)),
        "carry": rows(CarryFact, Carry.objects.filter(task=task_id)),
        "landing": rows(LandingRow, Landing.objects.filter(task=task_id)),
        "override": detail.overrides,
    }
    moments = [Moment(kind, fact) for kind, facts in kinds.items() for fact in facts]
    return sorted(moments, key=lambda moment: -moment.fact.id)
