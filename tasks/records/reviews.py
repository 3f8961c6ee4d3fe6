"""Which domains a task needs, which review stands in each, and the findings on its lines."""

from collections.abc import Iterable
from hashlib import sha256
from typing import NamedTuple

from django.db.models import Q

from tasks.core.errors import suggest
from tasks.core.names import OPERATOR, is_a_setting
from tasks.core.patterns import as_file_and_folder, matching
from tasks.core.structs import FactRow
from tasks.git.changes import Changes
from tasks.models import Finding, Handoff, Review, StatusChange, Task
from tasks.models.facts import Purpose, Verdict
from tasks.records.crew import is_built_by_the_crew
from tasks.records.facts import ReviewRow, reviews_of
from tasks.records.trackers import pull_request_of
from tasks.workspace.config import REVIEW, Config, ReviewPolicy
from tasks.workspace.current import current_config

Standing = dict[str, ReviewRow | None]
FINDINGS_LIMIT = 100  # in one review


class Comment(NamedTuple):
    """A finding that is yet to be recorded."""

    place: str  # path:line
    text: str


class FindingRow(FactRow):
    review_id: int | None  # null for a comment from GitHub
    domain: str
    text: str
    open: bool  # until its domain approves, or it is resolved on GitHub
    # Where its line is now. If that has been changed or removed, it is outdated.
    path: str
    line: int
    outdated: bool
    # Where it was made.
    commit: str
    original_path: str
    original_line: int


def required_domains(config: Config, domains: Iterable[str]) -> list[str]:
    """Return the domains without repeats. A name and its alias count once, as the first given."""
    first: dict[str, str] = {}
    for domain in domains:
        first.setdefault(config.canonical(domain), domain)
    return list(first.values())


def _routed_domains(task: Task, changes: Changes | None) -> list[str]:
    """Return the domains whose routes match the task's paths, or a file that it has changed."""
    entries = [*task.source_paths, *task.target_paths]
    paths = [path for entry in entries for path in as_file_and_folder(entry)]
    return [
        route.reviewer
        for route in current_config().review_routes
        if matching([route.match], paths) or (changes and changes.touching([route.match]))
    ]


def needed_domains(
    task: Task, changes: Changes | None, reviews: Iterable[ReviewRow], *, only_named: bool = False
) -> list[str]:
    """Return the domains that must approve a change, whether or not anybody has asked them."""
    config, domains = current_config(), list(task.review_domains)
    if only_named:
        return required_domains(config, domains)
    domains += _routed_domains(task, changes)
    usual = config.fairway.default_review_domain
    unasked = latest_reviews(config, reviews).get(config.canonical(usual))
    if config.gates.review != ReviewPolicy.NONE:
        domains = domains or [usual]
    # Nobody has to ask the usual reviewer, but one that objects is not passed over.
    elif unasked and not approves(unasked):
        domains.append(usual)
    changes_a_setting = changes and (changes.fairways or any(map(is_a_setting, changes.paths)))
    if changes_a_setting and is_built_by_the_crew(task):
        domains.append(OPERATOR)
    return required_domains(config, domains)


def is_required(task: Task, domain: str) -> bool:
    config = current_config()
    return any(config.same(domain, required) for required in task.review_domains)


def latest_reviews(config: Config, reviews: Iterable[ReviewRow]) -> dict[str, ReviewRow]:
    """Return the latest review that was not dismissed, by the canonical name of each domain."""
    return {config.canonical(review.domain): review for review in reviews if not review.dismissed}


def standing_reviews(
    config: Config, domains: Iterable[str], reviews: Iterable[ReviewRow]
) -> Standing:
    """Return the latest review in each required domain, or None if it has none or that lapsed."""
    latest, standing = latest_reviews(config, reviews), {}
    for domain in required_domains(config, domains):
        review = latest.get(config.canonical(domain))
        is_stale = review and approves(review) and review.other_commit and not review.carried
        standing[domain] = None if is_stale or (review and review.lapsed) else review
    return standing


def standing_of(task: Task) -> Standing:
    reviews = reviews_of([task.id])
    return standing_reviews(current_config(), task.review_domains, reviews)


def approves(review: ReviewRow | None) -> bool:
    return review is not None and review.verdict == Verdict.APPROVE


def objections(task: Task) -> dict[str, ReviewRow]:
    """Return the latest review in each required domain where that review does not approve."""
    return {
        domain: review
        for domain, review in standing_of(task).items()
        if review and not approves(review)
    }


def awaited_domains(task: Task) -> list[str]:
    return [domain for domain, review in standing_of(task).items() if not approves(review)]


def is_under_review(task: Task) -> bool:
    return task.status == REVIEW and bool(task.review_domains)


def was_review_asked(task: Task) -> bool:
    """Return whether the task has ever been in review, or had a request or a review."""
    return was_asked_after(task, 0) or Review.objects.filter(task=task).exists()


def was_asked_after(task: Task, fact_id: int) -> bool:
    """Return whether the task has gone into review, or had a request for one, since a fact."""
    later = Q(task=task, id__gt=fact_id)
    return (
        StatusChange.objects.filter(later, new=REVIEW).exists()
        or Handoff.objects.filter(later, purpose=Purpose.REVIEW_REQUEST).exists()
    )


def review_hint(task: Task) -> str:
    """Return the command that gets reviews. Asking twice would restart the awaited ones' clocks."""
    if is_under_review(task):
        return suggest("review-waits", "list", task=task.id)
    return suggest("route", "review", task.id)


def ask_for_review(config: Config, task_id: str, *, owner: str, branch: str) -> str:
    """Return the command that asks for review, which is `submit` if there are checks to run."""
    if config.checks and branch:
        return suggest("submit", task_id, as_=owner)
    return suggest("route", "review", task_id)


def review_signature(task_id: str, commit: str, standing: Standing) -> str:
    """Return a digest of the commit, the required domains, and the review that stands in each."""
    reviews = sorted(f"{domain}={row.id if row else ''}" for domain, row in standing.items())
    return signature(task_id, commit, *reviews)


def signature(*parts: object) -> str:
    return sha256("\n".join(map(str, parts)).encode()).hexdigest()[:12]


def findings_of(task_id: str, reviews: list[ReviewRow]) -> list[FindingRow]:
    """Return the findings, oldest first, each where it was made. `reviews` are all the task's."""
    canonical, domains = current_config().canonical, {r.id: r.domain for r in reviews}
    approved = {canonical(r.domain): r.id for r in reviews if approves(r) and not r.dismissed}
    found = list(Finding.objects.filter(task=task_id).order_by("id"))
    pull = pull_request_of(task_id) if any(not finding.review_id for finding in found) else None

    def is_open(finding: Finding) -> bool:
        if not finding.review_id:
            return pull is not None and finding.id in pull.unresolved
        return approved.get(canonical(domains[finding.review_id]), 0) < finding.review_id

    return [
        FindingRow(
            id=finding.id,
            task_id=task_id,
            actor=finding.actor,
            created_at=finding.created_at,
            review_id=finding.review_id,
            domain=domains[finding.review_id] if finding.review_id else finding.actor,
            text=finding.text,
            open=is_open(finding),
            path=finding.path,
            line=finding.line,
            outdated=False,
            commit=finding.commit,
            original_path=finding.path,
            original_line=finding.line,
        )
        for finding in found
    ]
