"""`fairway submit`: proving a change, and only then sending it for review."""

from msgspec import Struct

from tasks import git
from tasks.actors import Actor
from tasks.backlog.selectors import get_task, is_finished
from tasks.checks.held import held_here
from tasks.checks.problems import (
    conflict_markers,
    own_doubts,
    refuses,
    reworded,
    unanswered,
    unsaved,
)
from tasks.checks.selectors import all_checks
from tasks.checks.services import find_target, run_checks
from tasks.checks.structs import CheckRun
from tasks.config import TODO
from tasks.errors import Refusal, suggest
from tasks.facts.routing import route_review
from tasks.gates import Check
from tasks.models import Submission, Task
from tasks.verdict.case import Case
from tasks.verdict.sight import look


class Submitted(Struct):
    task_id: str
    ok: bool  # It was sent for review.
    commit: str
    problems: list[Check]
    warnings: list[Check]
    checks: list[CheckRun]
    requested: list[str]  # the domains that were asked


def submit(
    actor: Actor,
    task_id: str = "",
    *,
    summary: str = "",
    no_change: bool = False,
    may_run: bool = True,
) -> Submitted:
    """Without `may_run`, the required checks must have passed on this tree before."""
    task = get_task(task_id) if task_id else held_here(actor)
    if is_finished(task) or task.status == TODO:
        hint = suggest("next", as_=actor.named_role)
        raise Refusal("not_started", f"{task.id} is {task.status}, so has nothing to submit.", hint)
    task.no_change = no_change
    with git.remembering():
        case = Case(task, sight := look(task), strict=True)
        problems = list(unsaved(task, sight))
        is_dirty = bool(problems)
        is_to_check = may_run and not is_dirty and sight.work and not case.is_empty
        target = is_to_check and all_checks(task) and find_target(task, leave_to_github=True)
    runs = run_checks(actor, target).checks if target else []
    found = own_doubts(case)
    refusing = [check for check in found if refuses(check, case)]
    problems += reworded(refusing, case, runs, is_dirty=is_dirty, may_run=may_run)
    problems += [*conflict_markers(sight), *unanswered(task, sight, summary)]
    warnings = [
        check for check in found if check not in refusing and check.name != "no_failing_evidence"
    ]
    if problems:
        return Submitted(task.id, False, sight.head, problems, warnings, runs, [])
    if task.branch and not (sight.work and git.branch_head(sight.work.branch) == sight.head):
        message = f"{task.id} got another commit while it was being checked. Submit it again."
        raise Refusal("task_changed", message, suggest("submit", task.id, as_=actor.named_role))
    routed = route_review(
        actor,
        task.id,
        no_change=case.needs_no_change,
        submission=Submission(summary=summary),
        sight=sight if task.branch else None,
    )
    asked = [request.to for request in routed.requests]
    return Submitted(task.id, True, routed.commit, [], warnings, runs, asked)


@git.remembering()
def left_to_submit(task: Task) -> list[str]:
    """Why a task that is in review needs its holder again, in sentences."""
    head = git.branch_head(task.branch)
    was_submitted = Submission.objects.filter(task=task, commit=task.commit).exists()
    if not head or (was_submitted and head == task.commit):
        return []
    case = Case(task, sight := look(task), strict=True)
    if not sight.work:
        return []
    if task.commit not in sight.same_change:
        return [f"Its branch has moved on to {sight.head[:12]}, which nobody was asked to review"]
    return [f"{one.name}: {one.detail}" for one in own_doubts(case) if refuses(one, case)]


@git.remembering()
def unsubmitted_head(task: Task) -> str:
    """The head of its work, if that changes something and is not what was submitted."""
    if task.commit and git.branch_head(task.branch) == task.commit:
        return ""
    sight = look(task)
    has_news = sight.work and sight.work.changed and task.commit not in sight.same_change
    return sight.head if has_news else ""
