"""Waits of a task that nobody is moving."""

from collections.abc import Iterator

from django.db.models import Exists, OuterRef, Q, Subquery

from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.handbacks import has_open_wait
from notifications.waits.kinds.base import move_to, new_wait
from notifications.waits.merging import is_approved, is_sent_back
from notifications.waits.reviews import review_waits, standing
from notifications.waits.structs import Action, Kind, Stage, Wait
from tasks.core.errors import ShellCommand, suggest
from tasks.core.names import COORDINATOR
from tasks.core.suggestions import Placeholder, Suggestion, to_look
from tasks.core.text import status_words
from tasks.models import Dependency, Task
from tasks.records.crew import running_crew
from tasks.records.holders import Absence, Claim, claims_on
from tasks.records.parents import reasons_to_decide
from tasks.records.readiness import finished_headings, has_children_done
from tasks.records.reviews import approves
from tasks.store.connection import among
from tasks.store.prepared import prepared
from tasks.workspace.actors import CREW_SEAT
from tasks.workspace.config import BLOCKED, CANCELLED, DONE, IN_PROGRESS, REVIEW, TODO

_children = prepared(
    lambda ids: Task.objects.filter(parent__in=ids).values_list("parent", "status", "closed_at")
)


def blocked(task: TaskFacts, context: RuleContext) -> Iterator[Wait]:
    """Yield a wait if the task is blocked, and no question, wait, dependency or date says why."""
    if task.status != BLOCKED or task.finished:
        return
    if task.waits_for is not None or task.open_questions or has_open_wait(task, context):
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


def unattended(task: TaskFacts, context: RuleContext) -> Iterator[Wait]:
    """Yield a wait if the task is in review with no reviewer, or is started with no holder."""
    if task.finished or task.status in (TODO, BLOCKED):
        return
    is_bare = not (task.owner or task.branch or task.commit or task.review_domains)
    if task.status == REVIEW and is_bare and not is_approved(task, context):
        text = "It is in review, but has no holder and no branch, so there is nothing to review."
        command = move_to(task, context, "Put it back in the queue", TODO)
    elif task.status == REVIEW and not (task.review_domains or is_approved(task, context)):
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


def children_done(tasks: list[TaskFacts], context: RuleContext) -> Iterator[Wait]:
    """Yield a wait for each heading whose children are finished, until it is closed."""
    unheld = {task.id: task for task in tasks if task.status == TODO and not task.branch}
    children, terminal = _children(unheld), context.config.states.terminal
    busy = {parent for parent, status, closed in children if not closed and status not in terminal}
    if all(parent in busy for parent, *_ in children):
        return  # That spares most plans the search for obstacles.
    ends = Task.objects.filter(parent=OuterRef("id")).exclude(closed_at=None).order_by("-closed_at")
    found = finished_headings().filter(id__in=among(unheld))
    headings = list(found.annotate(since=Subquery(ends.values("closed_at")[:1])))
    reasons = reasons_to_decide(headings) if headings else {}
    for heading in headings:
        task, reason = unheld[heading.id], reasons.get(heading.id)
        if any(wait.blocking for wait in review_waits(task, context)):
            continue
        text, commands = _next_for_heading(task, context, reason)
        since = min(heading.since or heading.created_at, context.now)
        yield new_wait(
            Kind.CHILDREN_DONE,
            task,
            context,
            task.moves[-1],
            f"Its children are finished. {text}",
            Action.CLOSE_TASK,
            commands,
            since=since,
        )


def _next_for_heading(
    task: TaskFacts, context: RuleContext, reason: str | None
) -> tuple[str, list[Suggestion]]:
    rest = suggest("add", title=Placeholder.TITLE, parent=task.id, role=task.role)
    others = [Suggestion("If something is left", rest), to_look(suggest("tree", task.id))]
    reviews = standing(task, context.config)
    if awaited := [domain for domain in reviews if not approves(reviews[domain])]:
        # `route review` would send its reader's own commit, since the task has no branch.
        request = "Its children are finished. Review it as a whole."
        asks = (suggest("record", "handoff", task.id, to=to, payload=request) for to in awaited)
        ask = Suggestion("Ask for the review", ShellCommand(*asks))
        return f"It needs a review by {', '.join(awaited)}.", [ask, *others]
    text = "`sync` closes it, if its verdict holds and nobody has reopened it."
    if reason:
        text = f"It waits for a decision, since {reason}."
    return text, [move_to(task, context, "Close it", DONE), *others]


def may_have_children_done(_context: RuleContext) -> Q:
    return has_children_done()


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
    at_work = {task.id: task for task in tasks if is_up_to_its_holder(task, context)}
    crews = {task.id: task for task in at_work.values() if task.seat.startswith(CREW_SEAT)}
    # A running crew holds a task between steps, however long its client is paused.
    is_running = bool(crews) and running_crew() is not None
    for claim in claims_on(at_work, context.now):
        if task := crews.get(claim.task_id):
            if not is_running and not task.open_questions:
                go_on = Suggestion("Go on with it", suggest("crew"))
                yield _stale(task, claim, context, "The crew holds it, and is not running.", go_on)
            continue
        # A holder who waited for a review was silent for good reason, and that wait turns stale.
        is_excused = claim.absence == Absence.SILENT and at_work[claim.task_id].status == REVIEW
        if not claim.absence or is_excused:
            continue
        yield _stale(at_work[claim.task_id], claim, context, claim.absence.sentence(claim.owner))


def _stale(
    task: TaskFacts, claim: Claim, context: RuleContext, text: str, *first: Suggestion
) -> Wait:
    commands = [*first, move_to(task, context, "Put it back in the queue", TODO)]
    return Wait(
        kind=Kind.STALE_CLAIM,
        task_id=claim.task_id,
        title=claim.title,
        owner=claim.owner,
        state=Stage.STALE,
        text=text,
        action=Action.TAKE_OVER_CLAIM,
        commands=commands,
        since=claim.last_seen_at,
        due_at=min(claim.last_seen_at + context.config.sessions.stale_after, context.now),
        stale=True,
    )


def is_up_to_its_holder(task: TaskFacts, context: RuleContext) -> bool:
    if not task.owner or task.finished or task.escalation or task.status in (TODO, BLOCKED):
        return False
    return task.status != REVIEW or is_sent_back(task, context)
