"""The kinds of fact that `fairway_record` takes, named and shaped like the CLI's commands."""

from collections.abc import Callable
from typing import Annotated, Any

from msgspec import Meta, Struct

from notifications.waits.recording import record_handback, record_notification, supersede_handback
from tasks.actions.record import (
    record_checkpoint,
    record_evidence,
    record_handoff,
    record_landed,
    record_review,
    retract_evidence,
)
from tasks.core.errors import Refusal
from tasks.core.times import parse_time
from tasks.models.deliveries import CompletionState, State
from tasks.models.facts import CheckpointState, Result, Verdict
from tasks.records.facts import CheckpointRow

FactId = Annotated[int, Meta(ge=1, le=2**63 - 1)]


class Record(Struct, tag_field="kind", forbid_unknown_fields=True):
    id: str


class Evidence(Record, tag="evidence"):
    command_text: str
    result: Result
    artifact: str = ""
    artifact_type: str = ""
    duration_seconds: float | None = None
    regression_pack: str = ""
    notes: str = ""


class Retraction(Record, tag="evidence-retract"):
    evidence_id: FactId
    reason: str


class Handoff(Record, tag="handoff"):
    to: str
    payload: str
    lift_boundary: bool = False


class Review(Record, tag="review"):
    reviewer: str
    verdict: Verdict
    domain: str = ""
    reason: str = ""
    commit: str = ""


class Checkpoint(Record, tag="checkpoint"):
    summary: str
    state: CheckpointState = CheckpointState.ACTIVE
    owner: str = ""
    target_close_by: str = ""
    artifact: str = ""


class Notification(Record, tag="notification"):
    domain: str
    state: State
    provider: str = ""
    target: str = ""
    reason: str = ""
    handoff_id: FactId | None = None
    signature: str = ""


class Handback(Record, tag="completion-handback"):
    to: str
    next_action: str
    completion_state: CompletionState = CompletionState.DONE
    evidence: tuple[str, ...] = ()
    approval_boundary: str = ""
    state: State = State.HANDOFF_RECORDED
    provider: str = ""
    target: str = ""
    reason: str = ""


class Supersession(Record, tag="completion-handback-supersede"):
    handoff_id: FactId
    reason: str
    replacement_handoff_id: FactId | None = None
    evidence: str = ""


class Landed(Record, tag="landed"):
    commit: str


def _record_checkpoint(*args: Any, target_close_by: str, **fields: Any) -> CheckpointRow:
    try:
        due = parse_time(target_close_by) if target_close_by else None
    except ValueError as error:
        raise Refusal("usage", f"{error}.") from None
    return record_checkpoint(*args, target_close_by=due, **fields)


# Each kind's action, and the schema of its result.
ACTIONS: dict[type[Record], tuple[Callable[..., Struct], str]] = {
    Evidence: (record_evidence, "evidence"),
    Retraction: (retract_evidence, "evidence-retraction"),
    Handoff: (record_handoff, "handoff"),
    Review: (record_review, "review"),
    Checkpoint: (_record_checkpoint, "checkpoint"),
    Notification: (record_notification, "notification"),
    Handback: (record_handback, "completion-handback"),
    Landed: (record_landed, "landing"),
    Supersession: (supersede_handback, "completion-handback"),
}
