"""Notifications, waits and the plan, as commands, pages and MCP show them."""

import re
from datetime import datetime
from typing import TYPE_CHECKING, Literal

from django.db import models
from msgspec import Struct

from tasks.core.structs import FactRow, Listing
from tasks.core.suggestions import Suggestion, first_command
from tasks.models.deliveries import CompletionState, State
from tasks.models.facts import Purpose


class Action(models.TextChoices):
    DELIVER_NOTIFICATION = "deliver_notification", "Tell them"
    RECORD_DELIVERY_PROOF = "record_delivery_proof", "Record proof of delivery"
    REROUTE = "reroute", "Try again, or another way"
    MAPPING_REQUIRED = "mapping_required", "Add a role or target to the config"
    AWAIT_REVIEW = "await_review", "Wait for the review"
    NUDGE_REVIEWER = "nudge_reviewer", "Nudge the reviewer"
    ADDRESS_REVIEW = "address_review", "Address the review"
    RUN_MERGE_READY = "run_merge_ready", "Check that it can merge"
    RECORD_COMPLETION_HANDBACK = "record_completion_handback", "Hand it back"
    ACKNOWLEDGE_WAIT = "acknowledge_wait", "Acknowledge it once it is over"
    TAKE_OVER_CLAIM = "take_over_claim", "Take it over, or release it"
    RECORD_CHECKPOINT = "record_checkpoint", "Say where it stands"
    REVIEW_MEMORY = "review_memory", "Review the memory"
    ANSWER_QUESTION = "answer_question", "Answer it"
    UNBLOCK = "unblock", "Unblock it, or say what it waits for"
    MERGE = "merge", "Merge it"
    RESOLVE_CONFLICT = "resolve_conflict", "Resolve the conflict"
    CLOSE_TASK = "close_task", "Close it"
    ASSIGN = "assign", "Give it to somebody"
    RELINK = "relink", "Decide whether it goes on"
    DECIDE = "decide", "Allow more rounds, release it or cancel it"
    RESCHEDULE = "reschedule", "Finish it, or give it a new date"
    ANSWER_PROMPT = "answer_prompt", "Answer its prompt"
    RESTART_AGENT = "restart_agent", "Get it going again, or end its session"
    MEND = "mend", "Mend it, and submit it again"
    MEET_GATES = "meet_gates", "Meet its gates"
    FETCH = "fetch", "Fetch it"
    MEND_TRACKER = "mend_tracker", "Mend the cause, and sync"
    NONE = "none", "Nothing to do"


NO_TARGET = f"action={Action.MAPPING_REQUIRED}"


def cause_in(reason: str) -> str:
    """Return a notification's reason, without the signature that Fairway's own rows end with."""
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
        """Return whether nothing was tried, since there was nowhere to send the message."""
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
    CREW_STALLED = "crew_stalled", "News of the crew"
    ESCALATED = "escalated", "News of its escalation"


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


# The plan and the audit.


class Kind(models.TextChoices):
    REVIEW_WAIT = "review_wait", "Review"
    REVIEW_COMPLETE = "review_complete", "Reviews complete"
    COMPLETION_HANDBACK = "completion_handback", "Handback"
    HANDOFF = "handoff", "Handoff"
    CLOSEOUT = "closeout", "Closeout"
    WAIT = "wait", "Wait"
    STALE_CLAIM = "stale_claim", "Stale claim"
    STALE_CHECKPOINT = "stale_checkpoint", "Stale checkpoint"
    MEMORY_REVIEW = "memory_review", "Memory review"
    QUESTION = "question", "Question"
    BLOCKED = "blocked", "Blocked"
    ESCALATED = "escalated", "Escalated"
    AWAITING_MERGE = "awaiting_merge", "Approved, not merged"
    UNMET_GATES = "unmet_gates", "Cannot be merged"
    CONFLICT = "conflict", "Conflict"
    UNMERGED = "unmerged", "Done, not merged"
    LANDED_OPEN = "landed_open", "Landed, not closed"
    REVERTED = "reverted", "Reverted"
    UNATTENDED = "unattended", "Unattended"
    ORPHANED = "orphaned", "Orphaned"
    CHILDREN_DONE = "children_done", "Children finished"
    OVERDUE = "overdue", "Overdue"
    FAILED_DELIVERY = "failed_delivery", "Failed delivery"
    AGENT_WAITING = "agent_waiting", "Agent at a prompt"
    AGENT_STALLED = "agent_stalled", "Agent stalled"
    QUEUE_FAILED = "queue_failed", "Left out of the queue"
    PULL_REQUEST_FAILED = "pull_request_failed", "Failing on GitHub"
    PULL_REQUEST_CLOSED = "pull_request_closed", "Pull request closed"
    PULL_REQUEST_MERGED = "pull_request_merged", "Merged on GitHub"
    ISSUE_CANCELLED = "issue_cancelled", "Cancelled in Linear"
    ISSUE_NOT_READY = "issue_not_ready", "Not ready in Linear"
    TRACKER_FAILED = "tracker_failed", "Tracker not read"


