"""Every kind of wait. Each is one module, and this table is the only place that lists them."""

from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.kinds.backlog import (
    BLOCKED_KIND,
    ORPHANED_KIND,
    OVERDUE_KIND,
    STALE_CLAIM_KIND,
    UNATTENDED_KIND,
)
from notifications.waits.kinds.checkpoints import (
    CLOSEOUT_KIND,
    GENERIC_KIND,
    MEMORY_REVIEW_KIND,
    STALE_CHECKPOINT_KIND,
)
from notifications.waits.kinds.landings import LANDED_OPEN_KIND, REVERTED_KIND, UNMERGED_KIND
from notifications.waits.kinds.merges import (
    AWAITING_MERGE_KIND,
    CONFLICT_KIND,
    QUEUE_FAILED_KIND,
    REVIEW_COMPLETE_KIND,
    UNMET_GATES_KIND,
)
from notifications.waits.kinds.messages import COMPLETION_HANDBACK_KIND, HANDOFF_KIND, wait_over
from notifications.waits.kinds.questions import AGENT_WAITING_KIND, QUESTION_KIND
from notifications.waits.kinds.reviews import REVIEW_WAIT_KIND
from notifications.waits.kinds.trackers import (
    ISSUE_CANCELLED_KIND,
    ISSUE_NOT_READY_KIND,
    PULL_REQUEST_CLOSED_KIND,
    PULL_REQUEST_FAILED_KIND,
    PULL_REQUEST_MERGED_KIND,
    TRACKER_FAILED_KIND,
)
from notifications.waits.structs import Wait


def waits_of(task: TaskFacts, context: RuleContext) -> list[Wait]:
    """Return the task's waits, open and settled, of every kind that rests on its own facts."""
    return [row for rule in _RULES for row in rule(task, context)]


WAITS = {
    wait.kind: wait
    for wait in (
        REVIEW_WAIT_KIND,
        REVIEW_COMPLETE_KIND,
        COMPLETION_HANDBACK_KIND,
        HANDOFF_KIND,
        CLOSEOUT_KIND,
        GENERIC_KIND,
        QUESTION_KIND,
        BLOCKED_KIND,
        AWAITING_MERGE_KIND,
        UNMET_GATES_KIND,
        CONFLICT_KIND,
        QUEUE_FAILED_KIND,
        UNMERGED_KIND,
        LANDED_OPEN_KIND,
        REVERTED_KIND,
        UNATTENDED_KIND,
        ORPHANED_KIND,
        OVERDUE_KIND,
        STALE_CLAIM_KIND,
        MEMORY_REVIEW_KIND,
        STALE_CHECKPOINT_KIND,
        wait_over(waits_of),
        AGENT_WAITING_KIND,
        PULL_REQUEST_FAILED_KIND,
        PULL_REQUEST_CLOSED_KIND,
        PULL_REQUEST_MERGED_KIND,
        ISSUE_CANCELLED_KIND,
        ISSUE_NOT_READY_KIND,
        TRACKER_FAILED_KIND,
    )
}
_RULES = [wait.rule for wait in WAITS.values() if wait.rule]
