"""What has happened to a task's contract: what fails its gate, and what makes it warn."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from django.db.models import Q

from tasks.contract.asked import acceptance_since, asked_of
from tasks.contract.differences import Difference, Value, difference, lines_of, shown
from tasks.contract.holders import Contributors, contributors_of
from tasks.contract.rules import POINTERS, TERMS, loosens
from tasks.facts.standing import approves, latest_reviews
from tasks.facts.structs import ReviewRow
from tasks.lanes.selectors import base_of
from tasks.models import FieldChange, Handoff, RecordedPacket, Submission, Task
from tasks.models.facts import Purpose
from tasks.models.task import APPEND_NOTES
from tasks.store.prepared import prepared_facts
from tasks.workspace import current_config

PACKETS = "what packets forbid"

_contract_edits = prepared_facts(FieldChange, Q(field__in=[*TERMS, *POINTERS]))
_lifting_handoffs = prepared_facts(Handoff, Q(lifts_boundary=True))


class Loosening(NamedTuple):
    field: str
    old: Value
    new: Value

    def __str__(self) -> str:
        if self.field in (*POINTERS, "title"):
            return f"{self.field} from {shown(self.old)} to {shown(self.new)}"
        return f"{self.field} {difference(self.old, self.new)}"


def loosenings(task: Task, contributors: Contributors) -> list[Loosening]:
    """Those that still stand. One ends when it is undone, or when somebody else sets the field."""
    if not contributors.roles:
        return []
    edits = [edit for edit in _contract_edits(task) if edit.id > contributors.since]
    by_contributors = contributors.authors_among(edit.id for edit in edits)
    standing: dict[str, Loosening] = {}
    for edit in edits:
        if edit.id not in by_contributors:
            standing.pop(edit.field, None)
        elif edit.field not in standing and (found := _still(task, edit)):
            standing[edit.field] = found
    return [*standing.values(), *_lifts(task, contributors)]


def contract_warnings(
    task: Task, contributors: Contributors, reviews: Iterable[ReviewRow]
) -> list[str]:
    """Return a clause for each change of the contract that is allowed, and should be seen."""
    failing = {found.field for found in loosenings(task, contributors)}
    warnings = [
        f"before the claim, a contributor changed {found}"
        for found in loosenings(task, contributors.before_the_claim())
        if found.field not in failing
    ]
    warnings += [
        f"{line.actor}, a contributor, added the acceptance line {shown(line.text)}"
        for line in asked_of(task, contributors).added_acceptance
    ]
    if standing := [review.id for review in _approvals(reviews) if not review.lapsed]:
        warnings += _reworded_after(min(standing), task, contributors)
    return warnings


def acceptance_to_revise(task: Task, reviews: Iterable[ReviewRow]) -> Difference:
    """Return what changed in the acceptance after an approval, until the task is sent in again."""
    if not (lapsed := [review.id for review in _approvals(reviews) if review.lapsed]):
        return Difference([], [])
    requests = Handoff.objects.filter(task=task, purpose=Purpose.REVIEW_REQUEST)
    sent = contributors_of(task).authors_among(requests.values_list("id", flat=True))
    submitted = Submission.objects.filter(task=task).values_list("id", flat=True)
    return acceptance_since(task, max([*lapsed, *sent, *submitted]))


def _approvals(reviews: Iterable[ReviewRow]) -> list[ReviewRow]:
    return list(filter(approves, latest_reviews(current_config(), reviews).values()))


def _reworded_after(approval_id: int, task: Task, contributors: Contributors) -> Iterator[str]:
    later = FieldChange.objects.filter(task=task, id__gt=approval_id).order_by("id")
    edits = list(later.filter(field__in=["title", "notes", APPEND_NOTES]))
    own = contributors.editors_among(edit.id for edit in edits)
    for name, fields in {"title": ["title"], "notes": ["notes", APPEND_NOTES]}.items():
        theirs = [edit for edit in edits if edit.field in fields and edit.id not in own]
        # A line that one edit adds and the next removes is on both sides, and so cancels out.
        old = [line for edit in theirs for line in lines_of(edit.old or "")]
        new = [line for edit in theirs for line in lines_of(edit.new)]
        if changed := difference(old, new):
            editors = " and ".join(dict.fromkeys(edit.actor for edit in theirs))
            yield f"after the approval, {editors} changed the {name} {changed}"


def _still(task: Task, edit: FieldChange) -> Loosening | None:
    now = base_of(task.lane) if edit.field == "base" else getattr(task, edit.field)
    if edit.field in POINTERS:
        stands = edit.hides_commits and now == edit.new
    else:
        stands = all(
            loosens(current_config(), edit.field, edit.old, one) for one in (edit.new, now)
        )
    return Loosening(edit.field, edit.old, now) if stands else None


def _lifts(task: Task, contributors: Contributors) -> list[Loosening]:
    lifts = [handoff.id for handoff in _lifting_handoffs(task)]
    if not (by_contributors := contributors.authors_among(lifts)):
        return []
    packets = RecordedPacket.objects.filter(
        task=task, id__gt=max({*lifts} - by_contributors, default=0), id__lt=max(by_contributors)
    )
    lifted = [entry for packet in packets.order_by("id") for entry in packet.must_not_touch]
    return [Loosening(PACKETS, lifted, [])] if lifted else []
