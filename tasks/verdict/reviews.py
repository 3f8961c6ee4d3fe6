"""The checks on a task's reviews: that they approve this change, and who gave them."""

from collections.abc import Iterator

from tasks.errors import suggest
from tasks.facts.standing import (
    approves,
    is_under_review,
    latest_reviews,
    required_domains,
    review_hint,
    routed_domains,
)
from tasks.facts.structs import ReviewRow
from tasks.gates import Check, Outcome, worst
from tasks.git import same_commit
from tasks.models import Carry, Event, Task
from tasks.models.facts import Verdict
from tasks.verdict.case import Case
from tasks.workspace import current_config


def reviews(case: Case) -> Check:
    config, task = current_config(), case.task
    latest, needed = _latest(case), _needed(case)
    parts = [_required(case, one, latest.pop(config.canonical(one), None)) for one in needed]
    parts += [_objection(case, review) for review in latest.values() if not approves(review)]
    if not parts and not case.rests_on_children and not any(map(approves, latest.values())):
        parts = [(Outcome.WARN, "nobody has reviewed it")]
    outcome = worst(outcome for outcome, _ in parts)
    detail = "; ".join(words for _, words in parts) or "no review is required"
    is_asked_for = needed == required_domains(config, task.review_domains) and (
        not case.sight.head or same_commit(task.commit, case.sight.head)
    )
    fix = review_hint(task) if is_asked_for else suggest("route", "review", task.id)
    if outcome == Outcome.PASS:
        return Check("reviews", True, detail)
    looks = is_asked_for and is_under_review(task)
    return Check("reviews", outcome != Outcome.FAIL, detail, fix, outcome, looks)


def independence(task: Task, case: Case) -> Iterator[Check]:
    approvals = [review for review in _latest(case).values() if approves(review)]
    if not approvals:
        return
    holders, again = case.holders, suggest("review-waits", "list", task=task.id)
    by_holders = holders.authors_among(review.id for review in approvals)
    own = [one for one in approvals if one.id in by_holders or holders.has_role(one.reviewer)]
    in_worktrees = Event.objects.filter(id__in=[one.id for one in approvals]).exclude(worktree="")
    if own:
        detail = f"the approval in {', '.join(one.domain for one in own)} came from a holder"
        if current_config().gates.allow_self_review:
            yield Check("independence", True, f"{detail}, as the config allows", "", Outcome.WARN)
        else:
            yield case.finding("independence", detail, again, looks=True)
    elif not holders.roles and in_worktrees.exists():
        detail = (
            "nobody has claimed it, so the worktree that approved it may be the one that made it"
        )
        yield case.unknown("independence", detail, again, looks=True)
    else:
        yield Check("independence", True, "no approval came from a holder")


def _latest(case: Case) -> dict[str, ReviewRow]:
    return latest_reviews(current_config(), case.reviews)


def _needed(case: Case) -> list[str]:
    """With `strict`, a change needs its reviews whether or not anybody asked for them."""
    config, domains = current_config(), list(case.task.review_domains)
    if case.strict and not case.rests_on_children:
        domains += routed_domains(case.task, case.changes)
        domains = domains or [config.fairway.default_review_domain]
    return required_domains(config, domains)


def _required(case: Case, domain: str, review: ReviewRow | None) -> tuple[Outcome, str]:
    if review is None:
        return Outcome.FAIL, f"{domain} has not approved"
    if not approves(review):
        return Outcome.FAIL, _objects(domain, review)
    if not case.commit or same_commit(review.commit, case.commit):
        return Outcome.PASS, f"{domain} approved"
    carried = Carry.objects.filter(review=review.id, commit=case.commit)
    if review.commit in case.sight.same_change or carried.exists():
        since = f"{domain} approved {review.commit[:12]}"
        return Outcome.PASS, f"{since}, which carries over to {case.commit[:12]}: the same change"
    lapses = case.strict or current_config().gates.dismiss_stale_approvals
    return Outcome.FAIL if lapses else Outcome.WARN, f"{domain} approved another commit"


def _objection(case: Case, review: ReviewRow) -> tuple[Outcome, str]:
    """In a domain that is not required."""
    same, said = current_config().same, _objects(review.domain, review)
    for field, old, _new in case.loosenings:
        if field == "review_domains" and any(same(review.domain, one) for one in old):
            return Outcome.FAIL, f"{said}, and a holder took that domain away"
    return Outcome.WARN, f"{said}, though its review is not required"


def _objects(domain: str, review: ReviewRow) -> str:
    return f"{domain} {'rejected it' if review.verdict == Verdict.REJECT else 'wants changes'}"
