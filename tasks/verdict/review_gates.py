"""The gates on a task's reviews: that they approve this change, and who gave them."""

from collections.abc import Iterator

from tasks.core.errors import suggest
from tasks.core.structs import Outcome, worst
from tasks.git import same_commit
from tasks.models.facts import Verdict
from tasks.records.facts import ReviewRow
from tasks.records.reviews import (
    approves,
    ask_for_review,
    is_under_review,
    latest_reviews,
    required_domains,
)
from tasks.verdict.results import Mender, Ruling, Stage, met, off, unknown, unmet, warning
from tasks.verdict.snapshot import Snapshot
from tasks.workspace.config import ReviewPolicy


def reviews(snapshot: Snapshot) -> Iterator[Ruling]:
    """Judge whether each needed domain approves this change, and no rejection is undecided."""
    if snapshot.stage == Stage.SUBMIT:
        yield from _unanswered(snapshot)
        return
    config = snapshot.config
    latest = latest_reviews(config, snapshot.reviews)
    parts = [
        _judge_required(snapshot, domain, latest.pop(config.canonical(domain), None))
        for domain in snapshot.domains
    ]
    parts += [
        _judge_objection(snapshot, review) for review in latest.values() if not approves(review)
    ]
    outcome = worst(part.outcome for part in parts)
    detail = "; ".join(part.detail for part in parts)
    if (rejection := snapshot.rejection) and outcome != Outcome.FAIL:
        detail = f"{rejection.by} rejected it, and the coordinator has yet to decide if it goes on"
        look = suggest("coordinator", "plan", task=snapshot.task.id)
        yield unmet(detail, look, looks=True, spares=(Stage.SUBMIT,), mended_by=Mender.COORDINATOR)
    elif outcome != Outcome.PASS:
        yield _with_command(snapshot, Ruling(outcome, detail, spares=(Stage.SUBMIT,)))
    elif parts or snapshot.rests_on_children:
        yield met(detail or "no review is required")
    else:
        yield off('the config has review = "none", and no domain is named for this task')


def independence(snapshot: Snapshot) -> Iterator[Ruling]:
    """Judge whether no approval that counts came from a contributor."""
    config = snapshot.config
    if config.gates.review == ReviewPolicy.SELF:
        yield off('the config has review = "self", so a contributor may approve')
        return
    approvals = [
        review
        for domain, review in latest_reviews(config, snapshot.reviews).items()
        if approves(review)
        if config.gates.review != ReviewPolicy.NONE
        or domain in map(config.canonical, snapshot.domains)
    ]
    look = suggest("review-waits", "list", task=snapshot.task.id)
    if own := [review.domain for review in approvals if review.id in snapshot.own_reviews]:
        yield unmet(f"the approval in {', '.join(own)} came from a contributor", look, looks=True)
    elif not snapshot.has_contributors and snapshot.worktree_reviews & {r.id for r in approvals}:
        detail = "nobody has claimed it, so the worktree that approved it may have made it"
        yield unknown(detail, look, looks=True)
    elif approvals:
        yield met("no approval came from a contributor")


def _unanswered(snapshot: Snapshot) -> Iterator[Ruling]:
    """Refuse a commit that was sent back, unless a summary replies to the review."""
    latest = latest_reviews(snapshot.config, snapshot.reviews)
    for domain in () if snapshot.summary.strip() else snapshot.domains:
        review = latest.get(snapshot.config.canonical(domain))
        if review and not approves(review) and review.commit == snapshot.git.head:
            detail = f"{domain} sent this very commit back. Change it, or say why not in --summary"
            yield unmet(detail, mended_by=Mender.BUILDER)


def _judge_required(snapshot: Snapshot, domain: str, review: ReviewRow | None) -> Ruling:
    commit = snapshot.commit
    if review is None:
        return unmet(f"{domain} has not approved")
    if not approves(review):
        return unmet(_describe_objection(domain, review))
    if review.lapsed:
        return unmet(f"{domain} approved it, and that has lapsed: {review.lapsed}")
    if not commit or same_commit(review.commit, commit):
        return met(f"{domain} approved")
    approved = f"{domain} approved {review.commit[:12] or 'no commit'}"
    if review.commit in snapshot.git.same_change or review.id in snapshot.carried:
        return met(f"{approved}, which carries over to {commit[:12]}: the same change")
    return unmet(f"{approved}, and that has lapsed, since {commit[:12]} is another change")


def _judge_objection(snapshot: Snapshot, review: ReviewRow) -> Ruling:
    """Judge an objection in a domain that is not required."""
    said = _describe_objection(review.domain, review)
    taken = (lost.old for lost in snapshot.loosenings if lost.field == "review_domains")
    if any(snapshot.config.same(review.domain, domain) for old in taken for domain in old):
        return unmet(f"{said}, and a contributor took that domain away")
    return warning(f"{said}, though its review is not required")


def _describe_objection(domain: str, review: ReviewRow) -> str:
    return f"{domain} {'rejected it' if review.verdict == Verdict.REJECT else 'wants changes'}"


def _with_command(snapshot: Snapshot, ruling: Ruling) -> Ruling:
    """Add the command that gets the reviews. Asking again would restart the waits' clocks."""
    task, head = snapshot.task, snapshot.git.head
    if head and not same_commit(task.commit, head) and task.commit not in snapshot.git.same_change:
        send = ask_for_review(snapshot.config, task.id, owner=task.owner, branch=task.branch)
        return ruling._replace(command=send, mended_by=Mender.BUILDER)
    is_named = snapshot.domains == required_domains(snapshot.config, task.review_domains)
    if is_named and is_under_review(task):
        return ruling._replace(command=suggest("review-waits", "list", task=task.id), looks=True)
    return ruling._replace(command=suggest("route", "review", task.id))
