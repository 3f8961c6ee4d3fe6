"""Every kind of wait. Each is one module, and this table is the only place that lists them."""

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
    landed_open,
    memory_review,
    orphaned,
    overdue,
    question,
    queue_failed,
    review_complete,
    review_wait,
    stale_checkpoint,
    stale_claim,
    unattended,
    unmerged,
)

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
        conflict.WAIT,
        queue_failed.WAIT,
        unmerged.WAIT,
        landed_open.WAIT,
        unattended.WAIT,
        orphaned.WAIT,
        overdue.WAIT,
        stale_claim.WAIT,
        memory_review.WAIT,
        stale_checkpoint.WAIT,
        failed_delivery.WAIT,
        agent_waiting.WAIT,
    )
}
