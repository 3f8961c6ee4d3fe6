"""`/tasks/<id>/`: all that a reviewer needs to decide, and the panels that ask git."""

from typing import Any, get_args

from django.core.paginator import Page
from django.http import HttpRequest
from msgspec import structs

from fairway_site.dashboard.graph.pictures import neighbours_picture, plan_picture
from fairway_site.dashboard.page import PAGE_SIZE, Context, asks_git, page, paged
from notifications.reports.decisions import OF_THE_MERGE
from notifications.reports.progress import progress_of
from notifications.reports.timeline import timeline
from notifications.waits.detail import TaskDetail, detail_with_facts, other_waits
from notifications.waits.facts import RuleContext
from notifications.waits.merging import checks_on_head
from notifications.waits.reviews import review_waits
from notifications.waits.structs import Kind, Wait
from tasks.core.errors import Refusal, suggest
from tasks.core.names import is_name
from tasks.core.privacy import mask
from tasks.core.structs import Outcome, listing
from tasks.core.suggestions import Placeholder
from tasks.git import check_ref
from tasks.git.checkouts import in_its_worktree, recorded_checkouts
from tasks.models import Task
from tasks.models.proof import Merging
from tasks.records.backlog import get_task, is_finished, tasks_below, track_of
from tasks.records.checks import all_checks
from tasks.records.contract import asked_of
from tasks.records.crew_runs import running_steps
from tasks.records.crew_timeline import results_of
from tasks.records.readiness import is_heading, obstacle_of
from tasks.records.relations import causes_of, children, neighbourhood
from tasks.verdict.git_snapshot import inspect_git, unasked
from tasks.verdict.results import TaskVerdict
from tasks.verdict.snapshot import load_snapshot
from tasks.verdict.table import judge, merge_state_of, verdict
from tasks.work.commits import find_work
from tasks.work.rounds import rounds_of
from tasks.work.scope import Verdict, scope_check
from tasks.workspace.config import BLOCKED, TODO
from tasks.workspace.current import current_config

# Older ones are in the timeline, which has pages.
LATEST = 20
FILES = 100
# Even their passes tell a reviewer something.
_NEVER_FOLDED = ("checks", "tests_kept", "fails_before", "scope")


@page("task.html")
def task(request: HttpRequest, task_id: str) -> Context:
    task = named_task(task_id)
    detail, facts = detail_with_facts(task.id)
    waits = other_waits(detail, facts)
    asking = {wait.source_id: wait for wait in waits if wait.kind == Kind.QUESTION}
    questions = [(question, asking.get(question.id)) for question in reversed(detail.questions)]
    last_move = next((row for row in detail.history[::-1] if row.field == "status"), None)
    reason = last_move.reason if last_move and task.status == BLOCKED else ""
    below = children(task.id)
    progress = progress_of(tasks_below(task.id)) if below.total else None
    plan_address = f"/tasks/{task.id}/plan/"
    checks = all_checks(task)
    # A handback shows its own supersede marker.
    evidence = [row for row in detail.evidence if not row.is_marker]
    others = [wait for wait in waits if wait.kind not in (Kind.QUESTION, *OF_THE_MERGE)]
    judged = None if is_finished(task) else verdict(task, unasked())
    return _first_card(task, detail, judged, waits) | {
        "detail": detail,
        "last_move": last_move,
        "causes": causes_of(task.id, reason) if task.status in (TODO, BLOCKED) else [],
        "has_checks": any(check.run for check in checks),
        "github_checks": checks_on_head(facts),
        "open_findings": sum(finding.open and not finding.review_id for finding in detail.findings),
        "evidence": listing(evidence[::-1], LATEST),
        "steps": listing(detail.steps[::-1], LATEST),
        "running": [] if is_finished(task) else running_steps(task.id),
        "results": results_of(detail.steps),
        "handbacks": listing(detail.completion_handbacks[::-1], LATEST),
        "waits": [wait for wait in detail.waits if wait.open][:LATEST],
        "other_waits": listing(others, LATEST),
        "open_questions": [(question, wait) for question, wait in questions if wait],
        "past_questions": [(question, wait) for question, wait in questions if not wait],
        "run_command": lambda: _run_command(task),
        "boundary": {
            "Owns": task.target_paths,
            "Must not touch": task.must_not_touch,
            "Reads": task.source_paths,
            "Required checks": [mask(check.shown) for check in checks],
        },
        "children": below,
        "progress": progress,
        "plan": progress and plan_picture(progress, plan_address),
        "plan_address": plan_address,
        "picture": neighbours_picture(task, neighbourhood(task.id)),
        "page": _timeline_page(request, detail),
    }


