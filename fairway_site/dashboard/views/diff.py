"""`/tasks/<id>/diff/`: a change to review, and the news about it."""

from django.http import HttpRequest

from fairway_site.dashboard.diff.listing import file_list, remembers_layout
from fairway_site.dashboard.diff.reading import Reading, reading_of, work_of
from fairway_site.dashboard.diff.tree import ListedFile
from fairway_site.dashboard.page import Context, asks_git, page
from tasks import git
from tasks.git.changes import commit_changes
from tasks.git.diffs import changed_files
from tasks.records.backlog import is_finished
from tasks.records.contract import asked_of
from tasks.records.facts import ReviewRow
from tasks.records.reviews import FINDINGS_LIMIT, awaited_domains, signature
from tasks.work.rounds import Round, round_with
from tasks.work.scope import scope_check
from tasks.workspace.current import current_config, current_workspace


@asks_git
@remembers_layout
@page("diff.html")
@git.cached()
def diff(request: HttpRequest, task_id: str) -> Context:
    reading = reading_of(request, task_id)
    task, whole = reading.task, reading.change.whole
    with reading.change.since(reading.since) as span:
        found = changed_files(span)
    scope = scope_check(task, commit_changes(whole.old, whole.new, ""), ask_git=False)
    verdicts = {file.path: file.verdict for file in scope.files}
    files = [ListedFile(file, verdicts.get(file.path, "inside")) for file in found]
    earlier = reading.rounds[: reading.round.number - 1] if reading.round else reading.rounds
    last_read = _last_read(reading.reviews, earlier)
    domains = _domains(reading, last_read, request.GET.get("domain", ""))
    other_round = reading.since or (earlier[-1] if earlier else None)
    has_a_link = [last_read.get(domains[0])] if reading.since else [*last_read.values()]
    return _news(reading) | {
        "asked": asked_of(task),
        **file_list(request, files),
        "earlier": earlier,
        "last_read": last_read,
        "other_round": None if other_round in has_a_link else other_round,
        "since_is_gone": reading.since and not git.resolve(reading.since.commit),
        "has_conflicts": span.has_conflicts,
        "domains": domains,
        "findings_limit": FINDINGS_LIMIT,
        "workspace": signature(current_workspace().root),
    }


@asks_git
@page("diff_news.html")
@git.cached()
def news(request: HttpRequest, task_id: str) -> Context:
    return _news(reading_of(request, task_id, anew=False))


def _news(reading: Reading) -> Context:
    task, commit, work = reading.task, reading.change.commit, work_of(reading.task)
    latest = reading.rounds[-1] if reading.rounds else None
    landing = work.landing if work else None
    head = work.changes.head if work and not landing else ""
    # Each domain's last word, up to the round that is shown.
    later = reading.rounds[reading.round.number :] if reading.round else []
    said = {
        review.domain: review for review in reading.reviews if not round_with(review.commit, later)
    }
    # A commit that was never submitted may come before the latest round, or after it.
    is_behind = latest and latest != reading.round and (reading.round or commit != head)
    return {
        "task": task,
        "reading": reading,
        "newer_round": latest if is_behind and (reading.round or not landing) else None,
        "newer_head": head if head != commit and not round_with(head, reading.rounds) else "",
        "landing": landing,
        "finished": is_finished(task),
        "threads": reading.threads(),
        "verdicts_given": [
            (review, round_with(review.commit, reading.rounds)) for review in said.values()
        ],
    }


def _last_read(reviews: list[ReviewRow], earlier: list[Round]) -> dict[str, Round]:
    """By domain, the latest of the earlier rounds that it has reviewed."""
    return {review.domain: round_ for review in reviews for round_ in earlier if round_.has(review)}


def _domains(reading: Reading, last_read: dict[str, Round], asked: str) -> list[str]:
    """Return the domains that a review can be for, with the reader's own first.

    That is the one that the address names, or else one that last read the round compared with.
    """
    known = dict.fromkeys([*awaited_domains(reading.task), *reading.task.review_domains])
    domains = [*known] or [current_config().fairway.default_review_domain]
    domains += [domain for domain in last_read if domain not in domains]
    readers = [domain for domain, round_ in last_read.items() if round_ == reading.since]
    return sorted(domains, key=lambda domain: (domain != asked, domain not in readers))
