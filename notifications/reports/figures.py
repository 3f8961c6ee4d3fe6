"""A period's report: how tasks moved, and its reviews, deliveries, evidence and costs."""

import json
from bisect import bisect_right
from collections import Counter, defaultdict
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from itertools import pairwise
from math import ceil
from statistics import median
from typing import Any, NamedTuple

from django.db import connection
from django.db.models import Count, Field, Func, OuterRef, Q, QuerySet, Subquery, TextField, Value
from django.db.models.functions import Cast
from msgspec import Struct
from msgspec.structs import asdict

from notifications.reports.costs import Costs, LandedCost, costs_of, landed_cost
from tasks.core import times
from tasks.core.errors import Refusal, suggest
from tasks.models import Handoff, Review, StatusChange, Step, Task
from tasks.models.deliveries import DELIVERED, FAILURES, Notification
from tasks.models.facts import Purpose, Result, Verdict
from tasks.records.backlog import status_changes, unfinished
from tasks.records.facts import standing_evidence
from tasks.records.landings import was_reverted
from tasks.records.readiness import is_heading
from tasks.store.connection import among, snapshot
from tasks.store.prepared import prepared_whole
from tasks.workspace.config import CANCELLED, IN_PROGRESS, REVIEW
from tasks.workspace.current import current_config

# The database cannot be asked for the local day, so it is given each day's bounds.
_MOVES_BY_DAY = """
    WITH days(number, opens, closes) AS (VALUES {days})
    SELECT number, old, new, COUNT(*) FROM days CROSS JOIN tasks_statuschange
    WHERE created_at >= opens AND created_at < closes
    GROUP BY number, old, new"""
DEFAULT_DAYS = 30
_MOST_DAYS = 3660
_FIRST_DAY = date(1971, 1, 1)
_DAY = timedelta(days=1)


class FinishedDay(Struct):
    day: date
    finished: int
    cancelled: int


class OpenDay(Struct):
    day: date
    by_status: dict[str, int]  # at the end of the day. Every day has the same keys.


class Durations(Struct):
    count: int
    median_seconds: float | None
    p90_seconds: int | None


class DomainWait(Durations):
    domain: str


class DomainDelivery(Struct):
    domain: str
    failed: int
    delivered: int


class ResultCount(Struct):
    result: Result
    observed: int
    reported: int


class FirstRound(Struct):
    """The tasks whose first round of review ended, by how it did."""

    approved: int
    sent_back: int
    rejected: int
    approved_share: float | None  # from 0 to 1


class Report(Struct):
    since: date
    until: date
    finished_per_day: list[FinishedDay]
    open_by_status: list[OpenDay]
    cycle_time: Durations
    review_wait: list[DomainWait]
    delivery_failures: list[DomainDelivery]
    evidence_results: list[ResultCount]
    costs: Costs
    first_round: FirstRound
    landed_cost: LandedCost


class Period(NamedTuple):
    """Whole days in the local time zone, of which some have 23 or 25 hours."""

    since: date
    until: date  # included

    def days(self) -> list[date]:
        return [self.since + n * _DAY for n in range((self.until - self.since).days + 1)]

    def midnights(self) -> list[datetime]:
        """Return the start of each day, and then the end of the last."""
        return [_start(day) for day in [*self.days(), self.until + _DAY]]

    def holds(self, field: str) -> Q:
        start, end = _start(self.since), _start(self.until + _DAY)
        return Q((f"{field}__gte", start), (f"{field}__lt", end))


def read_period(since: str = "", until: str = "", days: str = "") -> Period:
    """Return the days between two typed times, or a number of days, ending today at the latest.

    A duration means ago.
    """
    if since and days:
        raise _invalid("A period has a first day or a number of days, and not both.")
    today = times.now().astimezone().date()
    last = min(_day(until), today) if until else today
    first = _day(since) if since else last - (_length(days) - 1) * _DAY
    if first > last:
        raise _invalid(f"The period would start on {first}, after its last day, {last}.")
    if (last - first).days >= _MOST_DAYS:
        raise Refusal("limit_exceeded", f"The period is over the limit of {_MOST_DAYS} days.")
    return Period(first, last)


