"""Notifications and waits as commands, pages and MCP show them."""

import re
from datetime import datetime

from django.db import models
from msgspec import Struct

from notifications.waits.actions import Action
from tasks.models.deliveries import CompletionState, State
from tasks.models.facts import Purpose
from tasks.structs import FactRow
from tasks.suggestions import Suggestion

NO_TARGET = f"action={Action.MAPPING_REQUIRED}"


def cause_in(reason: str) -> str:
    """A notification's reason, without the signature that Fairway's own rows end with."""
    return re.sub(r" \w+ (review_)?signature=[0-9a-f]{12}$", "", reason)


class NotificationRow(FactRow):
    domain: str
    state: State
    purpose: Purpose
    handoff_id: int | None
    signature: str
    provider: str
    target: str
    reason: str
    retry_at: datetime | None  # when the receiver said to try again

    @property
    def cause(self) -> str:
        return cause_in(self.reason)

    @property
    def had_no_target(self) -> bool:
        """Nothing was tried, since there was nowhere to send it."""
        return self.state.is_failure and self.cause == NO_TARGET


class MessageKind(models.TextChoices):
    REVIEW_REQUEST = "review_request"
    CHANGES_REQUESTED = "changes_requested", "Request for changes"
    HANDOFF = "handoff"
    COMPLETION_HANDBACK = "completion_handback"
    REVIEW_COMPLETE = "review_complete"
    REVIEW_WAIT_WAKE = "review_wait_wake", "Reminder of its reviews"
    COMPLETION_HANDBACK_WAKE = "completion_handback_wake", "Reminder of its handback"
    APPROVAL = "approval"
    QUESTION = "question"
    ANSWER = "answer"
    CONFLICT = "conflict", "News of its conflict"
    QUEUE_FAILED = "queue_failed", "News from the queue"
    UNMET_GATES = "unmet_gates", "News of its verdict"
    REVERTED = "reverted", "News of a revert"
    PULL_REQUEST_FAILED = "pull_request_failed", "News from GitHub"


class WaitState(models.TextChoices):
    PENDING = "pending", "Pending"
    STALE = "stale", "Stale"
    NOTIFICATION_FAILED = "notification_failed", "Reviewer not reached"
    CHANGES_REQUESTED = "changes_requested", "Changes requested"
    RESOLVED = "resolved", "Approved"
    LAPSED = "lapsed", "Approval lapsed"
    CANCELLED = "cancelled", "Cancelled"


class ReviewWait(Struct):
    id: str  # <task>/<domain>
    task_id: str
    title: str
    domain: str
    state: WaitState
    action: Action
    owner: str  # whom it waits on
    blocking: bool
    stale: bool
    notification_blocked: bool
    reason: str
    notification_state: State | None  # the proof if there is any, else the latest attempt
    provider: str
    target: str
    requested_at: datetime
    since: datetime  # when its clock started
    last_notified_at: datetime | None
    expected_response_at: datetime | None
    request_id: int
    handoff_id: int | None
    notification_id: int | None
    review_id: int | None
    other_commit: bool  # the standing review was given on another commit than the task's
    command: str
    commands: list[Suggestion]
    config: str  # lines for the config, where the fix is there


class Delivery(models.TextChoices):
    PENDING = "pending", "No proof of delivery"
    DELIVERED = "delivered", "Delivered"
    FAILED = "failed", "Delivery failed"


class HandbackRow(FactRow):
    handoff_id: int
    to: str
    next_action: str
    completion_state: CompletionState
    evidence: list[str]
    approval_boundary: str
    cross_role: bool
    task_status: str
    live_window_phase: str
    delivery: Delivery
    state: State  # the proof if there is any, else the latest attempt
    reason: str
    provider: str
    target: str
    notification_id: int | None
    open: bool  # still waits for delivery
    since: datetime
    expected_response_at: datetime | None
    stale: bool
    stale_age_seconds: int
    superseded: bool
    superseded_at: datetime | None
    supersede_reason: str
    supersede_evidence: str
    replacement_handoff_id: int | None
    action: Action
    command: str
    commands: list[Suggestion]  # for whoever reads the plan
    records_proof: bool  # `command` is right only once they have been told.
    config: str  # lines for the config, where the fix is there


class Phase(models.TextChoices):
    PACKET_PREPARED = "packet-prepared"
    REVIEWS_ROUTED = "reviews-routed"
    APPROVALS_READBACK = "approvals-readback"
    GATE_AUTHORIZED = "gate-authorized"
    GATE_RUNNING = "gate-running"
    CLOSEOUT = "closeout"
    NEXT_DECISION = "next-decision"


class LiveWindow(FactRow):
    phase: Phase
    next_owner: str
    next_action: str
    task_status: str
    waiting: bool  # a closeout wait: its last phases, with no handback since
    expected_response_at: datetime | None
    stale: bool
    stale_age_seconds: int
    provider: str
    target: str
    command: str


class GenericWait(FactRow):
    on: str
    kind: str
    owner: str
    target: str
    action: str
    deadline: datetime
    open: bool
    acknowledged_at: datetime | None
    stale: bool
    command: str
