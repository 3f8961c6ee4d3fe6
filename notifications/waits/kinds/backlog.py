"""Waits of a task that nobody is moving."""

from collections.abc import Iterator

from django.db.models import Exists, OuterRef, Q

from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.handbacks import generic_waits
from notifications.waits.kinds.base import move_to, new_wait
from notifications.waits.merging import is_approved, is_sent_back
from notifications.waits.structs import Action, Kind, Stage, Wait
from tasks.core.errors import suggest
from tasks.core.names import COORDINATOR
from tasks.core.suggestions import Placeholder, Suggestion
from tasks.core.text import status_words
from tasks.models import Dependency
from tasks.records.holders import Absence, claims_on
from tasks.workspace.config import BLOCKED, CANCELLED, IN_PROGRESS, REVIEW, TODO

_ABSENCE_TEXTS = {
    Absence.SILENT: "No fact or heartbeat from {}.",
    Absence.SESSION_ENDED: "The session of {} has ended.",
    Absence.WORKTREE_GONE: "The worktree of {} is gone.",
}


def blocked(task: TaskFacts, context: RuleContext) -> Iterator[Wait]:
    """Yield a wait if the task is blocked, and no question, wait, dependency or date says why."""
    if task.status != BLOCKED or task.finished or _is_explained(task, context):
        return
    move = task.moves[-1]
    came_from = next((row.old for row in reversed(task.moves) if row.old != BLOCKED), "")
    back = REVIEW if came_from == REVIEW and task.review_domains and task.owner else IN_PROGRESS
    unblock = move_to(task, context, "Unblock it", back if task.owner else TODO)
    defer = Suggestion("Put it off", suggest("update", task.id, defer_until=Placeholder.WHEN))
    text = move.reason or "No reason was given."
    answered = [row for row in task.questions if row.is_answered and (row.answer_id or 0) > move.id]
    if answered:
        text += f" (Question {answered[-1].id} has been answered since.)"
    yield new_wait(Kind.BLOCKED, task, context, move, text, Action.UNBLOCK, [unblock, defer])


def _is_explained(task: TaskFacts, context: RuleContext) -> bool:
    return (
        task.waits_for is not None
        or any(not question.answer_id for question in task.questions)
        or any(wait.open for wait in generic_waits(task, context))
    )


def unattended(task: TaskFacts, context: RuleContext) -> Iterator[Wait]:
    """Yield a wait if the task is in review with no reviewer, or is started with no holder."""
    if task.finished or task.status in (TODO, BLOCKED):
        return
    if task.status == REVIEW and not (task.review_domains or is_approved(task, context)):
        text = "It is in review, and nobody has been asked."
        # Routing a task with no branch would send its reader's own commit for review.
        domain = context.config.fairway.default_review_domain
        route = (
            suggest("route", "review", task.id)
            if task.branch
            else suggest("update", task.id, review_domains=domain)
        )
        command = Suggestion("Ask for a review", route)
    elif task.status != REVIEW and not task.owner and not task.waits_for:
        text = f"It is {status_words(task.status)}, and nobody holds it."
        command = move_to(task, context, "Put it back in the queue", TODO)
    else:
        return
    yield new_wait(Kind.UNATTENDED, task, context, task.moves[-1], text, Action.ASSIGN, [command])


def orphaned(task: TaskFacts, context: RuleContext) -> Iterator[Wait]:
    """Yield a wait if a dependency or an ancestor of an unstarted task was cancelled."""
    if task.finished or not (cancellation := task.cancellation):
        return
    gone = cancellation.task_id
    commands = [
        Suggestion(f"Go on without {gone}", suggest("wait", "ack", cancellation.id, task=task.id)),
        move_to(task, context, "Cancel it too", CANCELLED),
    ]
    why = f": {cancellation.reason}" if cancellation.reason else "."
    text = f"It rests on {gone}, which was cancelled{why}"
    yield new_wait(Kind.ORPHANED, task, context, cancellation, text, Action.RELINK, commands)


def may_be_orphans(_context: RuleContext) -> Q:
    cancelled = Dependency.objects.filter(task=OuterRef("id"), depends_on__status=CANCELLED)
    # Loading a task walks its whole line of ancestors. This only has to miss none.
    suspects = Q(parent__status=CANCELLED) | Q(parent__parent__isnull=False)
    return Q(status=TODO) & (Q(Exists(cancelled)) | suspects)


def overdue(task: TaskFacts, context: RuleContext) -> Iterator[Wait]:
    """Yield a wait if an unfinished task is past its due date."""
    if task.finished or not task.due or not context.is_past(task.due):
        return
    when = f"{task.due.astimezone():%Y-%m-%d at %H:%M}"
    yield new_wait(
        Kind.OVERDUE,
        task,
        context,
        task.moves[0],
        f"It was due on {when}, and is {status_words(task.status)}.",
        Action.RESCHEDULE,
        [Suggestion("Give it a new date", suggest("update", task.id, due=Placeholder.WHEN))],
        owner=task.owner or COORDINATOR,
        since=task.due,
        due_at=task.due,
    )


def may_be_overdue(context: RuleContext) -> Q:
    return Q(due__lt=context.now)


def stale_claim(tasks: list[TaskFacts], context: RuleContext) -> Iterator[Wait]:
    """Yield a wait for each started task whose holder is silent, or has no session or worktree."""
    at_work = {task.id: task for task in tasks if _is_up_to_its_holder(task, context)}
    for claim in claims_on(at_work, context.now):
        # A holder who waited for a review was silent for good reason, and that wait turns stale.
        is_excused = claim.absence == Absence.SILENT and at_work[claim.task_id].status == REVIEW
        if not claim.absence or is_excused:
            continue
        release = move_to(at_work[claim.task_id], context, "Put it back in the queue", TODO)
        yield Wait(
            kind=Kind.STALE_CLAIM,
            task_id=claim.task_id,
            title=claim.title,
            owner=claim.owner,
            state=Stage.STALE,
            text=_ABSENCE_TEXTS[claim.absence].format(claim.owner),
            action=Action.TAKE_OVER_CLAIM,
            command=release.command,
            commands=[release],
            since=claim.last_seen_at,
            due_at=min(claim.last_seen_at + context.config.sessions.stale_after, context.now),
            stale=True,
        )


def _is_up_to_its_holder(task: TaskFacts, context: RuleContext) -> bool:
    if not task.owner or task.finished or task.escalation or task.status in (TODO, BLOCKED):
        return False
    return task.status != REVIEW or is_sent_back(task, context)
