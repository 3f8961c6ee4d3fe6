"""A report as tables. Every cell is a number, a date or a name, so none can be a formula."""

import re
from collections.abc import Iterable
from datetime import timedelta
from typing import NamedTuple

from notifications.reports.costs import Costs, LandedCost
from notifications.reports.figures import Report
from tasks.core.times import short_duration
from tasks.records.crew import NOT_REPORTED, Spend, dollars

Cell = str | float | None


class ReportTable(NamedTuple):
    title: str
    columns: list[str]
    rows: list[list[Cell]]

    def readable(self) -> "ReportTable":
        """Return the table for people: seconds as `2d 4h`, money as `$3.10`, and plain headings."""
        return ReportTable(
            self.title,
            [re.sub("_(seconds|usd)$", "", column).replace("_", " ") for column in self.columns],
            [[*map(_readable, self.columns, row)] for row in self.rows],
        )


def tables(report: Report) -> dict[str, ReportTable]:
    """Return each figure's table, by the name of its field in the report."""
    spans = ["median_seconds", "p90_seconds"]
    cycle, first = report.cycle_time, report.first_round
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
        "first_round": ReportTable(
            "Approved in the first round",
            ["approved", "sent_back", "rejected", "approved_share"],
            [[first.approved, first.sent_back, first.rejected, first.approved_share]]
            if first.approved_share is not None
            else [],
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


def cost_tables(costs: Costs, landed: LandedCost) -> dict[str, ReportTable]:
    """Return each table of costs, by the name of its CSV file."""
    figures = map(_reported, [landed.median_usd, landed.mean_usd, landed.highest_usd])
    return {
        "cost_by_day": _cost_table("Cost by day", "day", ((str(r.day), r) for r in costs.by_day)),
        "landed_cost": ReportTable(
            "Cost of a landed task",
            [
                *("tasks", "median_usd", "mean_usd", "highest_usd"),
                *("partly_priced_tasks", "unpriced_tasks"),
            ],
            [[landed.tasks, *figures, landed.partly_priced_tasks, landed.unpriced_tasks]]
            if landed.tasks
            else [],
        ),
        "cost_by_role": _cost_table("Cost by role", "role", ((r.role, r) for r in costs.by_role)),
        "cost_of_rework": _cost_table(
            "Cost of rework", "cause", ((r.cause.replace("_", " "), r) for r in costs.by_rework)
        ),
        "cost_by_track": _cost_table(
            "Cost by track", "track", ((r.track or "(none)", r) for r in costs.by_track)
        ),
        "cost_by_task": _cost_table(
            "Cost by task", "task", ((r.task_id, r) for r in costs.by_task)
        ),
    }


def _cost_table(title: str, column: str, sums: Iterable[tuple[str, Spend]]) -> ReportTable:
    return ReportTable(
        title,
        [column, "cost_usd", "steps", "unpriced_steps", "tokens", "cached_tokens"],
        [
            [
                *(name, _reported(spend.cost_usd), spend.steps, spend.unpriced_steps),
                *(_reported(spend.tokens), _reported(spend.cached_tokens)),
            ]
            for name, spend in sums
        ],
    )


def percentage(share: float) -> str:
    """Return a share as `67%`. Only all is 100%, and only none is 0%."""
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


def _reported(figure: float | None) -> Cell:
    return NOT_REPORTED if figure is None else figure


def _readable(column: str, cell: Cell) -> Cell:
    if isinstance(cell, str):
        return cell
    if column.endswith("_seconds"):
        return short_duration(timedelta(seconds=cell or 0))
    if column.endswith("_usd"):
        return dollars(cell)
    if column.endswith("_share"):
        return percentage(cell or 0)
    return f"{cell:,}" if column.endswith("tokens") else cell
