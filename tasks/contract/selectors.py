"""How holders have loosened a task's contract."""

from typing import NamedTuple

from tasks.contract.holders import Holders
from tasks.contract.rules import POINTERS, TERMS, loosens
from tasks.lanes.selectors import base_of
from tasks.models import FieldChange, Handoff, RecordedPacket, Task
from tasks.text import one_line
from tasks.workspace import current_config

PACKETS = "what packets forbid"

Value = str | list[str]


class Loosening(NamedTuple):
    field: str
    old: Value
    new: Value

    def __str__(self) -> str:
        return f"{self.field} from {shown(self.old)} to {shown(self.new)}"


def shown(value: Value) -> str:
    text = one_line(value if isinstance(value, str) else ", ".join(value))
    return f"`{text[:200]}`" if text else "nothing"


def loosenings(task: Task, holders: Holders) -> list[Loosening]:
    """Those that still stand. One ends when it is undone, or when somebody else sets the field."""
    if not holders.roles:
        return []
    after_the_claim = FieldChange.objects.filter(task=task, id__gt=holders.since)
    edits = after_the_claim.filter(field__in=[*TERMS, *POINTERS])
    by_holders = holders.authors_among(edit.id for edit in edits)
    standing: dict[str, Loosening] = {}
    for edit in sorted(edits, key=lambda edit: edit.id):
        if edit.id not in by_holders:
            standing.pop(edit.field, None)
        elif edit.field not in standing and (found := _still(task, edit)):
            standing[edit.field] = found
    return [*standing.values(), *_lifts(task, holders)]


def _still(task: Task, edit: FieldChange) -> Loosening | None:
    now = base_of(task.lane) if edit.field == "base" else getattr(task, edit.field)
    if edit.field in POINTERS:
        stands = edit.hides_commits and now == edit.new
    else:
        stands = all(
            loosens(current_config(), edit.field, edit.old, one) for one in (edit.new, now)
        )
    return Loosening(edit.field, edit.old, now) if stands else None


def _lifts(task: Task, holders: Holders) -> list[Loosening]:
    lifts = list(
        Handoff.objects.filter(task=task, lifts_boundary=True).values_list("id", flat=True)
    )
    if not (by_holders := holders.authors_among(lifts)):
        return []
    packets = RecordedPacket.objects.filter(
        task=task, id__gt=max({*lifts} - by_holders, default=0), id__lt=max(by_holders)
    )
    lifted = [entry for packet in packets.order_by("id") for entry in packet.must_not_touch]
    return [Loosening(PACKETS, lifted, [])] if lifted else []
