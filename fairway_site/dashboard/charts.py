"""Laying out charts. Positions are percentages, so a chart fits any width with no script."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from itertools import accumulate
from math import ceil, log10
from typing import NamedTuple

from fairway_site.dashboard.wording import words
from tasks.core.text import counted
from tasks.core.times import short_duration
from tasks.records.crew import Spend, dollars

MOST_COLUMNS = 92
LABELS = 5
_SPARE_COLOURS = 8
_COST_SERIES = ["whole cost", "at least"]
_COLOURED = {
    *("todo", "in_progress", "review", "blocked", "done", "finished", "cancelled"),
    *("median", "90th percentile", "observed", "reported", "failed", "delivered"),
    *("approved", "sent_back", "rejected", "whole cost", "at least"),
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
    is_unknown: bool = False  # It has no length, and is not zero.
    task_id: str = ""  # what its label links to
    track: str = ""  # or else this


class Chart(NamedTuple):
    series: Sequence[str]
    bars: list[Bar]
    # These two are for columns, and empty for rows.
    bar_width: str = ""
    scale: Sequence[str] = ()  # from the top down
    note: str = ""  # what a reader would otherwise get wrong

    @property
    def has_unknowns(self) -> bool:
        return any(bar.is_unknown for bar in self.bars)


def columns(
    series: Sequence[str], days: Sequence[tuple[date, Sequence[int]]], *, levels: bool
) -> Chart:
    """A stacked column for each day, or for each run of days in a long period.

    A run shows the sum of its days or, if the values are `levels`, its last day.
    """
    runs, values = _runs_of([day for day, _ in days]), dict(days)
    totals = [
        values[run[-1]] if levels else [*map(sum, zip(*(values[day] for day in run), strict=True))]
        for run in runs
    ]
    if not any(map(any, totals)):
        return Chart(series, [])
    top = _round_top(max(map(sum, totals)))
    bars = [Bar("", _summary(series, row), _stack(series, row, top)) for row in totals]
    scale = [f"{mark:,}" for mark in (top, top // 2, 0)]
    return _on_the_axis(Chart(series, bars, scale=scale), runs, levels=levels)


def cost_columns(days: Sequence[date], spends: Mapping[date, Spend]) -> Chart:
    """A column for the cost of each day, or of each run of days in a long period."""
    if not spends:
        return Chart(_COST_SERIES, [])
    runs = _runs_of(days)
    totals = [[spends[day] for day in run if day in spends] for run in runs]
    highest = max(sum(spend.cost_usd or 0 for spend in total) for total in totals)
    top = _round_top(ceil(highest * 100)) / 100
    bars = [_cost_bar("", total, top) for total in totals]
    # The foot has no label, which a day with no reported cost would seem to have.
    scale = [dollars(mark) if highest and mark else "" for mark in (top, top / 2, 0)]
    return _on_the_axis(Chart(_used(bars), bars, scale=scale), runs, levels=False)


def cost_rows(rows: Sequence[tuple[str, Spend]]) -> Chart:
    top = max((spend.cost_usd or 0 for _, spend in rows), default=0)
    bars = [_cost_bar(label, [spend], top) for label, spend in rows]
    return Chart(_used(bars), bars)


def amount_rows(rows: Mapping[str, float | None], *, is_partial: bool) -> Chart:
    """A bar for each amount of money. Those that are partial are known to be too low."""
    top = max((amount or 0 for amount in rows.values()), default=0)
    bars = [_amount_bar(label, amount, is_partial, top) for label, amount in rows.items()]
    return Chart(_used(bars), bars)


def _cost_bar(label: str, spends: Sequence[Spend], top: float) -> Bar:
    if not (steps := sum(spend.steps for spend in spends)):
        return Bar(label, "no steps", [])
    costs = [spend.cost_usd for spend in spends if spend.cost_usd is not None]
    is_partial = any(spend.unpriced_steps for spend in spends)
    bar = _amount_bar(label, sum(costs) if costs else None, is_partial, top)
    return bar._replace(summary=f"{bar.summary} · {counted(steps, 'step')}")


def _amount_bar(label: str, amount: float | None, is_partial: bool, top: float) -> Bar:
    parts = _stack([_COST_SERIES[is_partial]], [amount or 0], top)
    summary = dollars(amount) + " or more" * (is_partial and amount is not None)
    return Bar(label, summary, parts, is_unknown=amount is None)


def _used(bars: Sequence[Bar]) -> list[str]:
    drawn = {part.series for bar in bars for part in bar.parts}
    return [name for name in _COST_SERIES if name in drawn]


def _runs_of(days: Sequence[date]) -> list[Sequence[date]]:
    length = ceil(len(days) / MOST_COLUMNS)
    return [days[start : start + length] for start in range(0, len(days), length)]


def _on_the_axis(chart: Chart, runs: list[Sequence[date]], *, levels: bool) -> Chart:
    """Return the chart with each of its bars placed, and named, as one of the runs of days."""
    length, step, every = len(runs[0]), 100 / len(runs), ceil(len(runs) / LABELS)
    bars = []
    for index, (run, bar) in enumerate(zip(runs, chart.bars, strict=True)):
        first, last = run[0], run[-1]
        span = str(first) if first == last else f"{first} to {last}"
        bars.append(
            bar._replace(
                label=f"{first.day} {first:%b}" if length < 7 else f"{first:%b %Y}",
                summary=f"{span}: {bar.summary}",
                position=percent((index + 0.15) * step),
                middle=percent((index + 0.5) * step) if index % every == every // 2 else "",
            )
        )
    each = f"is the last of {length} days" if levels else f"sums {length} days"
    note = f"Each bar {each}." if length > 1 else ""
    return chart._replace(bars=bars, bar_width=percent(step * 0.7), note=note)


def stacked_rows(series: Sequence[str], rows: Sequence[tuple[str, Sequence[int]]]) -> Chart:
    top = max((sum(values) for _, values in rows), default=0)
    bars = [
        Bar(label, _summary(series, row), _stack(series, row, top))
        for label, row in rows
        if any(row)
    ]
    return Chart(series, bars)


def share_rows(counts: Mapping[str, int]) -> Chart:
    """A bar for each series, as long as its share of them all."""
    whole = sum(counts.values())
    bars = [Bar(words(name), f"{n:,}", _stack([name], [n], whole)) for name, n in counts.items()]
    return Chart([*counts], bars)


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
        Part(name, percent(100 * start / top), percent(100 * value / top))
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


def percent(value: float) -> str:
    return f"{value:.2f}%"
