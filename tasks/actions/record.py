"""Recording evidence, handoffs, reviews, checkpoints and landings."""

import math
from collections.abc import Sequence
from datetime import datetime
from operator import attrgetter

from tasks import git
from tasks.actions.guards import (
    guard_approval,
    guard_loosenings,
    guard_review_in_a_run,
    is_own_work,
)
from tasks.core.errors import Refusal, suggest, warn
from tasks.core.names import COORDINATOR, check_name
from tasks.core.structs import row_of
from tasks.core.suggestions import Placeholder
from tasks.core.text import counted, require
from tasks.git import commit_name
from tasks.git.branches import main_branch
from tasks.models import (
    Checkpoint,
    Event,
    Evidence,
    Finding,
    Handoff,
    Landing,
    MergeState,
    QueueResult,
    Retraction,
    Review,
)
from tasks.models.event import NOTIFIED
from tasks.models.facts import SUPERSEDE_MARKER, CheckpointState, Purpose, Result, Verdict
from tasks.models.proof import LandingMethod
from tasks.records.backlog import get_task, is_finished
from tasks.records.contract import PACKETS, Loosening
from tasks.records.facts import (
    CheckpointRow,
    EvidenceRow,
    HandoffRow,
    RetractionRow,
    ReviewRow,
    evidence_rows,
    is_required_of_github,
    reviews_of,
)
from tasks.records.holders import latest_holding
from tasks.records.landings import LandingRow
from tasks.records.reviews import (
    approves,
    awaited_domains,
    findings_of,
    is_required,
    latest_reviews,
    was_asked_after,
)
from tasks.store.transaction import write
from tasks.verdict.git_snapshot import inspect_git
from tasks.verdict.recorded import UNREAD_EVENTS
from tasks.work.landing import reported_landing
from tasks.workspace.actors import Actor, role_name
from tasks.workspace.current import current_config

# None of these events gives a reason to review again.
_NO_NEWS = {
    *UNREAD_EVENTS,
    NOTIFIED,
    *(fact.event_kind for fact in (MergeState, QueueResult, Review)),
}


def record_evidence(
    actor: Actor,
    task_id: str,
    *,
    command_text: str,
    result: Result,
    artifact: str = "",
    artifact_type: str = "",
    duration_seconds: float | None = None,
    notes: str = "",
    regression_pack: str = "",
    observed: bool = False,
    commit: str = "",
    dirty: bool | None = None,
    elsewhere: bool = False,
) -> EvidenceRow:
    """Record a command's result. From `observed` on, the arguments are for one that Fairway ran."""
    if artifact_type == SUPERSEDE_MARKER:
        hint = suggest("record", "completion-handback-supersede", help=True)
        raise Refusal(
            "reserved_type", f"Only superseding a handback records {artifact_type}.", hint
        )
    if not 0 <= (duration_seconds or 0) < math.inf:
        raise Refusal("invalid_duration", "A duration is a number of seconds, zero or more.")
    evidence = Evidence(
        command_text=require(command_text, "The command text"),
        result=result,
        artifact=artifact,
        artifact_type=artifact_type,
        duration_seconds=duration_seconds,
        notes=notes,
        regression_pack=regression_pack and check_name(regression_pack, "regression pack"),
        observed=observed,
        commit=commit,
        dirty=dirty,
        elsewhere=elsewhere,
    )
    with write(actor) as writer:
        evidence.task = get_task(task_id)
        return evidence_rows(Evidence.objects.filter(id=writer.append(evidence).id))[0]


def retract_evidence(actor: Actor, task_id: str, *, evidence_id: int, reason: str) -> RetractionRow:
    require(reason, "The reason")
    with write(actor) as writer:
        task = get_task(task_id)
        hint = suggest("task-detail", task.id)
        found = evidence_rows(Evidence.objects.filter(task=task, id=evidence_id))
        if not found:
            raise Refusal("fact_not_found", f"{task.id} has no evidence {evidence_id}.", hint)
        if found[0].retracted:
            raise Refusal("already_retracted", f"Evidence {evidence_id} is retracted.", hint)
        if found[0].is_marker:
            raise Refusal("reserved_type", "A supersede marker cannot be retracted.", hint)
        if (found[0].check or is_required_of_github(found[0])) and found[0].result != Result.PASS:
            message = f"Evidence {evidence_id} is a required check's failure, so it stays."
            raise Refusal("required_check", message, suggest("check", task.id))
        if found[0].source and is_own_work(actor, task):
            ask = suggest("ask", task.id, f"May evidence {evidence_id} go?", as_=actor.named_role)
            message = f"Whoever worked on {task.id} cannot retract a result from GitHub."
            raise Refusal("own_override", message, ask)
        retraction = Retraction(task=task, evidence_id=evidence_id, reason=reason)
        return row_of(RetractionRow, writer.append(retraction))


def record_handoff(
    actor: Actor, task_id: str, *, to: str, payload: str, lift_boundary: bool = False
) -> HandoffRow:
    """Record a handoff. To a required domain that has not approved, it is a review request."""
    handoff = Handoff(
        to=role_name(to), payload=require(payload, "The payload"), lifts_boundary=lift_boundary
    )
    with write(actor) as writer:
        handoff.task = task = get_task(task_id)
        is_agent = actor.named_role not in ("", COORDINATOR)
        if lift_boundary and is_agent and current_config().same(actor.role, task.owner):
            ask = suggest("ask", task.id, "Will you lift its boundary?", as_=actor.named_role)
            raise Refusal("own_boundary", f"{task.owner} cannot lift its own boundary.", ask)
        if lift_boundary:
            from tasks.work.scope import boundaries  # It is slow to import.

            forbidden = [
                entry for boundary in boundaries(task)[1:] for entry in boundary.must_not_touch
            ]
            guard_loosenings(actor, task, [Loosening(PACKETS, forbidden, [])] if forbidden else [])
        if any(current_config().same(to, domain) for domain in awaited_domains(task)):
            handoff.purpose = Purpose.REVIEW_REQUEST
        if is_finished(task):
            warn(f"{task.id} is {task.status}, so no plan or inbox shows this. A handback would.")
        return row_of(HandoffRow, writer.append(handoff))