def _length(days: str) -> int:
    if days and not (days.isdecimal() and len(days) < 5 and int(days)):
        raise _invalid(f"{days[:40]!r} is not a number of days from 1 to {_MOST_DAYS}.")
    return int(days or DEFAULT_DAYS)


def _day(text: str) -> date:
    try:
        day = times.parse_time(text, past=True).astimezone().date()
    except (ValueError, OverflowError) as error:
        raise _invalid(f"{error}.") from None
    if day < _FIRST_DAY:
        raise _invalid(f"A period cannot start before {_FIRST_DAY}.")
    return day


def _start(day: date) -> datetime:
    return datetime.combine(day, time()).astimezone(UTC)


def _invalid(message: str) -> Refusal:
    return Refusal("invalid_period", message, suggest("report", days=7))


@prepared_whole
def _headings() -> QuerySet[Any, Any]:
    parents = Task.objects.filter(parent__isnull=False).values("parent")
    return Task.objects.filter(is_heading(), id__in=parents).values_list("id")


@snapshot()
def report(period: Period) -> Report:
    headings = [task_id for (task_id,) in _headings()]  # They are no work.
    finished_per_day, cycle_time = _finished_work(period, headings)
    reviews = _reviews_around(period)
    return Report(
        since=period.since,
        until=period.until,
        finished_per_day=finished_per_day,
        open_by_status=_open_work(period, headings),
        cycle_time=cycle_time,
        review_wait=_review_wait(period, reviews),
        delivery_failures=_deliveries(period),
        evidence_results=_evidence(period),
        costs=costs_of(Step.objects.filter(period.holds("created_at"))),
        first_round=_first_round(period, reviews),
        landed_cost=landed_cost(period.holds("created_at")),
    )


def _finished_work(period: Period, headings: list[str]) -> tuple[list[FinishedDay], Durations]:
    """Return the tasks closed on each day, and the cycle time of those that were not cancelled."""
    starts = StatusChange.objects.filter(task=OuterRef("id"), new=IN_PROGRESS).order_by("id")
    counted = Task.objects.filter(period.holds("closed_at"), ~was_reverted() | Q(status=CANCELLED))
    closed = counted.exclude(id__in=among(headings)).values_list(
        "status", _Epoch("closed_at"), _Epoch(Subquery(starts.values("created_at")[:1]))
    )
    midnights = [moment.timestamp() for moment in period.midnights()[:-1]]
    days = [FinishedDay(day, 0, 0) for day in period.days()]
    cycles = []
    for status, ended, started in closed:
        day = days[bisect_right(midnights, ended) - 1]
        if status == CANCELLED:
            day.cancelled += 1
            continue
        day.finished += 1
        if started is not None:
            cycles.append(ended - started)
    return days, durations(cycles)


def _open_work(period: Period, headings: list[str]) -> list[OpenDay]:
    """Count each day's open tasks, backward from what is open now, to read no earlier history."""
    work = unfinished().exclude(id__in=among(headings))
    counts = Counter(dict(work.values_list("status").annotate(Count("id"))))
    gains = _gains_by_day(period, headings)
    at_day_end = []
    for following in range(len(period.days()), 0, -1):
        counts.subtract(gains[following])
        at_day_end.append(+counts)
    states = current_config().states
    seen = dict.fromkeys([*states.allowed, *sorted(set().union(*at_day_end))])
    statuses = [status for status in seen if status and status not in states.terminal]
    return [
        OpenDay(day, {status: ended[status] for status in statuses})
        for day, ended in zip(period.days(), reversed(at_day_end), strict=True)
    ]