class Stage(models.TextChoices):
    """Where a wait stands when no notification's state says it."""

    UNSENT = "unsent", "Nobody told"
    WAITING = "waiting", "Waiting"
    CHANGES_REQUESTED = "changes_requested", "Changes requested"
    STALE = "stale", "Stale"
    SUPERSEDED = "superseded", "Superseded"
    TERMINAL = "terminal", "Task finished"
    ANSWERED = "answered", "Answered"
    WITHDRAWN = "withdrawn", "Withdrawn"


if TYPE_CHECKING:
    AnyState = State | Stage
else:
    # msgspec cannot describe a union of two enums.
    AnyState = Literal[*State.values, *Stage.values]


class OutgoingMessage(Struct, frozen=True):
    """What a wait has to say to somebody."""

    kind: MessageKind
    to: str
    signature: str  # the same for as long as there is the same thing to say
    text: str
    command: str = ""  # by default, the one that shows the task
    purpose: Purpose = Purpose.PLAIN
    handoff_id: int | None = None
    push: bool = True  # A tick sends it. Otherwise it is only for the inbox.
    since: datetime | None = None  # by default, the wait's


class Wait(Struct, kw_only=True):
    """Any wait, open or settled. The plan, the audit, wakes and inboxes all read these."""

    kind: Kind
    task_id: str | None
    title: str
    source_id: int | None = None  # the fact that began it
    owner: str  # whom it waits on
    domain: str = ""  # for a review wait, whose review it is
    open: bool = True
    state: State | Stage
    text: str  # what it is about. It may be a user's text.
    action: Action
    command: str = ""  # by default, the first of `commands`
    since: datetime
    due_at: datetime | None
    stale: bool
    failed: bool = False
    untold: bool = False  # its owner has yet to be reached
    provider: str = ""
    target: str = ""
    handoff_id: int | None = None
    notification_id: int | None = None
    review_wait: ReviewWait | None = None
    commit: str = ""
    approved_domains: tuple[str, ...] = ()
    review_signature: str = ""
    commands: list[Suggestion] = []
    config: str = ""
    has_proof: bool | None = None
    failure: str = ""
    messages: list[OutgoingMessage] = []
    track: str = ""

    def __post_init__(self) -> None:
        self.command = self.command or first_command(self.commands)


class PlanItem(Struct):
    kind: Kind
    task_id: str | None  # None for a track's memory
    title: str
    owner: str
    domain: str
    state: AnyState
    state_label: str
    text: str
    action: Action
    command: str
    since: datetime
    due_at: datetime | None
    stale: bool
    failed: bool
    handoff_id: int | None
    # These four are filled for `review_complete`.
    commit: str
    approved_domains: list[str]
    missing_domains: list[str]
    review_signature: str
    id: int | None  # of the fact that began it, such as a question
    commands: list[Suggestion]  # `command` and the others, each with what it does
    config: str  # lines for the config, where the fix is there
    has_proof: bool | None  # that its owner was told; null if there is nothing to tell
    failure: str  # why its delivery failed
    decision: bool  # It is a question, or waits on the coordinator.
    folded: bool  # It is one of very many of its kind, and comes after all else.
    track: str  # for a track's memory


class Fold(Struct):
    kind: Kind
    count: int  # how many are folded
    command: str  # lists them


class Plan(Listing[PlanItem]):
    folds: list[Fold]


class AuditRow(Struct):
    task_id: str | None
    title: str
    source: Kind
    domain: str
    provider: str
    target: str
    state: AnyState
    state_label: str
    actionable: bool
    handoff_id: int | None
    notification_id: int | None
    since: datetime
    stale: bool
    stale_age_seconds: int
    wake_state: State | None  # how the latest wake about it went
    wake_reason: str
    next_action: Action
    mapping_required: bool
    command: str
    commands: list[Suggestion]
    config: str
    to: str  # whom it waits on, or whom a failed delivery was for
    has_proof: bool | None
    failure: str
    track: str  # for a track's memory
    delivery: Delivery | None  # null if the wait has nothing to tell anybody
    lacks_proof: bool  # It has no proof of delivery, and still needs to arrive.
