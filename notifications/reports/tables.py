"""A report as tables. Every cell is a number, a date or a name, so none can be a formula."""

from datetime import timedelta
from typing import NamedTuple

from notifications.reports.figures import Report
from tasks.core.times import short_duration

Cell = str | float | None


class ReportTable(NamedTuple):
    title: str
    columns: list[str]
    rows: list[list[Cell]]

    def readable(self) -> "ReportTable":
        """Return the table for people: seconds as `2d 4h`, and no underscores in its headings."""
        spans = [column.endswith("_seconds") for column in self.columns]
        return ReportTable(
            self.title,
            [column.removesuffix("_seconds").replace("_", " ") for column in self.columns],
            [
                [_span(cell) if span else cell for span, cell in zip(spans, row, strict=True)]
                for row in self.rows
            ],
        )


def tables(report: Report) -> dict[str, ReportTable]:
    """Return each figure's table, by the name of its field in the report."""
    spans = ["median_seconds", "p90_seconds"]
    cycle = report.cycle_time
    return {
        "finished_per_day": ReportTable(
            "Tasks finished per day",
            ["day", "finished", "cancelled"],
            [[str(row.day), row.finished, row.cancelled] for row in report.finished_per_day],
        ),
        "open_by_status": ReportTable(
            "Open work by status",
            ["day", *report.open_by_status[0].by_status],
            [[str(row.day), *row.by_status.values()] for row in report.open_by_status],
        ),
        "cycle_time": ReportTable(
            "Cycle time",
            ["tasks", *spans],
            [[cycle.count, cycle.median_seconds, cycle.p90_seconds]] if cycle.count else [],
        ),
        "review_wait": ReportTable(
            "Review wait by domain",
            ["domain", "reviews", *spans],
            [[r.domain, r.count, r.median_seconds, r.p90_seconds] for r in report.review_wait],
        ),
        "delivery_failures": ReportTable(
            "Delivery failures",
            ["domain", "failed", "delivered"],
            [[row.domain, row.failed, row.delivered] for row in report.delivery_failures],
        ),
        "evidence_results": ReportTable(
            "Evidence results",
            ["result", "observed", "reported"],
            [[str(row.result), row.observed, row.reported] for row in report.evidence_results],
        ),
    }


def _span(seconds: Cell) -> str:
    return short_duration(timedelta(seconds=float(seconds or 0)))
