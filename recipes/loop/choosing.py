"""What there is to do on a task: the rules that `next` and the crew both choose by."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from django.db.models import QuerySet

from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.handbacks import has_open_wait
from notifications.waits.merging import is_sent_back
from notifications.waits.reviews import review_waits
from notifications.waits.structs import Action
from recipes.context.brief import changed_acceptance
from tasks import git
from tasks.actions.stacking import NoBase, base_to_start_from
from tasks.actions.worktrees.folders import reserved
from tasks.models import StackBase, Task
from tasks.records.backlog import get_task, unfinished
from tasks.records.holders import Claim, claims_on
from tasks.verdict.git_snapshot import inspect_git
from tasks.verdict.results import GateResult
from tasks.verdict.table import verdict
from tasks.work.overlaps import Overlaps, in_handout_order
from tasks.workspace.config import BLOCKED, REVIEW
from tasks.workspace.current import current_config


def can_be_worked_on(task: TaskFacts, context: RuleContext) -> bool:
    """Return whether nothing keeps the task's holder from working on it."""
    same = context.config.same
    awaits_an_answer = any(not same(question.to, task.owner) for question in task.open_questions)
    if task.status == BLOCKED or task.escalation or awaits_an_answer:
        return False
    return not has_open_wait(task, context)


def is_handed_in(task: TaskFacts, context: RuleContext) -> bool:
    # Where there is no such state as `review`, only its waits say that it is in review.
    has_no_state = REVIEW not in context.config.states.allowed
    return task.status == REVIEW or (has_no_state and bool(review_waits(task, context)))


def is_unfinished_work(task: TaskFacts, context: RuleContext) -> bool:
    """Return whether the task's holder can go on with it, and has yet to hand it in."""
    return can_be_worked_on(task, context) and not is_handed_in(task, context)


def to_mend(task: TaskFacts, context: RuleContext) -> list[str] | None:
    """Return None if the task needs no revision, and else the gates that call for one."""
    if not can_be_worked_on(task, context):
        return None
    sent_back = is_sent_back(task, context)
    gates = _left_to_submit(task) if task.status == REVIEW and not sent_back else []
    unmet = [str(gate) for gate in gates]
    return unmet if sent_back or unmet or changed_acceptance(task) else None


@git.cached()
def _left_to_submit(facts: TaskFacts) -> list[GateResult]:
    """Return the gates for which a task that was handed in needs its holder again."""
    head, doubts = git.branch_head(facts.branch), []
    if facts.merge_states and head in ("", facts.merge_states[-1].commit):
        doubts = facts.merge_states[-1].doubts
    elif head:
        doubts = verdict(task := get_task(facts.id), inspect_git(task)).doubts
    moved_on = [result for result in doubts if result.name == "head"]
    return moved_on or [result for result in doubts if result.sends_back]


def review_domains() -> set[str]:
    """Return the domains that the config or an unfinished task names, as they are compared."""
    config = current_config()
    names = [config.fairway.default_review_domain, *(r.reviewer for r in config.review_routes)]
    for named in unfinished().exclude(review_domains=[]).values_list("review_domains", flat=True):
        names += named
    return {*map(config.canonical, names)}


def awaited_reviews(
    tasks: Iterable[TaskFacts], context: RuleContext
) -> list[tuple[TaskFacts, str]]:
    """Return each task with each domain that it waits for.

    Those that nobody has read come first, so that two reviewers take two tasks.
    """
    awaited = [
        (not wait.notification_blocked, wait.since, task, wait.domain)
        for task in tasks
        if task.review_domains and task.status != BLOCKED
        if not task.finished and not task.escalation
        for wait in review_waits(task, context)
        if wait.blocking and wait.action != Action.ADDRESS_REVIEW
        if not context.config.same(task.owner, wait.domain)
    ]
    return [(task, domain) for *_, task, domain in sorted(awaited, key=lambda row: row[:2])]


def abandoned_claims(
    tasks: Iterable[TaskFacts], context: RuleContext
) -> Iterator[tuple[Claim, datetime]]:
    """Yield each claim whose holder has gone and is needed, with the time when it is free."""
    held = {task.id: task for task in tasks if task.seat and not task.finished}
    for claim in claims_on(held, context.now) if held else ():
        task = held[claim.task_id]
        if claim.gone_since and (
            is_unfinished_work(task, context) or to_mend(task, context) is not None
        ):
            yield claim, claim.gone_since + context.config.sessions.take_over_after


def first_to_start(
    ready: QuerySet[Task], overlaps: Overlaps, passed_over: dict[str, str], starting: set[str]
) -> tuple[Task, StackBase | None] | None:
    """Return the first ready task that shares no file with work under way, and its base.

    `starting` are about to be claimed. `passed_over` gets why each earlier task cannot start.
    Call it `one_at_a_time`.
    """
    starting = starting | reserved()
    for task_id, paths in Task.objects.filter(id__in=starting).values_list("id", "target_paths"):
        overlaps.add(task_id, paths)
    for row in in_handout_order(ready.exclude(id__in=starting)):
        if overlap := overlaps.first_of(row.id, row.target_paths):
            passed_over[row.id] = str(overlap)
            continue
        try:
            return (task := get_task(row.id)), base_to_start_from(task, overlaps)
        except NoBase as refusal:
            passed_over[row.id] = refusal.message
    return None
