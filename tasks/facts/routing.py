"""Asking for reviews: which domains, and of which commit."""

from contextlib import suppress

from tasks import git
from tasks.actors import Actor
from tasks.backlog.editing import edit
from tasks.backlog.selectors import get_task, is_finished
from tasks.backlog.status import move
from tasks.config import REVIEW
from tasks.errors import warn
from tasks.facts.standing import awaited_domains, required_domains, routed_domains
from tasks.facts.structs import HandoffRow, RoutedReview
from tasks.landing.merge_state import new_merge_state
from tasks.lanes.changes import missing_branch
from tasks.lanes.structs import some_files
from tasks.lanes.work import find_work
from tasks.models import Handoff, Submission, Task
from tasks.models.facts import Purpose
from tasks.store.transaction import write
from tasks.structs import row_of
from tasks.verdict.remembering import carry_approvals, follow
from tasks.verdict.sight import Sight, look
from tasks.workspace import current_config


def route_review(
    actor: Actor,
    task_id: str,
    *,
    no_change: bool = False,
    reason: str = "",
    reopen: bool = False,
    submission: Submission | None = None,
    sight: Sight | None = None,
) -> RoutedReview:
    """`submit` gives the summary for the reviewers, and the `sight` of what it has checked."""
    config = current_config()
    task = get_task(task_id)
    sight = sight or _look(task)
    commit, work = sight.head or _head(task), sight.work
    routed = routed_domains(task, work.changes if work else None)
    if work and (paths := [file.path for file in work.changes.files if file.uncommitted]):
        warn(f"The review leaves out what is not committed: {some_files(paths)}.")
    if work and no_change and work.changed:
        warn(f"{task.id} changes {some_files(work.changes.paths)}, so --no-change waives nothing.")
        no_change = False
    with write(actor) as writer:
        task = get_task(task_id)
        follow(writer, task, sight)
        carry_approvals(writer, task, sight)
        domains = required_domains(config, [*task.review_domains, *routed])
        domains = domains or [config.fairway.default_review_domain]
        edit(writer, task, {"review_domains": domains, "commit": commit or task.commit})
        task.fork, task.no_change = sight.fork, no_change
        writer.save(task)
        if REVIEW in config.states.allowed or is_finished(task):
            move(writer, task, REVIEW, reason=reason, reopen=reopen)
        payload = f"Review {task.id}" + (f" at {task.commit[:12]}." if task.commit else ".")
        if no_change:
            payload += " It is meant to change no file."
        if submission:
            submission.task, submission.commit = task, task.commit
            payload = f"{payload}\n\n{writer.append(submission).summary}".rstrip()
            if state := new_merge_state(task, sight):  # such as that its conflict is resolved
                writer.append(state)
        requests = [
            writer.append(
                Handoff(task=task, to=domain, purpose=Purpose.REVIEW_REQUEST, payload=payload)
            )
            for domain in awaited_domains(task)
        ]
    shown = [row_of(HandoffRow, request) for request in requests]
    return RoutedReview(task.id, task.id, task.status, task.commit, domains, shown)


def _head(task: Task) -> str:
    if not task.branch:
        return git.resolve("HEAD")
    if head := git.resolve(f"refs/heads/{task.branch}"):
        return head
    raise missing_branch(task.branch, task.id)


def _look(task: Task) -> Sight:
    if not task.branch:  # What it sends is the current commit, unless its work is on a branch now.
        with suppress(git.GitError):
            work = find_work(task)
            if not (work and work.branch):
                task.commit, task.fork = git.resolve("HEAD") or task.commit, ""
    sight = look(task)
    # Without its changed files, a review can still be asked for if no route depends on them.
    is_lost = sight.problem and sight.problem.code in ("branch_moved", "other_clone")
    if sight.problem and (is_lost or (task.branch and current_config().review_routes)):
        raise sight.problem
    return sight
