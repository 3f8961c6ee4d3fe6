"""`/reports/`: a period's figures as charts, tables and CSV, and then the recipe library."""

from django.http import HttpRequest, HttpResponse

from fairway_site.dashboard import charts
from fairway_site.dashboard.page import PAGE_SIZE, Context, download_of, explained, page
from notifications.reports.figures import (
    DEFAULT_DAYS,
    Durations,
    Period,
    Report,
    read_period,
    report,
)
from notifications.reports.tables import cost_tables, tables
from recipes.library.finding import recipes_and_files
from tasks.core.errors import Refusal, suggest
from tasks.core.spreadsheet import to_csv
from tasks.core.structs import listing

PERIODS = (7, DEFAULT_DAYS, 90)
BARS = 100
TABLE_ROWS = 92  # A longer table points to its CSV file.


@page("reports.html")
def reports(request: HttpRequest) -> Context:
    try:
        period, refusal = _period(request), None
    except Refusal as error:
        # The form stays, so that the dates can be put right.
        period, refusal = read_period(), error
    figures = report(period)
    drawn = _charts(figures)
    return {
        "report": figures,
        "refusal": refusal,
        "periods": [(days, f"{days}d", read_period(f"{days}d") == period) for days in PERIODS],
        "command": suggest("report", **({} if refusal else _asked(request))),
        "finished": sum(day.finished for day in figures.finished_per_day),
        "open": sum(figures.open_by_status[-1].by_status.values()),
        "failures": sum(row.failed for row in figures.delivery_failures),
        "figures": [
            (name, readable, len(readable.rows) > TABLE_ROWS, drawn[name])
            for name, table in tables(figures).items()
            for readable in [table.readable()]
        ],
        "costs": [
            (name, readable, readable.rows[:TABLE_ROWS])
            for name, table in cost_tables(figures.costs).items()
            for readable in [table.readable()]
        ],
        "titles": {row.task_id: row.title for row in figures.costs.by_task},
        "recipes": listing(recipes_and_files(), PAGE_SIZE),
    }


@explained
def download(request: HttpRequest, name: str) -> HttpResponse:
    period = _period(request)
    figures = report(period)
    if not (table := (tables(figures) | cost_tables(figures.costs)).get(name)):
        raise Refusal("figure_not_found", "The report has no such figure.")
    filename = f"{name}_{period.since}_{period.until}.csv"
    return download_of(to_csv(table.columns, table.rows), "text/csv", filename)


def _period(request: HttpRequest) -> Period:
    return read_period(**_asked(request))


def _asked(request: HttpRequest) -> dict[str, str]:
    return {name: request.GET.get(name, "") for name in ("since", "until")}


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
        "review_wait": _cut(_spans({row.domain: row for row in slowest})),
        "delivery_failures": _cut(charts.stacked_rows(["failed", "delivered"], deliveries)),
        "evidence_results": charts.stacked_rows(["observed", "reported"], evidence),
    }


def _cut(chart: charts.Chart) -> charts.Chart:
    note = f"The worst {BARS} of {len(chart.bars):,}." if len(chart.bars) > BARS else ""
    return chart._replace(bars=chart.bars[:BARS], note=note)


def _spans(spans: dict[str, Durations]) -> charts.Chart:
    return charts.span_rows(
        [(name, s.median_seconds or 0, s.p90_seconds or 0) for name, s in spans.items() if s.count]
    )
