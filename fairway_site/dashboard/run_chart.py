"""Laying out the timeline of a crew's run. Positions are percentages of its length."""

from datetime import datetime, timedelta
from itertools import accumulate
from statistics import median
from typing import NamedTuple

from fairway_site.dashboard.charts import percent
from fairway_site.dashboard.wording import words
from tasks.core.structs import Listing
from tasks.core.times import short_duration
from tasks.records.crew import StepRow, dollars
from tasks.records.crew_runs import RunSummary
from tasks.records.crew_timeline import (
    CUT_SHORT,
    PAUSED,
    QUEUE_FAILED,
    QUEUE_PASSED,
    RUNNING,
    STOPPED,
    Span,
    Timeline,
)

# In pixels: about the width of the whole run on a laptop, the width that shows a bar's task,
# the room for a time on the axis, and the widest that a run is drawn.
_WHOLE, _READABLE_BAR, _TICK, _WIDEST = 900, 84, 100, 30_000
_TICK_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200)
_DAY = 86400
_SLIVER = 0.012  # A smaller share of the whole run has no room for an icon, let alone a label.
# Each result, in the legend's order. Those that call for a look have an icon.
_ICONS = {
    "submitted": "",
    "approve": "",
    "reviewed": "",
    "changes": "warn",
    "reject": "cancelled",
    "asked": "question",
    "answered": "question",
    "blocked": "blocked",
    "nothing": "bad",
    CUT_SHORT: "other",
    RUNNING: "in_progress",
    PAUSED: "waiting",
    STOPPED: "cancelled",
    QUEUE_PASSED: "",
    QUEUE_FAILED: "",
}


class Bar(NamedTuple):
    span: Span
    who: str
    x: str
    width: str
    icon: str
    label: str
    result: str  # in words
    when: str
    took: str


class SpendLine(NamedTuple):
    """What was spent by each moment, in a box of 100 by 100."""

    name: str
    points: str
    limit: str
    limit_y: str


class RunChart(NamedTuple):
    spend: SpendLine | None
    rows: list[tuple[str, list[Bar]]]
    ticks: list[tuple[str, str]]  # each position and its time
    legend: list[tuple[str, str]]  # each result that is drawn, and its icon
    width: str
    can_zoom: bool

    def latest(self, most: int | None) -> Listing[Bar]:
        """Return the bars that began last, or all, from the earliest on."""
        bars = sorted((bar for _, own in self.rows for bar in own), key=lambda bar: bar.span.start)
        shown = bars[-most:] if most else bars
        return Listing(shown, len(bars), len(shown) < len(bars))


def run_chart(timeline: Timeline, run: RunSummary, steps: list[StepRow], *, zoom: bool) -> RunChart:
    """Lay out the whole run in any width or, with `zoom`, so wide that a usual step can be read."""
    length = max(timeline.end - timeline.start, timedelta(seconds=1))
    time_format = _time_format(length, has_seconds=length < timedelta(minutes=10))

    def bar(who: str, span: Span) -> Bar:
        took = span.end - span.start
        has_room = not span.is_of_the_queue and (zoom or took / length > _SLIVER)
        return Bar(
            span,
            who,
            x=f"{100 * (span.start - timeline.start) / length:.3f}%",
            width=f"{max(100 * took / length, 0.001):.3f}%",  # With none, it would not be drawn.
            icon=_ICONS[span.result] * has_room,
            label=(span.task_id or words(span.result)) * has_room,
            result=words(span.result),
            when=span.start.astimezone().strftime(time_format),
            took="" if span.is_of_the_queue else short_duration(took),
        )

    lanes = [*timeline.agents.items(), *([("Queue", timeline.queue)] if timeline.queue else [])]
    spans = [span for _, own in lanes for span in own]
    usual = median([(span.end - span.start) / length for span in spans if span.task_id] or [1])
    zoomed = round(_READABLE_BAR / max(usual, _READABLE_BAR / _WIDEST))
    drawn = {span.result for span in spans}
    return RunChart(
        spend=_spend_line(run, steps, timeline.start, length),
        rows=[(who, [bar(who, span) for span in own]) for who, own in lanes],
        ticks=_ticks(timeline.start, length, max(zoomed * zoom, _WHOLE) // _TICK),
        legend=[(result, icon) for result, icon in _ICONS.items() if result in drawn],
        width=str(max(zoomed, _WHOLE)) if zoom else "100%",
        can_zoom=zoom or zoomed > _WHOLE / 3,
    )


def _spend_line(
    run: RunSummary, steps: list[StepRow], start: datetime, length: timedelta
) -> SpendLine | None:
    """Return the cost against the budget or, if no step reported one, the tokens against theirs."""
    if run.spend.cost_usd is not None:
        name, limit, in_words = "Spend", run.budget_usd, dollars(run.budget_usd)
        amounts = [step.cost_usd or 0 for step in steps]
    elif run.spend.tokens is not None:
        name, limit, in_words = "Tokens", run.max_tokens, f"{run.max_tokens:,}"
        amounts = [step.tokens or 0 for step in steps]
    else:
        return None
    top = max(limit, sum(amounts)) or 1
    points = ["M0,100"]
    for step, spent in zip(steps, accumulate(amounts), strict=True):
        points.append(
            f"H{100 * (step.created_at - start) / length:.3f}V{100 - 100 * spent / top:.1f}"
        )
    return SpendLine(name, "".join([*points, "H100"]), in_words, percent(100 - 100 * limit / top))


def _ticks(start: datetime, length: timedelta, most: int) -> list[tuple[str, str]]:
    """Return at most so many round local times, apart from any too near an end for its label."""
    seconds = length.total_seconds()
    whole_days = _DAY * (int(seconds / most / _DAY) + 1)
    gap = next((gap for gap in _TICK_SECONDS if seconds / gap <= most), whole_days)
    local = start.astimezone()
    since_midnight = local - local.replace(hour=0, minute=0, second=0, microsecond=0)
    first, margin = -since_midnight.total_seconds() % gap, 0.4 * seconds / most
    time_format = _time_format(length, has_seconds=gap < 60)
    return [
        (percent(100 * at / seconds), format((local + timedelta(0, at)).astimezone(), time_format))
        for number in range(most + 1)
        if margin <= (at := first + number * gap) <= seconds - margin
    ]


def _time_format(length: timedelta, *, has_seconds: bool) -> str:
    return "%a %H:%M" if length >= timedelta(days=1) else "%H:%M:%S" if has_seconds else "%H:%M"
