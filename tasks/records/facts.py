"""Reading evidence, reviews, checkpoints and other facts."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any

from django.db.models import (
    Exists,
    ExpressionWrapper,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    TextField,
    Value,
)
from django.db.models.fields import BooleanField
from django.db.models.functions import Coalesce
from msgspec import Struct

from tasks.core.errors import suggest
from tasks.core.structs import FactRow, columns, rows, structs_of
from tasks.core.suggestions import Placeholder
from tasks.core.text import excerpt
from tasks.git import same_commit
from tasks.models import (
    Carry,
    Checkpoint,
    Event,
    Evidence,
    Fact,
    FieldChange,
    RecordedPacket,
    Retraction,
    Review,
    Submission,
    Task,
)
from tasks.models.facts import (
    ON_A_BRANCH,
    SUPERSEDE_MARKER,
    CheckpointKind,
    CheckpointState,
    Purpose,
    RanOn,
    Result,
    Verdict,
)
from tasks.records.landings import later_restarts
from tasks.store.connection import among
from tasks.store.prepared import prepared, prepared_rows
from tasks.workspace.current import current_config

# A run that GitHub skipped or cancelled says nothing about the commit.
NO_RESULT = (Result.SKIPPED, Result.BLOCKED)
SENTENCE_FACTS = {
    fact.event_kind: fact for fact in Fact.__subclasses__() if hasattr(fact, "sentence")
}


class EvidenceRow(FactRow):
    command_text: str
    result: Result
    observed: bool
    commit: str
    dirty: bool | None
    duration_seconds: float | None
    artifact: str
    artifact_type: str
    regression_pack: str
    notes: str
    retracted: bool
    retraction_reason: str
    check: str  # the name of the required check that it is a run of
    tree: str
    elsewhere: bool  # It was not run on the task's branch.
    source: str  # `github` for a check that ran there
    ran_on: str  # `merge` or `base`, if GitHub ran it on other files than the commit's
    retried_tests: str  # a few of those that passed only on a retry

    @property
    def failed(self) -> bool:
        return self.result in (Result.FAIL, Result.PARTIAL)

    @property
    def proof(self) -> str:
        """Return how Fairway knows of the result."""
        if self.source:
            return f"from GitHub, {self.place}" if self.ran_on else "from GitHub"
        return "observed" if self.observed else "reported"

    @property
    def place(self) -> str:
        """Return where the command ran, in words. Empty if that was on the row's own commit."""
        return self.ran_on and RanOn(self.ran_on).label

    @property
    def is_marker(self) -> bool:
        """Return whether the row only says that a handback was superseded, and proves nothing."""
        return self.artifact_type == SUPERSEDE_MARKER


class RetractionRow(FactRow):
    evidence_id: int
    reason: str


class HandoffRow(FactRow):
    to: str
    purpose: Purpose
    lifts_boundary: bool
    payload: str


class ReviewRow(FactRow):
    reviewer: str
    domain: str
    verdict: Verdict
    commit: str
    reason: str
    other_commit: bool  # given on another commit than the task's
    carried: bool  # Git has shown that to be the same change.
    dismissed: bool  # on GitHub, so it counts for nothing
    lapsed: str  # why an approval no longer counts, whatever its commit


class OverrideRow(FactRow):
    reason: str
    checks: list[str]


class CheckpointRow(FactRow):
    kind: CheckpointKind
    state: CheckpointState
    owner: str
    target_close_by: datetime | None
    label: str
    target: str
    next_action: str
    artifact: str
    summary: str

    @property
    def branch_put_on(self) -> str:
        """Return the branch on which `land --branch` put the commit `artifact`, or nothing."""
        is_put = self.kind == CheckpointKind.WAIT_ACK and self.label == ON_A_BRANCH
        return self.target if is_put else ""


class RoutedReview(Struct):
    id: str
    task_id: str
    status: str
    commit: str
    review_domains: list[str]
    requests: list[HandoffRow]


class OtherFact(FactRow):
    kind: str  # of its event
    text: str  # a sentence, without the actor's name that begins it


_REVIEW_COLUMNS = ReviewRow.__struct_fields__[:-4]  # `_as_reviews` works out the rest.
_evidence = prepared(lambda ids: _evidence_columns(Evidence.objects.filter(task__in=ids)))
_standing_evidence = prepared(
    lambda ids: _evidence_columns(standing_evidence().filter(task__in=ids))
)
_reviews = prepared(lambda ids: _review_columns(Review.objects.filter(task__in=ids)))
checkpoints_of = prepared_rows(
    CheckpointRow, lambda ids: Checkpoint.objects.filter(task__in=ids).order_by("id")
)


def evidence_rows(evidence: QuerySet[Evidence]) -> list[EvidenceRow]:
    return structs_of(EvidenceRow, _evidence_columns(evidence))


def evidence_of(task_ids: Iterable[str]) -> list[EvidenceRow]:
    return structs_of(EvidenceRow, _evidence(task_ids))


def _evidence_columns(evidence: QuerySet[Evidence]) -> QuerySet[Any, Any]:
    described = evidence.annotate(
        retracted=ExpressionWrapper(Q(retraction__isnull=False), BooleanField()),
        retraction_reason=Coalesce("retraction__reason", Value(""), output_field=TextField()),
    )
    return columns(EvidenceRow, described.order_by("id"), check="check_name")


