"""The morning's summary as text, for `catch-up` and the end of `crew`."""

from collections.abc import Iterator
from datetime import datetime
from textwrap import indent

import click

from cli.command import command
from cli.follow_ups import follow_up, for_caller
from cli.global_options import actor
from cli.options import Parsed, any_limit_option
from cli.output import Block, cell
from cli.plan_text import why_text
from notifications.reports.catch_up import PER_SECTION, CatchUp, catch_up, parse_since
from notifications.reports.decisions import Decision, Matter
from notifications.reports.happenings import Section
from notifications.reports.ready import ReadyTask, ReadyToLand
from notifications.waits.contact import explained
from notifications.waits.structs import Kind, PlanItem
from tasks.core.structs import Listing
from tasks.core.suggestions import Placeholder
from tasks.core.text import a_few, counted, cut
from tasks.core.times import now, short_duration
from tasks.workspace.config import TODO

_TITLE, _REASON, _WHOLE = 60, 140, 400


def catch_up_text(summary: CatchUp) -> list[Block]:
    lines = [summary.headline]
    if run := summary.crew:
        lines += [f"  {cell(line)}" for line in (run.headline, run.spending, *run.remarks)]
    if summary.needs_sync:
        stale = "Main has moved since the last sync, so this may be out of date."
        lines.append(f"  {stale} Run: {follow_up('sync')}")
    lines += _decide_lines(summary)
    lines += _ready_lines(summary.ready)
    if news := list(_news_lines(summary)):
        since = summary.since
        lines += [f"\nSince {since.astimezone():%a %d %b, %H:%M} ({cell(since)})", *news]
    return ["\n".join(lines)]


def _news_lines(summary: CatchUp) -> Iterator[str]:
    if unchanged := summary.unchanged.items:
        yield from _section_lines("Done with no change, which no check proves", summary.unchanged)
        task_id = unchanged[0].task_id
        again = follow_up("set-status", task_id, TODO, reopen=True, reason=Placeholder.WHY)
        yield f"  To have {task_id} done again: {again}"
    for heading, section in summary.on_main.items():
        yield from _section_lines(heading, section)
    if summary.loosened:
        yield "\nRules loosened"
    for rule in summary.loosened:
        where = f"main at {rule.commit[:12]}" if rule.commit else "in the file"
        yield f"  {cell(rule.text)} ({where})"
    if (upstream := summary.upstream) and (upstream.ahead or upstream.behind):
        yield f"\n{upstream.sentence}"
        if upstream.command:
            yield f"  To publish it: {upstream.command}"
    yield from _stuck_lines(summary.stuck)
    for heading, section in summary.the_rest.items():
        yield from _section_lines(heading, section)


def _decide_lines(summary: CatchUp) -> Iterator[str]:
    decide = summary.decide
    yield (
        f"\nDecide ({decide.total:,})"
        if decide.total
        else f"\nNo decision waits for {summary.reader}."
    )
    for row in decide.items:
        yield _task_label("Memory" if row.track else row.task_id, row.title) + _behind(row)
        for matter in row.matters:
            yield from _matter_lines(matter)
    if decide.truncated:
        yield f"  and {decide.total - len(decide.items):,} more, in: {_all_of_it()}"
    if any(row.deliveries for row in decide.items):
        yield f"  To record a delivery, see: {follow_up('audit', 'notifications')}"


def _behind(row: Decision) -> str:
    verb = "waits" if len(row.behind) == 1 else "wait"
    return f" ({counted(len(row.behind), 'task')} {verb} behind it)" if row.behind else ""


def _matter_lines(matter: Matter) -> Iterator[str]:
    why = " ".join(dict.fromkeys(map(explained, filter(None, [matter.text, matter.failure]))))
    yield f"    {matter.label}, {short_duration(now() - matter.since)}: {cut(cell(why), _WHOLE)}"
    # A question has a command for each of its answers.
    for suggested in matter.commands if matter.kind == Kind.QUESTION else matter.commands[:1]:
        yield f"      {for_caller(suggested)}"
    if matter.config:
        yield indent(f"Or, in the config:\n{indent(matter.config, '  ')}", " " * 6)


def _ready_lines(ready: ReadyToLand) -> Iterator[str]:
    if not ready.total:
        return
    yield f"\nReady to land ({ready.total:,})"
    yield from (f"  {for_caller(suggested)}" for suggested in ready.commands)
    yield from (f"  {cell(remark)}" for remark in ready.remarks)
    for task in ready.risky.items:
        yield f"\n{_sized(task)}"
        yield from (f"    Look: {cut(cell(risk.text), _WHOLE)}" for risk in task.risks)
        if task.summary:
            yield f"    Its builder says: {cut(cell(task.summary), _WHOLE)}"
        if task.holds_back:
            yield f"    Held back without it: {a_few(task.holds_back)}"
        yield from (f"      {for_caller(suggested)}" for suggested in task.commands)
    if left := ready.risky.total - len(ready.risky.items):
        yield f"\n  and {left:,} more to look at, in: {_all_of_it()}"
    if ready.others.items:
        yield ""
    yield from map(_sized, ready.others.items)
    if left := ready.others.total - len(ready.others.items):
        yield f"  and {left:,} more"


def _sized(task: ReadyTask) -> str:
    return _task_label(task.task_id, task.title) + (f" ({task.size})" if task.size else "")


def _stuck_lines(stuck: Listing[PlanItem]) -> Iterator[str]:
    if stuck.items:
        yield "\nStuck"
    for item in stuck.items:
        label = f"{item.kind.label} on {item.owner}, {short_duration(now() - item.since)}"
        name = "Memory" if item.kind == Kind.MEMORY_REVIEW else item.task_id
        yield f"{_task_label(name, item.title)}: {label}. {cut(why_text(item), _REASON)}"
        acting = [one for one in item.commands if not (one.looks or one.records_proof)]
        yield from (f"    {for_caller(suggested)}" for suggested in acting[:1])
    if stuck.truncated:
        yield f"  and {stuck.total - len(stuck.items)} more, in: {follow_up('coordinator', 'plan')}"


def _section_lines(heading: str, section: Section) -> Iterator[str]:
    yield f"\n{heading}"
    for item in section.items:
        yield f"{_task_label(item.task_id, item.title)}: {cut(cell(item.text), _REASON)}"
    if section.truncated:
        left = section.total - len(section.items)
        named = [*section.more, "…"] if left > len(section.more) else section.more
        yield f"  and {left} more: {', '.join(named)}"


def _task_label(name: str | None, title: str) -> str:
    return "  " + " ".join(filter(None, [name, cut(cell(title), _TITLE)]))


def _all_of_it() -> str:
    return follow_up("catch-up", limit="0", as_=actor().named_role)


@command("catch-up", schema="catch-up", text=catch_up_text, example="fairway catch-up --since 2d")
@click.option(
    "--since",
    type=Parsed("time", parse_since),
    help="How long ago, or a time (default: 12h, and further back for the crew's last night).",
)
@any_limit_option(default=PER_SECTION, help="Rows in each section; 0 for all.")
def catch_up_(since: datetime | None, limit: int) -> CatchUp:
    """See what needs you, what is ready to land, and what it cost.

    Risky work comes first, with its reasons. With no --as, it is for the coordinator. It only
    reads, so run `sync` first for what has landed.
    """
    return catch_up(since, actor().named_role, limit=limit)
