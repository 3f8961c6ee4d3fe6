"""How tasks moved: what was finished, how long it took, and what stayed open."""

from bisect import bisect_right
from collections import Counter, defaultdict
from datetime import UTC, datetime
from itertools import pairwise

from django.db import connection
from django.db.models import Count, OuterRef, Q, Subquery

from notifications.reports.durations import Epoch, durations
from notifications.reports.period import Period
from notifications.reports.structs import Durations, FinishedDay, OpenDay
from tasks.backlog.selectors import unfinished
from tasks.config import CANCELLED, IN_PROGRESS
from tasks.landing.selectors import was_reverted
from tasks.models import StatusChange, Task
from tasks.workspace import current_config

# The database cannot be asked for the local day, so it is given each day's bounds.
_MOVES_BY_DAY = """
    WITH days(number, opens, closes) AS (VALUES {days})
    SELECT number, old, new, COUNT(*) FROM days CROSS JOIN tasks_statuschange
    WHERE created_at >= opens AND created_at < closes
    GROUP BY number, old, new"""


def finished_work(period: Period) -> tuple[list[FinishedDay], Durations]:
    """The tasks closed on each day, and the cycle time of those that were not cancelled."""
    starts = StatusChange.objects.filter(task=OuterRef("id"), new=IN_PROGRESS).order_by("id")
    counted = Task.objects.filter(period.holds("closed_at"), ~was_reverted() | Q(status=CANCELLED))
    closed = counted.values_list(
        "status", Epoch("closed_at"), Epoch(Subquery(starts.values("created_at")[:1]))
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


def open_work(period: Period) -> list[OpenDay]:
    """Worked out backward from what is open now, so that no earlier history is read."""
    counts = Counter(dict(unfinished().values_list("status").annotate(Count("id"))))
    gains = _gains_by_day(period)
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


def _gains_by_day(period: Period) -> defaultdict[int, Counter[str]]:
    """Each status's net gain, by the day's number. All time after the period is one more day."""
    moments = [*period.midnights(), datetime.max.replace(tzinfo=UTC)]
    bounds = list(pairwise(map(connection.ops.adapt_datetimefield_value, moments)))[1:]
    days = ", ".join(f"({number}, %s, %s)" for number in range(1, len(bounds) + 1))
    gains: defaultdict[int, Counter[str]] = defaultdict(Counter)
    with connection.cursor() as cursor:
        cursor.execute(_MOVES_BY_DAY.format(days=days), [one for pair in bounds for one in pair])
        for number, old, new, count in cursor.fetchall():
            gains[number][old] -= count
            gains[number][new] += count
    return gains
