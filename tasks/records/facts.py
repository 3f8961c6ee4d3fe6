"""Reading the facts of any set of tasks, each kind in one query."""

from collections.abc import Iterable, Sequence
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
from msgspec import structs

from tasks.errors import suggest
from tasks.facts.dating import Dates
from tasks.facts.runs import standing_run
from tasks.facts.structs import CheckpointRow, CheckpointStatus, EvidenceRow, ReviewRow
from tasks.git import same_commit
from tasks.landing.selectors import later_restarts
from tasks.models import (
    Carry,
    Checkpoint,
    Evidence,
    FieldChange,
    RecordedPacket,
    Retraction,
    Review,
    Task,
)
from tasks.models.facts import SUPERSEDE_MARKER, CheckpointKind, CheckpointState, Verdict
from tasks.placeholders import Placeholder
from tasks.store.prepared import prepared, prepared_rows
from tasks.structs import columns, rows, structs_of
from tasks.workspace import current_config

_REVIEW_COLUMNS = ReviewRow.__struct_fields__[:-4]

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
    """All that counts, for gates and reports alike: nothing retracted, and no supersede marker."""
    retracted = Retraction.objects.values("evidence")
    return Evidence.objects.exclude(id__in=retracted).exclude(artifact_type=SUPERSEDE_MARKER)


def counted_evidence(task: Task) -> list[EvidenceRow]:
    """Oldest first."""
    return structs_of(EvidenceRow, _standing_evidence([task.id]))


def latest_results(evidence: Iterable[EvidenceRow]) -> list[EvidenceRow]:
    """Each command's. A failure that was seen ends only with a pass seen on the task's branch."""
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
    return structs_of(
        ReviewRow,
        (
            (
                *row,
                bool(wanted) and not same_commit(row[commit], wanted),
                is_carried,
                bool(dismissal),
                _lapse(was_reverted, then, now) if row[verdict] == Verdict.APPROVE else "",
            )
            for *row, wanted, is_carried, dismissal, was_reverted, then, now in records
        ),
    )


def _lapse(was_reverted: bool, acceptance_then: list[str] | None, acceptance: list[str]) -> str:
    """Return why an approval has lapsed, or nothing. `None` is an acceptance not edited since."""
    if was_reverted:
        return "its change was reverted since"
    has_changed = acceptance_then is not None and {*acceptance_then} != {*acceptance}
    return "the acceptance has changed since" if has_changed else ""


def checkpoint_rows(checkpoints: QuerySet[Checkpoint]) -> list[CheckpointRow]:
    return rows(CheckpointRow, checkpoints.order_by("id"))


def latest_checkpoints(checkpoints: QuerySet[Checkpoint]) -> list[CheckpointRow]:
    """Those of `checkpoints` that no later one of the same task and kind replaces."""
    later = Checkpoint.objects.filter(
        task=OuterRef("task"), kind=OuterRef("kind"), id__gt=OuterRef("id")
    )
    return checkpoint_rows(checkpoints.filter(~Exists(later)))


def checkpoint_status(
    tasks: QuerySet[Task], now: datetime, *, only_stale: bool = False
) -> list[CheckpointStatus]:
    """Each task's latest checkpoint. An open one is due at its target, or when it gets too old."""
    stale_after = current_config().coordinator.checkpoint_stale_after
    open_states = (CheckpointState.ACTIVE, CheckpointState.AWAITING_INPUT)
    checkpoints = Checkpoint.objects.filter(task__in=tasks, kind=CheckpointKind.PROGRESS)
    if only_stale:  # Most cannot be, and need not be loaded.
        fresh = (now - stale_after, now)
        checkpoints = checkpoints.exclude(target_close_by=None, created_at__range=fresh)
    found = []
    for row in map(Dates(now).correct, latest_checkpoints(checkpoints)):
        due = row.target_close_by or row.created_at + stale_after
        stale = row.state in open_states and due < now
        if stale or not only_stale:
            due_at = due if row.state in open_states else None
            found.append(CheckpointStatus(**structs.asdict(row), due_at=due_at, stale=stale))
    return found
