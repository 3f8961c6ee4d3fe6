"""The plan and the audit as commands, pages and MCP show them."""

from datetime import datetime
from typing import TYPE_CHECKING, Literal

from django.db import models
from msgspec import Struct

from notifications.waits.actions import Action
from notifications.waits.structs import MessageKind, ReviewWait
from tasks.models.deliveries import State
from tasks.models.facts import Purpose
from tasks.structs import Listing
from tasks.suggestions import Suggestion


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
    AWAITING_MERGE = "awaiting_merge", "Approved, not merged"
    UNMET_GATES = "unmet_gates", "Cannot be merged"
    CONFLICT = "conflict", "Conflict"
    UNMERGED = "unmerged", "Done, not merged"
    LANDED_OPEN = "landed_open", "Landed, not closed"
    REVERTED = "reverted", "Reverted"
    UNATTENDED = "unattended", "Unattended"
    ORPHANED = "orphaned", "Orphaned"
    OVERDUE = "overdue", "Overdue"
    FAILED_DELIVERY = "failed_delivery", "Failed delivery"
    AGENT_WAITING = "agent_waiting", "Agent at a prompt"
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


class Telling(Struct, frozen=True):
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


class Concern(Struct, kw_only=True):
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
    command: str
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
    tellings: list[Telling] = []
    track: str = ""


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