def record_review(
    actor: Actor,
    task_id: str,
    *,
    reviewer: str = "",
    verdict: Verdict,
    domain: str = "",
    reason: str = "",
    commit: str = "",
    findings: Sequence[Finding] = (),
) -> ReviewRow:
    reviewer = role_name(reviewer or actor.role)
    domain = role_name(domain, "review domain") if domain else reviewer
    commit = commit_name(commit)
    if not commit and not (task := get_task(task_id)).commit:
        # An approval is of a change, also one that nobody has routed.
        commit = inspect_git(task).head
    with write(actor) as writer:
        task = get_task(task_id)
        if verdict == Verdict.APPROVE:
            guard_approval(actor, task, reviewer, domain)
        guard_review_in_a_run(actor, task, domain, approves=verdict == Verdict.APPROVE)
        if task.review_domains and not is_required(task, domain):
            needed = ", ".join(task.review_domains)
            warn(f"No gate counts an approval in {domain}. The domains of {task.id}: {needed}.")
        review = Review(
            task=task,
            reviewer=reviewer,
            domain=domain,
            verdict=verdict,
            reason=reason,
            commit=commit or task.commit,
        )
        new = _unrecorded(review, findings) if findings else []
        if len(new) < len(findings):
            warn(f"Left out {counted(len(findings) - len(new), 'comment')}, as already recorded.")
        if not new and (earlier := _repeated(actor, review, has_comments=bool(findings))):
            return earlier
        writer.append(review)
        for finding in new:
            finding.task, finding.review = task, review
            writer.append(finding)
        return next(row for row in reviews_of([review.task_id]) if row.id == review.id)


def _unrecorded(review: Review, findings: Sequence[Finding]) -> list[Finding]:
    """Return the findings without repeats. An objection may raise a closed one again."""
    known = {
        (row.commit, row.original_path, row.original_line, row.text)
        for row in findings_of(review.task_id, reviews_of([review.task_id]))
        if current_config().same(row.domain, review.domain)
        and (row.open or review.verdict == Verdict.APPROVE)
    }
    given = {(row.commit, row.path, row.line, row.text): row for row in findings}
    return [finding for said, finding in given.items() if said not in known]


def _repeated(actor: Actor, review: Review, *, has_comments: bool) -> ReviewRow | None:
    """Return the domain's latest review, if `review` only says the same again."""
    config = current_config()
    latest = latest_reviews(config, reviews_of([review.task_id]))
    last = latest.get(config.canonical(review.domain))
    said = attrgetter("reviewer", "verdict", "commit", "reason")
    if not last or said(last) != said(review):
        return None
    if has_comments and not approves(last):
        return None if was_asked_after(review.task, last.id) else last
    # The gates ask who gave a review and when, so neither may make a difference.
    giver = {"seat": actor.seat, "worktree": actor.worktree, "conversation": actor.conversation}
    is_its_own = Event.objects.filter(id=last.id, actor=actor.role, **giver).exists()
    since = Event.objects.filter(task=review.task, id__gt=last.id).exclude(kind__in=_NO_NEWS)
    return last if is_its_own and not since.exists() else None


def record_checkpoint(
    actor: Actor,
    task_id: str,
    *,
    summary: str,
    state: CheckpointState = CheckpointState.ACTIVE,
    owner: str = "",
    target_close_by: datetime | None = None,
    artifact: str = "",
) -> CheckpointRow:
    checkpoint = Checkpoint(
        summary=require(summary, "The summary"),
        state=state,
        target_close_by=target_close_by,
        artifact=artifact,
    )
    with write(actor) as writer:
        checkpoint.task = task = get_task(task_id)
        checkpoint.owner = role_name(owner) if owner else task.owner or actor.role
        if state == CheckpointState.AWAITING_INPUT:
            ask = suggest("ask", task.id, Placeholder.QUESTION, as_=actor.named_role)
            warn(f"A checkpoint reaches the plan only once it is stale. To be answered: {ask}")
        writer.append(checkpoint)
        writer.changed.clear()  # No gate reads it, so the verdict need not be recorded again.
        return row_of(CheckpointRow, checkpoint)


def record_landed(actor: Actor, task_id: str, *, commit: str) -> LandingRow:
    """Record a landing that git cannot see for itself."""
    task, main = get_task(task_id), main_branch()
    found = git.resolve(git.check_ref(commit, "commit"))
    if not main.has(found):
        raise Refusal("not_on_main", f"{commit} is not a commit on {main.name}.")
    holding = latest_holding(task)
    if holding and git.contains(holding.commit, found):
        message = (
            f"{commit} was on {main.name} before {task.id} began, so it cannot have its change."
        )
        raise Refusal("not_its_landing", message)
    seen = inspect_git(task)
    landing = seen.landing
    if not landing or landing.how == LandingMethod.REPORTED:
        landing = reported_landing(task, found, seen.head)
        warn(
            f"Git does not show the change of {task.id} in that commit. So this closes nothing, "
            "and a contributor cannot close it."
        )
    with write(actor) as writer:
        same = Landing.objects.filter(task=task, commit=landing.commit, head=landing.head)
        return row_of(LandingRow, same.first() or writer.append(landing))