def standing_evidence() -> QuerySet[Evidence]:
    """Return the evidence that counts: nothing retracted, and no supersede marker."""
    retracted = Retraction.objects.values("evidence")
    return Evidence.objects.exclude(id__in=retracted).exclude(artifact_type=SUPERSEDE_MARKER)


def counted_evidence(task: Task) -> list[EvidenceRow]:
    """Return the task's standing evidence, oldest first."""
    return structs_of(EvidenceRow, _standing_evidence([task.id]))


def latest_results(evidence: Iterable[EvidenceRow]) -> list[EvidenceRow]:
    """Return each command's latest result.

    An observed failure ends only with a pass that was observed on the task's branch.
    """
    latest: dict[tuple[str, str], EvidenceRow] = {}
    on_github: dict[tuple[str, str], list[EvidenceRow]] = {}
    for row in evidence:
        last = latest.get(key := (row.source, row.command_text))
        if row.source:
            runs = on_github.setdefault((row.command_text, row.tree or row.commit), [])
            runs.append(row)
            latest[key] = standing_run(runs)
        elif not (last and last.observed and last.failed) or (row.observed and not row.elsewhere):
            latest[key] = row
    return list(latest.values())


def standing_run(runs: Sequence[EvidenceRow]) -> EvidenceRow:
    """Return the latest run that has a result or, if none has, the latest run."""
    return next((row for row in reversed(runs) if row.result not in NO_RESULT), runs[-1])


def recorded_packs(task: Task) -> list[str]:
    """Return each regression pack that the task's packets name, the most recently named last."""
    packets = RecordedPacket.objects.filter(task=task).exclude(regression_pack="").order_by("-id")
    return list(dict.fromkeys(packets.values_list("regression_pack", flat=True)))[::-1]


def is_required_of_github(row: EvidenceRow) -> bool:
    return bool(row.source) and row.command_text in {c.on_github for c in current_config().checks}


def retraction_command(row: EvidenceRow) -> str:
    words = ("record", "evidence-retract", row.task_id)
    return suggest(*words, evidence_id=row.id, reason=Placeholder.WHY)


def review_rows(reviews: QuerySet[Review]) -> list[ReviewRow]:
    return _as_reviews(_review_columns(reviews))


def reviews_of(task_ids: Iterable[str]) -> list[ReviewRow]:
    return _as_reviews(_reviews(task_ids))


def _review_columns(reviews: QuerySet[Review]) -> QuerySet[Any, Any]:
    carried = Exists(Carry.objects.filter(review=OuterRef("id"), commit=OuterRef("task__commit")))
    edits = FieldChange.objects.filter(
        task=OuterRef("task"), field="acceptance", id__gt=OuterRef("id")
    )
    acceptance_then = Subquery(edits.order_by("id").values("old")[:1])
    return reviews.order_by("id").values_list(
        *_REVIEW_COLUMNS,
        *("task__commit", carried, "dismissal"),
        *(Exists(later_restarts()), acceptance_then, "task__acceptance"),
    )


def _as_reviews(records: Iterable[Sequence[Any]]) -> list[ReviewRow]:
    commit, verdict = map(_REVIEW_COLUMNS.index, ("commit", "verdict"))
    found = []
    for *row, wanted, is_carried, dismissal, was_reverted, then, now in records:
        other_commit = bool(wanted) and not same_commit(row[commit], wanted)
        lapsed = _lapse(was_reverted, then, now) if row[verdict] == Verdict.APPROVE else ""
        found.append((*row, other_commit, is_carried, bool(dismissal), lapsed))
    return structs_of(ReviewRow, found)


def _lapse(was_reverted: bool, acceptance_then: list[str] | None, acceptance: list[str]) -> str:
    """Return why an approval has lapsed, or nothing. `None` is an acceptance not edited since."""
    if was_reverted:
        return "its change was reverted since"
    has_changed = acceptance_then is not None and {*acceptance_then} != {*acceptance}
    return "the acceptance has changed since" if has_changed else ""


def checkpoint_rows(checkpoints: QuerySet[Checkpoint]) -> list[CheckpointRow]:
    return rows(CheckpointRow, checkpoints.order_by("id"))


def other_facts(task_ids: Collection[str]) -> list[OtherFact]:
    """Return the facts that a task's detail tells in a sentence, oldest first. A query a kind."""
    events = Event.objects.filter(task__in=task_ids, kind__in=SENTENCE_FACTS)
    found = [
        OtherFact(fact.id, fact.task_id, fact.actor, fact.created_at, kind, fact.sentence)
        for kind in set(events.values_list("kind", flat=True))
        for fact in SENTENCE_FACTS[kind]._default_manager.filter(task__in=task_ids)
    ]
    return sorted(found, key=lambda fact: fact.id)


def summaries_of_work(task_ids: Iterable[str]) -> dict[str, str]:
    """Return each task's first summary with its latest, which alone may be only a reply."""
    submitted = Submission.objects.filter(task__in=among(task_ids)).exclude(summary="")
    said = list(submitted.order_by("id").values_list("task", "summary"))
    first = dict(reversed(said))
    return {
        task_id: last if last == first[task_id] else f"{excerpt(first[task_id])} (Later: {last})"
        for task_id, last in dict(said).items()
    }
