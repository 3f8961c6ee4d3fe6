"""Every kind of wait. Each is one module, and this table is the only place that lists them."""

from notifications.plan.structs import Concern
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds import (
    agent_waiting,
    awaiting_merge,
    blocked,
    closeout,
    completion_handback,
    conflict,
    failed_delivery,
    generic,
    handoff,
    issue_cancelled,
    issue_not_ready,
    landed_open,
    memory_review,
    orphaned,
    overdue,
    pull_request_closed,
    pull_request_failed,
    pull_request_merged,
    question,
    queue_failed,
    reverted,
    review_complete,
    review_wait,
    stale_checkpoint,
    stale_claim,
    tracker_failed,
    unattended,
    unmerged,
    unmet_gates,
)


def concerns(task: TaskFacts, clock: Clock) -> list[Concern]:
    """Return the task's waits, open and settled, of every kind that rests on its own facts."""
    return [row for rule in _RULES for row in rule(task, clock)]


WAITS = {
    wait.kind: wait
    for wait in (
        review_wait.WAIT,
        review_complete.WAIT,
        completion_handback.WAIT,
        handoff.WAIT,
        closeout.WAIT,
        generic.WAIT,
        question.WAIT,
        blocked.WAIT,
        awaiting_merge.WAIT,
        unmet_gates.WAIT,
        conflict.WAIT,
        queue_failed.WAIT,
        unmerged.WAIT,
        landed_open.WAIT,
        reverted.WAIT,
        unattended.WAIT,
        orphaned.WAIT,
        overdue.WAIT,
        stale_claim.WAIT,
        memory_review.WAIT,
        stale_checkpoint.WAIT,
        failed_delivery.wait_over(concerns),
        agent_waiting.WAIT,
        pull_request_failed.WAIT,
        pull_request_closed.WAIT,
        pull_request_merged.WAIT,
        issue_cancelled.WAIT,
        issue_not_ready.WAIT,
        tracker_failed.WAIT,
    )
}
_RULES = [wait.rule for wait in WAITS.values() if wait.rule]
