"""`/reports/`: a period's figures as charts, tables and CSV, and then the recipe library."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from django.http import HttpRequest, HttpResponse

from fairway_site.dashboard import charts
from fairway_site.dashboard.page import PAGE_SIZE, Context, download_of, explained, page
from fairway_site.dashboard.wording import words
from notifications.reports.costs import Costs, LandedCost
from notifications.reports.figures import (
    DEFAULT_DAYS,
    Durations,
    FirstRound,
    Period,
    Report,
    read_period,
    report,
)
from notifications.reports.tables import Cell, ReportTable, cost_tables, percentage, tables
from recipes.library.finding import recipes_and_files
from tasks.core.errors import Refusal, suggest
from tasks.core.spreadsheet import to_csv
from tasks.core.structs import listing
from tasks.core.text import counted
from tasks.records.crew import Spend

PERIODS = (7, DEFAULT_DAYS, 90)
BARS = 100
COST_BARS = 10
TABLE_ROWS = 92  # A longer table points to its CSV file.


class Figure(NamedTuple):
    name: str
    table: ReportTable
    shown: list[list[Cell]]
    chart: charts.Chart


class DateField(NamedTuple):
    label: str
    name: str
    value: str

    @property
    def type(self) -> str:
        """A browser empties a field of the type `date` that holds anything else."""
        return "date" if re.fullmatch(r"(\d{4}-\d\d-\d\d)?", self.value) else "text"


@page("reports.html")
def reports(request: HttpRequest) -> Context:
    asked = _asked(request)
    try:
        period, refusal = read_period(**asked), None
    except Refusal as error:
        # The form keeps what was typed, so that it can be put right.
        period, refusal = read_period(), error
    since, until = (asked["since"], asked["until"]) if refusal else map(str, period)
    figures = report(period)
    costs, landed, share = figures.costs, figures.landed_cost, figures.first_round.approved_share
    return {
        "report": figures,
        "refusal": refusal,
        "dates": [DateField("From", "since", since), DateField("To", "until", until)],
        "periods": [(days, read_period(days=str(days)) == period) for days in PERIODS],
        "command": suggest("report", **({} if refusal else asked)),
        "finished": sum(day.finished for day in figures.finished_per_day),
        "open": sum(figures.open_by_status[-1].by_status.values()),
        "first_round": "" if share is None else percentage(share),
        "failures": sum(row.failed for row in figures.delivery_failures),
        "figures": _figures(tables(figures), _charts(figures)),
        "costs": _figures(cost_tables(costs, landed), _cost_charts(period, costs, landed)),
        "table_rows": TABLE_ROWS,
        "titles": {row.task_id: row.title for row in costs.by_task},
        "recipes": listing(recipes_and_files(), PAGE_SIZE),
    }


@explained
def download(request: HttpRequest, name: str) -> HttpResponse:
    period = read_period(**_asked(request))
    figures = report(period)
    if not (table := (tables(figures) | cost_tables(figures.costs, figures.landed_cost)).get(name)):
        raise Refusal("figure_not_found", "The report has no such figure.")
    filename = f"{name}_{period.since}_{period.until}.csv"
    return download_of(to_csv(table.columns, table.rows), "text/csv", filename)


def _asked(request: HttpRequest) -> dict[str, str]:
    return {name: request.GET.get(name, "") for name in ("since", "until", "days")}


def _figures(by_name: dict[str, ReportTable], drawn: dict[str, charts.Chart]) -> list[Figure]:
    """Return each table with its chart. That of tasks is cut, since it grows with the plan."""
    return [
        Figure(
            name, table, table.rows[: TABLE_ROWS if name == "cost_by_task" else None], drawn[name]
        )
        for name, table in zip(by_name, map(ReportTable.readable, by_name.values()), strict=True)
    ]


def _charts(figures: Report) -> dict[str, charts.Chart]:
    finished = [(row.day, [row.finished, row.cancelled]) for row in figures.finished_per_day]
    still_open = [(row.day, list(row.by_status.values())) for row in figures.open_by_status]
    deliveries = [(row.domain, [row.failed, row.delivered]) for row in figures.delivery_failures]
    deliveries.sort(key=lambda row: row[1], reverse=True)
    slowest = sorted(figures.review_wait, key=lambda row: -(row.median_seconds or 0))
    evidence = [
        (row.result.label, [row.observed, row.reported]) for row in figures.evidence_results
    ]
    statuses = list(figures.open_by_status[0].by_status)
    return {
        "finished_per_day": charts.columns(["finished", "cancelled"], finished, levels=False),
        "open_by_status": charts.columns(statuses, still_open, levels=True),
        "cycle_time": _spans({"Start to finish": figures.cycle_time}),
        "first_round": _first_round_chart(figures.first_round),
        "review_wait": _cut(_spans({row.domain: row for row in slowest})),
        "delivery_failures": _cut(charts.stacked_rows(["failed", "delivered"], deliveries)),
        "evidence_results": charts.stacked_rows(["observed", "reported"], evidence),
    }


def _first_round_chart(first: FirstRound) -> charts.Chart:
    if first.approved_share is None:
        return charts.Chart([], [])
    counts = {"approved": first.approved, "sent_back": first.sent_back, "rejected": first.rejected}
    note = f"{percentage(first.approved_share)} of {counted(sum(counts.values()), 'task')}."
    return charts.share_rows(counts)._replace(note=note)


def _cost_charts(period: Period, costs: Costs, landed: LandedCost) -> dict[str, charts.Chart]:
    tasks = _dearest([(row.title, row) for row in costs.by_task])
    links = zip(tasks.bars, costs.by_task, strict=False)
    tracks = _dearest([(row.track or "No track", row) for row in costs.by_track])
    named = zip(tracks.bars, costs.by_track, strict=False)
    return {
        "cost_by_day": charts.cost_columns(period.days(), {row.day: row for row in costs.by_day}),
        "landed_cost": _landed_chart(landed),
        "cost_by_role": _dearest([(row.role, row) for row in costs.by_role]),
        "cost_of_rework": _dearest([(words(row.cause), row) for row in costs.by_rework]),
        "cost_by_track": tracks._replace(bars=[bar._replace(track=r.track) for bar, r in named]),
        "cost_by_task": tasks._replace(bars=[bar._replace(task_id=r.task_id) for bar, r in links]),
    }


def _dearest(rows: Sequence[tuple[str, Spend]]) -> charts.Chart:
    note = f"The dearest {COST_BARS} of {len(rows):,}." if len(rows) > COST_BARS else ""
    return charts.cost_rows(rows[:COST_BARS])._replace(note=note)


def _landed_chart(landed: LandedCost) -> charts.Chart:
    if not landed.tasks:
        return charts.Chart([], [], note="No task of the crew's landed in this period.")
    amounts = {"Median": landed.median_usd, "Mean": landed.mean_usd, "Highest": landed.highest_usd}
    chart = charts.amount_rows(amounts, is_partial=bool(landed.partly_priced_tasks))
    note = f"{counted(landed.tasks, 'task')} landed"
    if landed.unpriced_tasks:
        note += f", of which {landed.unpriced_tasks:,} reported no cost"
    return chart._replace(note=f"{note}.")


def _cut(chart: charts.Chart) -> charts.Chart:
    note = f"The worst {BARS} of {len(chart.bars):,}." if len(chart.bars) > BARS else ""
    return chart._replace(bars=chart.bars[:BARS], note=note)


def _spans(spans: dict[str, Durations]) -> charts.Chart:
    return charts.span_rows(
        [(name, s.median_seconds or 0, s.p90_seconds or 0) for name, s in spans.items() if s.count]
    )
