"""Lists of each kind of wait, and everything about one task."""

from msgspec import Struct

from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.handbacks import generic_waits, handbacks, live_window
from notifications.waits.ledger import facts_of, load_facts, waiting_tasks
from notifications.waits.plan import open_waits, urgency
from notifications.waits.reviews import review_waits, standing
from notifications.waits.structs import (
    GenericWait,
    HandbackRow,
    Kind,
    LiveWindow,
    NotificationRow,
    ReviewWait,
    Wait,
)
from tasks.core.structs import DEFAULT_LIMIT, Listing, listing
from tasks.models import Closure, Finding, Override, StackBase
from tasks.records.backlog import HistoryRow, TaskRow, get_task, history, task_row
from tasks.records.contract import EDITS, Addition, asked_of
from tasks.records.crew import Spend, StepRow, spend_of, steps_at_and_below
from tasks.records.facts import (
    CheckpointRow,
    EvidenceRow,
    HandoffRow,
    OtherFact,
    OverrideRow,
    ReviewRow,
    checkpoints_of,
    evidence_of,
    other_facts,
)
from tasks.records.landings import LandingRow, RevertRow
from tasks.records.questions import QuestionRow
from tasks.records.reviews import FindingRow, findings_of, review_signature
from tasks.records.stacks import builds_on
from tasks.records.trackers import IssueLinkRow, PullRequestRow
from tasks.store.connection import snapshot
from tasks.store.prepared import prepared_rows
from tasks.verdict.recorded import ClosureRow, closure_of

_overrides = prepared_rows(
    OverrideRow, lambda ids: Override.objects.filter(task__in=ids).order_by("id")
)
# A task's detail has a list for each of these.
_IN_THE_DETAIL = (Kind.REVIEW_WAIT, Kind.COMPLETION_HANDBACK, Kind.CLOSEOUT, Kind.WAIT)


class TaskDetail(Struct):
    task: TaskRow
    history: list[HistoryRow]
    evidence: list[EvidenceRow]
    handoffs: list[HandoffRow]
    reviews: list[ReviewRow]
    checkpoints: list[CheckpointRow]
    notifications: list[NotificationRow]
    review_waits: list[ReviewWait]
    completion_handbacks: list[HandbackRow]
    live_window: LiveWindow | None
    waits: list[GenericWait]
    review_signature: str
    landed: LandingRow | None  # as `sync` last recorded it
    overrides: list[OverrideRow]
    questions: list[QuestionRow]
    other_facts: list[OtherFact]
    findings: list[FindingRow]
    issue: IssueLinkRow | None  # in Linear, as `sync` last read it
    pull_request: PullRequestRow | None
    additions: list[Addition]  # the parts of its notes and acceptance that contributors wrote
    closure: ClosureRow | None  # if it was closed by hand, or with warnings
    reverted: RevertRow | None  # the latest fact about a revert of its change
    builds_on: list[str]  # the unfinished tasks that its change rests on
    steps: list[StepRow]  # those of the crew's that are over
    spend: Spend  # of its steps, and those of every task below it


def task_detail(task_id: str) -> TaskDetail:
    """Return everything about one task. Git is asked only to follow findings to their lines."""
    detail = detail_with_facts(task_id)[0]
    if detail.findings:
        from tasks.work.rounds import follow_findings  # It is slow to load.

        follow_findings(detail.findings, f"refs/heads/{detail.task.branch}", detail.task.commit)
    return detail


@snapshot()
def detail_with_facts(task_id: str) -> tuple[TaskDetail, TaskFacts]:
    """Return the task's detail, and the facts that the rules of waits read."""
    task = get_task(task_id)
    facts, context = facts_of(task), RuleContext.read()
    # Most tasks have none of these, and are spared the queries.
    others = other_facts([task.id]) if facts.has_other_facts else []
    kinds = {fact.kind for fact in others}
    changes, steps = history(task, facts.moves), steps_at_and_below([task.id])
    detail = TaskDetail(
        task=task_row(task),
        history=changes,
        evidence=evidence_of([task.id]),
        handoffs=facts.handoffs,
        reviews=facts.reviews,
        checkpoints=checkpoints_of([task.id]),
        notifications=facts.notifications,
        review_waits=review_waits(facts, context),
        completion_handbacks=handbacks(facts, context),
        live_window=live_window(facts, context),
        waits=generic_waits(facts, context),
        review_signature=review_signature(task.id, task.commit, standing(facts, context.config)),
        landed=facts.landings[-1] if facts.landings else None,
        overrides=_overrides([task.id]) if Override.event_kind in kinds else [],
        questions=facts.questions,
        other_facts=others,
        findings=findings_of(task.id, facts.reviews) if Finding.event_kind in kinds else [],
        issue=facts.issue_links[-1] if facts.issue_links else None,
        pull_request=facts.pull_request,
        additions=asked_of(task).additions if any(row.field in EDITS for row in changes) else [],
        closure=closure_of(task) if Closure.event_kind in kinds else None,
        reverted=facts.revert,
        builds_on=builds_on(task.id) if facts.verdict or StackBase.event_kind in kinds else [],
        steps=[step for step in steps if step.task_id == task.id],
        spend=spend_of(steps),
    )
    return detail, facts


def list_review_waits(
    task_id: str = "", *, blocking: bool = False, stale: bool = False, limit: int = DEFAULT_LIMIT
) -> Listing[ReviewWait]:
    """List the review waits of one task, or of all unfinished ones with the most overdue first."""
    context = RuleContext.read()
    waits = [
        wait
        for task in _one_or_unfinished(task_id)
        for wait in review_waits(task, context)
        if (wait.blocking or not blocking) and (wait.stale or not stale)
    ]
    if not task_id:
        waits.sort(key=lambda wait: (not wait.blocking, wait.since))
    return listing(waits, limit)


def list_live_windows(task_id: str, *, limit: int) -> Listing[LiveWindow]:
    context = RuleContext.read()
    windows = (live_window(task, context) for task in load_facts(waiting_tasks(task_id)))
    return listing([window for window in windows if window], limit)


def list_generic_waits(task_id: str, *, closed: bool, limit: int) -> Listing[GenericWait]:
    context = RuleContext.read()
    waits = [wait for task in _one_or_unfinished(task_id) for wait in generic_waits(task, context)]
    shown = [wait for wait in waits if wait.open or closed]
    return listing(sorted(shown, key=lambda wait: wait.deadline), limit)


def _one_or_unfinished(task_id: str) -> list[TaskFacts]:
    return [task for task in load_facts(waiting_tasks(task_id)) if task_id or not task.finished]


def other_waits(detail: TaskDetail, facts: TaskFacts) -> list[Wait]:
    """Return the task's open waits that `detail` has no list for."""
    found = open_waits([facts], RuleContext.read(), detail.task.id)
    return sorted((wait for wait in found if wait.kind not in _IN_THE_DETAIL), key=urgency)
