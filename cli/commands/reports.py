"""What happened while the reader was away, and the figures of a period."""

from collections.abc import Iterator
from datetime import datetime

import click
from msgspec import structs

from cli.command import command
from cli.follow_ups import follow_up, for_caller
from cli.global_options import actor, format_option
from cli.options import Parsed
from cli.output import Block, Table, cell, cut
from cli.plan_text import folds_text, why_text
from notifications.reports import figures
from notifications.reports.catch_up import (
    DEFAULT_SINCE,
    PER_SECTION,
    CatchUp,
    Section,
    catch_up,
    parse_since,
)
from notifications.reports.costs import Costs
from notifications.reports.figures import DEFAULT_DAYS, Report, read_period
from notifications.reports.tables import cost_tables, tables
from notifications.waits.structs import Kind, PlanItem
from tasks.core.structs import Listing
from tasks.core.times import now, short_duration
from tasks.records.crew_runs import RunSummary

_TITLE, _REASON = 50, 140
_DEAREST_TASKS = 10


def _task_label(name: str | None, title: str) -> str:
    return "  " + " ".join(filter(None, [name, cut(cell(title), _TITLE)]))


def _wait_lines(heading: str, waits: Listing[PlanItem], *, with_commands: bool) -> Iterator[str]:
    if waits.items:
        yield f"\n{heading}"
    for item in waits.items:
        whose = "" if with_commands and item.kind != Kind.QUESTION else f" on {item.owner}"
        label = f"{item.kind.label}{whose}, {short_duration(now() - item.since)}"
        why = why_text(item) if item.kind == Kind.QUESTION else cut(why_text(item), _REASON)
        name = "Memory" if item.kind == Kind.MEMORY_REVIEW else item.task_id
        yield f"{_task_label(name, item.title)}: {label}. {why}"
        acting = [offer for offer in item.commands if not offer.looks and with_commands]
        for suggested in acting if item.kind == Kind.QUESTION else acting[:1]:
            yield f"    {for_caller(suggested)}"
    if waits.truncated:
        left = waits.total - len(waits.items)
        yield f"  and {left} more, in: {follow_up('coordinator', 'plan')}"


def _section_lines(heading: str, section: Section) -> Iterator[str]:
    yield f"\n{heading}"
    for item in section.items:
        yield f"{_task_label(item.task_id, item.title)}: {cut(cell(item.text), _REASON)}"
    if section.truncated:
        left = section.total - len(section.items)
        named = [*section.more, "…"] if left > len(section.more) else section.more
        yield f"  and {left} more: {', '.join(named)}"


def _run_lines(run: RunSummary) -> list[str]:
    return [cell(run.headline), *(f"  {cell(line)}" for line in [run.spending, *run.remarks])]


def catch_up_text(summary: CatchUp) -> list[Block]:
    lines = [*_run_lines(summary.crew), ""] if summary.crew else []
    lines.append(f"Since {summary.since.astimezone():%a %d %b, %H:%M} ({cell(summary.since)})")
    lines += _wait_lines("For you to decide", summary.decisions, with_commands=True)
    if not summary.decisions.total:
        lines.append(f"\nNo decision waits for {summary.reader}.")
    lines += [f"  {line}" for line in folds_text(summary.folds)]
    if summary.loosened:
        lines.append("\nRules loosened")
    for rule in summary.loosened:
        where = f"main at {rule.commit[:12]}" if rule.commit else "in the file"
        lines.append(f"  {cell(rule.text)} ({where})")
    lines += _wait_lines("Stuck", summary.stuck, with_commands=False)
    for heading, section in summary.sections.items():
        lines += _section_lines(heading, section)
    return ["\n".join(lines)]


@command("catch-up", schema="catch-up", text=catch_up_text, example="fairway catch-up --since 2d")
@click.option(
    "--since",
    type=Parsed("time", parse_since),
    default=DEFAULT_SINCE,
    show_default=True,
    help="How long ago, or a time.",
)
@click.option(
    "--limit",
    type=click.IntRange(0, 2**30),
    metavar="N",
    default=PER_SECTION,
    show_default=True,
    help="Rows in each section; 0 for all.",
)
def catch_up_(since: datetime, limit: int) -> CatchUp:
    """See what needs you, and what happened while you were away.

    With no --as, it is for the coordinator. It only reads, so run `sync` first for what has
    landed.
    """
    return catch_up(since, actor().named_role, limit=limit)


def _report_text(report: Report) -> list[Block]:
    finished = sum(day.finished for day in report.finished_per_day)
    blocks: list[Block] = [f"{report.since} to {report.until}, in local days: {finished} finished."]
    for table in tables(report).values():
        title, columns, rows = table.readable()
        blocks += [f"\n{title}", Table(columns, rows) if rows else "None in this period."]
    return [*blocks, *_costs_text(report.costs)]


def _costs_text(costs: Costs) -> Iterator[Block]:
    if costs.total.steps:
        yield f"\nThe crew: {costs.total.words}\nOf that, rework: {costs.rework.words}"
    dearest = structs.replace(costs, by_task=costs.by_task[:_DEAREST_TASKS])
    for table in cost_tables(dearest).values():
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
    example="fairway report --since 7d",
)
@click.option(
    "--since",
    default="",
    metavar="TIME",
    help=f"The first day, or how long ago (default: a period of {DEFAULT_DAYS} days).",
)
@click.option("--until", default="", metavar="TIME", help="The last day (default: today).")
def report(since: str, until: str) -> Report:
    """Show throughput, cycle time, review waits, failures and what the crew cost."""
    return figures.report(read_period(since, until))
