"""Which domains a task needs, and which review stands in each."""

from collections.abc import Iterable
from hashlib import sha256

from tasks.config import REVIEW, Config
from tasks.errors import suggest
from tasks.facts.selectors import reviews_of
from tasks.facts.structs import ReviewRow
from tasks.lanes.changes import Changes
from tasks.models import Task
from tasks.models.facts import Verdict
from tasks.patterns import as_file_and_folder, matching
from tasks.workspace import current_config

Standing = dict[str, ReviewRow | None]


def required_domains(config: Config, domains: Iterable[str]) -> list[str]:
    """A name and its alias are one domain, under whichever came first."""
    first: dict[str, str] = {}
    for domain in domains:
        first.setdefault(config.canonical(domain), domain)
    return list(first.values())


def routed_domains(task: Task, changes: Changes | None) -> list[str]:
    """Those of the routes that match the task's paths, or a file that it has changed."""
    entries = [*task.source_paths, *task.target_paths]
    paths = [path for entry in entries for path in as_file_and_folder(entry)]
    return [
        route.reviewer
        for route in current_config().review_routes
        if matching([route.match], paths) or (changes and changes.touching([route.match]))
    ]


def is_required(task: Task, domain: str) -> bool:
    config = current_config()
    return any(config.same(domain, required) for required in task.review_domains)


def latest_reviews(config: Config, reviews: Iterable[ReviewRow]) -> dict[str, ReviewRow]:
    """By the canonical name of each domain. One that was dismissed is passed over."""
    return {config.canonical(one.domain): one for one in reviews if not one.dismissed}


def standing_reviews(
    config: Config, domains: Iterable[str], reviews: Iterable[ReviewRow]
) -> Standing:
    """The latest review in each required domain. None if there is none, or if it lapsed."""
    latest, standing = latest_reviews(config, reviews), {}
    for domain in required_domains(config, domains):
        review = latest.get(config.canonical(domain))
        is_stale = review and approves(review) and review.other_commit and not review.carried
        lapses = config.gates.dismiss_stale_approvals or config.gates.strict
        standing[domain] = None if (is_stale and lapses) or (review and review.lapsed) else review
    return standing


def standing_of(task: Task) -> Standing:
    reviews = reviews_of([task.id])
    return standing_reviews(current_config(), task.review_domains, reviews)


def approves(review: ReviewRow | None) -> bool:
    return review is not None and review.verdict == Verdict.APPROVE


def objections(task: Task) -> dict[str, ReviewRow]:
    """By required domain, the latest review, where that does not approve."""
    return {domain: one for domain, one in standing_of(task).items() if one and not approves(one)}


def awaited_domains(task: Task) -> list[str]:
    return [domain for domain, review in standing_of(task).items() if not approves(review)]


def is_under_review(task: Task) -> bool:
    return task.status == REVIEW and bool(task.review_domains)


def review_hint(task: Task) -> str:
    """How to get reviews. Asking again while they are awaited would restart their clocks."""
    if is_under_review(task):
        return suggest("review-waits", "list", task=task.id)
    return suggest("route", "review", task.id)


def review_signature(task_id: str, commit: str, standing: Standing) -> str:
    """Changes with the commit, the required domains, or the review that stands in any of them."""
    reviews = sorted(f"{domain}={one.id if one else ''}" for domain, one in standing.items())
    return signature(task_id, commit, *reviews)


def signature(*parts: object) -> str:
    return sha256("\n".join(map(str, parts)).encode()).hexdigest()[:12]