@asks_git
@page("task_gates.html")
def gates(request: HttpRequest, task_id: str) -> Context:
    """The verdict as it is now or, with `?commit=`, that of an earlier round."""
    task = named_task(task_id)
    detail, facts = detail_with_facts(task.id)
    seen = inspect_git(task, check_ref(request.GET.get("commit", ""), "commit"))
    judged = None
    if not is_finished(task):
        judged = judge(snapshot := load_snapshot(task, seen), for_land=facts.can_use_land)
        if facts.verdict and facts.verdict.state != Merging.LANDED:
            # The branch may have moved since, so the waits are worked out from what git says now.
            now = merge_state_of(judged, snapshot)
            names = {*now.COMPARED} & {*facts.verdict.__struct_fields__}
            changed = {name: getattr(now, name) for name in names}
            facts.merge_states[-1] = structs.replace(facts.verdict, **changed)
            detail.review_waits = review_waits(facts, RuleContext.read())
    return _first_card(task, detail, judged, other_waits(detail, facts)) | {"asked_git": True}


@asks_git
@page("task_changes.html")
def changes(request: HttpRequest, task_id: str) -> Context:
    task = named_task(task_id)
    try:
        if not (work := find_work(task)):
            # A check would be of this process's own folder, which says nothing about the task.
            return {"task": task}
        scope = scope_check(task, work.changes)
    except Refusal as refusal:
        return {"task": task, "refusal": refusal}
    worst_first = sorted(scope.files, key=lambda file: get_args(Verdict).index(file.verdict))
    return {
        "task": task,
        "scope": scope,
        "landing": work.landing,
        "files": listing(worst_first, FILES),
    }


def _first_card(
    task: Task, detail: TaskDetail, judged: TaskVerdict | None, waits: list[Wait]
) -> Context:
    config, finished = current_config(), is_finished(task)
    passes = [check for check in (judged.checks if judged else ()) if check.outcome == Outcome.PASS]
    reviews = {review.id: review for review in detail.reviews}
    marked = Task.objects.annotate(heading=is_heading())
    heading, track = marked.values_list("heading", track_of()).get(id=task.id)
    has_commits = task.commit or detail.landed or (task.branch and not finished)
    return {
        "task": detail.task,
        "asked": asked_of(task),
        "path": f"/tasks/{task.id}/",
        "finished": finished,
        "reverted": detail.reverted if detail.reverted and detail.reverted.is_gone else None,
        "obstacle": obstacle_of(task) if task.status == TODO else None,
        "is_heading": heading,
        "track": track,
        "verdict": judged,
        # Until it is settled, the gates' own commands are refused or beside the point.
        "is_escalated": any(wait.kind == Kind.ESCALATED for wait in waits),
        "closure": detail.closure,
        "verdict_waits": [wait for wait in waits if wait.kind in OF_THE_MERGE],
        "passes": [check for check in passes if check.name not in _NEVER_FOLDED],
        "summary": rounds_of(task)[-1].summary if task.commit else "",
        "has_diff": has_commits and config.dashboard.show_diffs,
        "reviews": [(wait, reviews.get(wait.review_id or 0)) for wait in detail.review_waits],
        "default_domain": config.fairway.default_review_domain,
    }


def _timeline_page(request: HttpRequest, detail: TaskDetail) -> Page[Any]:
    """`?fact=` asks for the page that holds that fact."""
    facts, wanted = timeline(detail), request.GET.get("fact")
    place = next((n for n, (_kind, fact) in enumerate(facts) if str(fact.id) == wanted), 0)
    return paged(request, facts, default=place // PAGE_SIZE + 1)


def _run_command(task: Task) -> str:
    """Anywhere but on the task's branch, it would prove nothing."""
    if task.branch and task.branch not in recorded_checkouts():
        return ""
    return in_its_worktree(task.branch, "run", task.id, "--", Placeholder.COMMAND)


def named_task(task_id: str) -> Task:
    if not is_name(task_id):
        raise Refusal("task_not_found", "That is not a task's id.", suggest("list", status="all"))
    return get_task(task_id)
