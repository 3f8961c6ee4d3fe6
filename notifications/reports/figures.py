"""A period's report, and its figures on reviews, deliveries and evidence."""

from collections import defaultdict
from functools import cache

from django.db.models import Count, Q, Value
from msgspec.structs import asdict

from notifications.reports.durations import Epoch, durations
from notifications.reports.flow import finished_work, open_work
from notifications.reports.period import Period
from notifications.reports.structs import DomainDelivery, DomainWait, Report, ResultCount
from tasks.config import REVIEW
from tasks.facts.selectors import standing_evidence
from tasks.models import Handoff, Review, StatusChange
from tasks.models.deliveries import DELIVERED, FAILURES, Notification
from tasks.models.facts import Purpose, Result
from tasks.store.connection import snapshot
from tasks.workspace import current_config


@snapshot()
def report(period: Period) -> Report:
    finished_per_day, cycle_time = finished_work(period)
    return Report(
        since=period.since,
        until=period.until,
        finished_per_day=finished_per_day,
        open_by_status=open_work(period),
        cycle_time=cycle_time,
        review_wait=_review_wait(period),
        delivery_failures=_deliveries(period),
        evidence_results=_evidence(period),
    )


def _review_wait(period: Period) -> list[DomainWait]:
    """From a request, or from entering review, to the domain's first review after it."""
    canonical = cache(current_config().canonical)
    reviewed = Q(task__in=Review.objects.filter(period.holds("created_at")).values("task"))
    entries = StatusChange.objects.filter(reviewed, new=REVIEW)
    requests = Handoff.objects.filter(reviewed, purpose=Purpose.REVIEW_REQUEST)
    steps = [
        *entries.values_list("id", "task", Epoch("created_at"), Value(""), Value("asked")),
        *requests.values_list("id", "task", Epoch("created_at"), "to", Value("asked")),
        *Review.objects.filter(reviewed).values_list(
            "id", "task", Epoch("created_at"), "domain", Value("answered")
        ),
    ]
    start, *_, end = (moment.timestamp() for moment in period.midnights())
    # By task and domain, when the wait began, or None once it is answered. "" is every domain.
    since: defaultdict[str, dict[str, float | None]] = defaultdict(dict)
    waits = defaultdict(list)
    for _id, task, moment, name, step in sorted(steps):
        domain, is_review = canonical(name), step == "answered"
        if not domain:
            since[task].clear()
        asked = since[task].get(domain, since[task].get(""))
        if is_review and asked and start <= moment < end:
            waits[domain].append(moment - asked)
        since[task][domain] = None if is_review else moment
    return [DomainWait(domain=name, **asdict(durations(waits[name]))) for name in sorted(waits)]


def _deliveries(period: Period) -> list[DomainDelivery]:
    config = current_config()
    counted = Notification.objects.filter(
        period.holds("created_at"), state__in=FAILURES + DELIVERED
    ).values_list("domain", "state")
    found: dict[str, DomainDelivery] = {}
    for name, state, count in counted.annotate(Count("state")):
        domain = config.canonical(name)
        row = found.setdefault(domain, DomainDelivery(domain, 0, 0))
        if state in FAILURES:
            row.failed += count
        else:
            row.delivered += count
    return sorted(found.values(), key=lambda row: (-row.failed, row.domain))


def _evidence(period: Period) -> list[ResultCount]:
    counted = (
        standing_evidence()
        .filter(period.holds("created_at"))
        .values_list("result")
        .annotate(seen=Count("result", filter=Q(observed=True)), total=Count("*"))
    )
    found = {result: (seen, total - seen) for result, seen, total in counted}
    return [ResultCount(result, *found.get(result, (0, 0))) for result in Result]
