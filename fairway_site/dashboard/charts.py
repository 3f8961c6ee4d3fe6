"""Laying out charts. Positions are percentages, so a chart fits any width with no script."""

from collections.abc import Sequence
from datetime import date, timedelta
from itertools import accumulate
from math import ceil, log10
from typing import NamedTuple

from fairway_site.dashboard.wording import words
from tasks.core.times import short_duration

MOST_COLUMNS = 92
LABELS = 5
_SPARE_COLOURS = 8
_COLOURED = {
    *("todo", "in_progress", "review", "blocked", "done", "finished", "cancelled"),
    *("median", "90th percentile", "observed", "reported", "failed", "delivered"),
}


class Part(NamedTuple):
    """A series' share of one bar."""

    series: str
    start: str
    size: str


class Bar(NamedTuple):
    label: str
    summary: str
    parts: list[Part]
    position: str = ""
    middle: str = ""  # where its label goes on the axis, if it is one that has room


class Chart(NamedTuple):
    series: Sequence[str]
    bars: list[Bar]
    # These two are for columns, and empty for rows.
    bar_width: str = ""
    scale: Sequence[int] = ()  # from the top down
    note: str = ""  # what a reader would otherwise get wrong


def columns(
    series: Sequence[str], days: Sequence[tuple[date, Sequence[int]]], *, levels: bool
) -> Chart:
    """A stacked column for each day, or for each run of days in a long period.

    A run shows the sum of its days or, if the values are `levels`, its last day.
    """
    length = ceil(len(days) / MOST_COLUMNS)
    runs = [days[start : start + length] for start in range(0, len(days), length)]
    totals = [
        run[-1][1] if levels else [sum(each) for each in zip(*(v for _, v in run), strict=True)]
        for run in runs
    ]
    top, step = _round_top(max(map(sum, totals))), 100 / len(runs)
    every = ceil(len(runs) / LABELS)
    bars = []
    for index, (run, values) in enumerate(zip(runs, totals, strict=True)):
        first, last = run[0][0], run[-1][0]
        span = str(first) if first == last else f"{first} to {last}"
        bars.append(
            Bar(
                label=f"{first.day} {first:%b}" if length < 7 else f"{first:%b %Y}",
                summary=f"{span}: {_summary(series, values)}",
                parts=_stack(series, values, top),
                position=_percent((index + 0.15) * step),
                middle=_percent((index + 0.5) * step) if index % every == every // 2 else "",
            )
        )
    each = f"is the last of {length} days" if levels else f"sums {length} days"
    return Chart(
        series,
        bars if any(map(any, totals)) else [],
        _percent(step * 0.7),
        [top, top // 2, 0],
        f"Each bar {each}." if length > 1 else "",
    )


def stacked_rows(series: Sequence[str], rows: Sequence[tuple[str, Sequence[int]]]) -> Chart:
    top = max((sum(values) for _, values in rows), default=0)
    bars = [
        Bar(label, _summary(series, row), _stack(series, row, top))
        for label, row in rows
        if any(row)
    ]
    return Chart(series, bars)


def span_rows(rows: Sequence[tuple[str, float, float]]) -> Chart:
    """For each label, a bar to its median that goes on, paler, to its 90th percentile."""
    top = max((p90 for *_, p90 in rows), default=0)
    series = ["median", "90th percentile"]
    bars = [
        Bar(label, f"{_span(median)} · {_span(p90)}", _stack(series, [median, p90 - median], top))
        for label, median, p90 in rows
    ]
    return Chart(series, bars)


def colour(name: str, series: Sequence[str]) -> str:
    """The stylesheet's name for it. A project's own states get the spare colours in turn."""
    own = [name for name in series if name not in _COLOURED]
    return f"spare {own.index(name) % _SPARE_COLOURS + 1}" if name in own else name


def _stack(series: Sequence[str], values: Sequence[float], top: float) -> list[Part]:
    starts = accumulate(values, initial=0)
    return [
        Part(name, _percent(100 * start / top), _percent(100 * value / top))
        for name, start, value in zip(series, starts, values, strict=False)
        if value > 0
    ]


def _round_top(highest: int) -> int:
    """The least round number that is no lower, and has a whole half."""
    unit: int = 10 ** int(log10(max(highest, 1)))
    tops = (unit * tenths // 10 for tenths in (10, 12, 16, 20, 30, 40, 60, 80, 100))
    return next(top for top in tops if top >= highest and top % 2 == 0)


def _summary(series: Sequence[str], values: Sequence[int]) -> str:
    pairs = zip(series, values, strict=True)
    return " · ".join(f"{value:,} {words(name).lower()}" for name, value in pairs)


def _span(seconds: float) -> str:
    return short_duration(timedelta(seconds=seconds))


def _percent(value: float) -> str:
    return f"{value:.2f}%"