def _gains_by_day(period: Period, headings: list[str]) -> defaultdict[int, Counter[str]]:
    """Return each status's net gain by the day's number. All later time counts as one more day."""
    moments = [*period.midnights(), datetime.max.replace(tzinfo=UTC)]
    bounds = list(pairwise(map(connection.ops.adapt_datetimefield_value, moments)))[1:]
    days = ", ".join(f"({number}, %s, %s)" for number in range(1, len(bounds) + 1))
    gains: defaultdict[int, Counter[str]] = defaultdict(Counter)
    with connection.cursor() as cursor:
        cursor.execute(_MOVES_BY_DAY.format(days=days), [at for pair in bounds for at in pair])
        for number, old, new, count in cursor.fetchall():
            gains[number][old] -= count
            gains[number][new] += count
    # The moves of headings are taken back, so that the query above needs only its index.
    for move in status_changes(headings):
        if (number := bisect_right(moments, move.created_at) - 1) > 0:
            gains[number][str(move.old)] += 1
            gains[number][str(move.new)] -= 1
    return gains


class _Review(NamedTuple):
    id: int
    task_id: str
    moment: float
    domain: str
    verdict: str
    dismissal: int | None
    required: str  # its task's review domains, as JSON


def _reviews_around(period: Period) -> list[_Review]:
    """Return every review of the tasks that had one in the period, oldest first."""
    reviewed = Review.objects.filter(period.holds("created_at")).values("task")
    columns = ("id", "task", _Epoch("created_at"), "domain", "verdict", "dismissal")
    required = Cast("task__review_domains", TextField())  # Few differ, so few need decoding.
    found = Review.objects.filter(task__in=reviewed).values_list(*columns, required)
    return sorted(map(_Review._make, found))


def _review_wait(period: Period, reviews: list[_Review]) -> list[DomainWait]:
    """Return the time from a request, or from entering review, to each domain's next review."""
    canonical = cache(current_config().canonical)
    reviewed = Q(task__in=among({review.task_id for review in reviews}))
    entries = StatusChange.objects.filter(reviewed, new=REVIEW)
    requests = Handoff.objects.filter(reviewed, purpose=Purpose.REVIEW_REQUEST)
    steps = [
        *entries.values_list("id", "task", _Epoch("created_at"), Value(""), Value("asked")),
        *requests.values_list("id", "task", _Epoch("created_at"), "to", Value("asked")),
        *((*review[:4], "answered") for review in reviews),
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


def _first_round(period: Period, reviews: list[_Review]) -> FirstRound:
    """Count first rounds. One ends at an objection, or once each required domain has approved."""
    canonical = cache(current_config().canonical)
    domains_in = cache(lambda text: {*map(canonical, json.loads(text))})
    approvers: defaultdict[str, set[str]] = defaultdict(set)
    endings: dict[str, tuple[str, float]] = {}
    for _id, task, moment, domain, verdict, dismissal, required in reviews:
        if not dismissal and task not in endings:
            approvers[task].add(canonical(domain))
            if verdict != Verdict.APPROVE or approvers[task] >= domains_in(required):
                endings[task] = verdict, moment
    start, *_, end = (moment.timestamp() for moment in period.midnights())
    counts = Counter(verdict for verdict, moment in endings.values() if start <= moment < end)
    approved = counts[Verdict.APPROVE]
    share = round(approved / counts.total(), 4) if counts else None
    return FirstRound(approved, counts[Verdict.CHANGES], counts[Verdict.REJECT], share)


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


class _Epoch(Func):
    """A time as seconds since 1970, which is several times quicker to load than a datetime."""

    template = "DATE_PART('epoch', %(expressions)s)"
    output_field: "Field[Any, Any]" = Field()  # a FloatField would convert every float again

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        # Without rounding, midnight could come out a hair before itself.
        template = "ROUND((JULIANDAY(%(expressions)s) - 2440587.5) * 86400000) / 1000"
        return self.as_sql(compiler, connection, template=template, **context)


def durations(spans: list[float]) -> Durations:
    """Sum up spans. The 90th percentile is by nearest rank, so it is a span that occurred."""
    if not spans:
        return Durations(0, None, None)
    seconds = sorted(max(round(span), 0) for span in spans)
    return Durations(len(seconds), median(seconds), seconds[ceil(len(seconds) * 9 / 10) - 1])
