"""The figures of a period."""

from collections.abc import Iterator

import click
from msgspec import structs

from cli.command import command
from cli.global_options import format_option
from cli.output import Block, Table
from notifications.reports import figures
from notifications.reports.figures import DEFAULT_DAYS, Report, read_period
from notifications.reports.tables import cost_tables, tables

_DEAREST_TASKS = 10


def _report_text(report: Report) -> list[Block]:
    finished = sum(day.finished for day in report.finished_per_day)
    blocks: list[Block] = [f"{report.since} to {report.until}, in local days: {finished} finished."]
    for table in tables(report).values():
        title, columns, rows = table.readable()
        blocks += [f"\n{title}", Table(columns, rows) if rows else "None in this period."]
    return [*blocks, *_costs_text(report)]


def _costs_text(report: Report) -> Iterator[Block]:
    costs = report.costs
    if costs.total.steps:
        yield f"\nThe crew: {costs.total.words}\nOf that, rework: {costs.rework.words}"
    dearest = structs.replace(costs, by_task=costs.by_task[:_DEAREST_TASKS])
    for table in cost_tables(dearest, report.landed_cost).values():
        title, columns, rows = table.readable()
        if rows:
            yield f"\n{title}"
            yield Table(columns, rows)
    if left := len(costs.by_task) - len(dearest.by_task):
        yield f"{left} more not shown. --json has all."


@command(
    "report",
    schema="report",
    text=_report_text,
    params=[format_option("text")],
    example="fairway report --days 7",
)
@click.option(
    "--since",
    default="",
    metavar="TIME",
    help=f"The first day, or how long ago (default: a period of {DEFAULT_DAYS} days).",
)
@click.option("--until", default="", metavar="TIME", help="The last day (default: today).")
@click.option("--days", default="", metavar="N", help="How many days, counting the last.")
def report(since: str, until: str, days: str) -> Report:
    """Show throughput, cycle time, review waits, failures and what the crew cost."""
    return figures.report(read_period(since, until, days))
