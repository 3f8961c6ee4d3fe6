"""The small parts that pages are made of. In Python, because an include per row is slow."""

import re
from datetime import datetime, timedelta
from functools import cache, lru_cache
from typing import Any
from urllib.parse import quote

from django.core.paginator import Page
from django.template import Library
from django.urls import reverse
from django.utils.html import conditional_escape, escape, format_html
from django.utils.safestring import SafeString

from fairway_site.dashboard import charts, markup, wording
from fairway_site.dashboard.diff.paint import visible
from fairway_site.dashboard.diff.table import row_html
from fairway_site.dashboard.graph.nodes import icon_of
from notifications.waits.contact import explained
from notifications.waits.structs import Kind, NotificationRow, PlanItem
from recipes.context.packs.stored import PackRow
from tasks.core import times
from tasks.core.errors import ShellCommand, shown_program, suggest
from tasks.core.privacy import mask
from tasks.core.structs import Check, Listing
from tasks.core.suggestions import ONLY_TO_LOOK, Placeholder, Suggestion
from tasks.core.text import a_few, cut
from tasks.git import same_commit
from tasks.records.crew import dollars, short_client
from tasks.records.memory import TrackFact
from tasks.workspace.config import BLOCKED, CANCELLED, DONE, IN_PROGRESS, REVIEW, TODO

EXCERPT = 600
_FLAG = re.compile(r"(?<= )--[a-z-]{1,24}(?= |$)")
_ID = re.compile(r"(?<![^ ,])[A-Z]\w*-\d+[,.]?(?![^ A-Z])")
_PLACEHOLDER = re.compile("|".join(map(escape, Placeholder)))

register = Library()
register.filter(markup.markdown)
register.filter(markup.pack_lines)
register.filter(wording.words)
register.filter(wording.check_label)
register.filter(wording.tone)
register.filter(explained)
register.filter(wording.deed)
register.filter(wording.not_yet_green)
register.filter("masked", mask)
register.filter(charts.colour)
register.filter(row_html)
register.filter(icon_of)
register.filter(visible)
register.filter(same_commit)
register.filter(a_few)
register.filter(dollars)
register.filter(short_client)
register.simple_tag(shown_program)

_STATUS_ICONS = {name: name for name in (TODO, IN_PROGRESS, REVIEW, BLOCKED, CANCELLED)}
_STATUS_ICONS[DONE] = "ok"


@register.simple_tag
@cache
def icon(name: str) -> SafeString:
    return format_html(
        '<svg class="icon i-{0}" aria-hidden="true"><use href="#i-{0}"/></svg>', name
    )


# A page repeats a few of these many times. An enum's member reads differently from its value.
_remembered = lru_cache(maxsize=256, typed=True)


@register.simple_tag
@_remembered
def badge(name: str, label: str = "", tone: str = "") -> SafeString:
    """A state in words, with its stored name on hover."""
    tone = tone or wording.tone(name)
    html = '<span class="badge {}" title="{}">{}{}</span>'
    return format_html(html, tone, name, icon(tone), label or wording.words(name))


@register.simple_tag
@_remembered
def status(name: str, *, labelled: bool = True) -> SafeString:
    html = '<span class="status" title="{}">{}<span class="{}">{}</span></span>'
    shape = icon(_STATUS_ICONS.get(name, "other"))
    return format_html(html, name, shape, "" if labelled else "unseen", wording.words(name))


@register.simple_tag
@_remembered
def page_link(name: str, label: str, section: str) -> SafeString:
    """A link of the navigation, which is marked if it leads to this `section`."""
    current = SafeString(' aria-current="page"' if name == section else "")
    html = '<a href="{}"{}>{}<span>{}</span></a>'
    return format_html(html, reverse(name), current, icon(name), label)


@register.simple_tag
def freshness(pack: PackRow, asked_git: bool) -> SafeString:
    """A pack's badge. Only git can tell that one is fresh."""
    return badge("unknown" if pack.freshness == "fresh" and not asked_git else pack.freshness)


@register.simple_tag
def task_link(task_id: str, title: str = "") -> SafeString:
    # An id holds no character that a URL must quote.
    html = '<a class="task" href="/tasks/{0}/"><span class="id">{0}</span> <bdi>{1}</bdi></a>'
    return SafeString(html.format(escape(task_id), escape(brief(title))))


@register.simple_tag
def subject_link(row: PlanItem, kind: Kind) -> SafeString:
    """What a wait is about: a task, the queue, a memory, an agent, or a tracker, with no page."""
    if row.task_id:
        return task_link(row.task_id, row.title)
    if kind == Kind.TRACKER_FAILED:
        return format_html("<b>{}</b>", row.title)
    address = f"/memory/?track={quote(row.track)}" if row.track else "/agents/"
    address = "/queue/" if kind == Kind.AWAITING_MERGE else address
    return format_html('<a class="task" href="{}">{}</a>', address, brief(row.title, 200))


@register.simple_tag
def column(bar: charts.Bar, chart: charts.Chart) -> SafeString:
    """One column of a chart, with its figures on hover."""
    place = f'x="{bar.position}" width="{chart.bar_width}"'
    rects = [
        f'<rect data-series="{escape(charts.colour(series, chart.series))}" {place} '
        f'y="{start}" height="{size}"/>'
        for series, start, size in bar.parts
    ]
    if bar.is_unknown:
        rects.append(f'<rect data-series="not reported" {place} height="100%"/>')
    return SafeString(f"<g><title>{escape(bar.summary)}</title>{''.join(rects)}</g>")


@register.simple_tag
def panel(path: str, query: str = "") -> SafeString:
    """The attributes of a part that loads by itself, and again whenever the page has."""
    return format_html(
        'hx-get="{}{}" hx-trigger="load, refreshed from:body" hx-swap="innerMorph" '
        'hx-sync="queue last" hx-morph-skip',
        path,
        query,
    )


@register.simple_tag
def remedy(row: PlanItem) -> SafeString:
    """The commands of any row that has them, and the lines that would mend it in the config."""
    parts = [suggestion(suggested) for suggested in row.commands]
    if row.config:
        parts.append(_command(row.config, "Or, in the config"))
    return SafeString(f'<div class="commands">{"".join(parts)}</div>')


@register.simple_tag
def suggestion(suggested: Suggestion) -> SafeString:
    return _command(suggested.to_paste, suggested.label, looks=suggested.looks)


@register.simple_tag
def command(text: str, purpose: str = "", looks: bool = False) -> SafeString:
    return _command(text, ONLY_TO_LOOK if looks else wording.words(purpose), looks=looks)


def _command(text: str, label: str, *, looks: bool = False) -> SafeString:
    # A browser would break a line at a flag's hyphens.
    marked = _FLAG.sub(r"<span>\g<0></span>", escape(ShellCommand(text).text()))
    marked = whole_ids(SafeString(marked)) if "," in marked else marked
    code = _PLACEHOLDER.sub(r"<b>\g<0></b>", marked)
    kind, heading = " looks" if looks else "", label and f"<span>{escape(label)}</span>"
    return SafeString(
        f'<div class="command{kind}" data-copyable>{heading}<code>{code}</code>'
        '<button class="copy" type="button" aria-label="Copy the command" title="Copy">'
        f"{icon('copy')}</button></div>"
    )


@register.simple_tag
def fairway(*words: str, purpose: str = "", looks: bool = False, **options: object) -> SafeString:
    """A command to copy, quoted for the shell: `{% fairway "claim" task.id %}`."""
    return command(suggest(*words, **options), purpose, looks)


@register.filter
def brief(text: str, length: int = 140) -> str:
    """Like `truncatechars`, which takes a step of Python for each character."""
    text = text.replace("\n> ", " ")  # On one line, the marks of a quotation are only noise.
    return cut(text, length)


@register.filter
def with_code(sentence: str) -> SafeString:
    """One of Fairway's own sentences, with what it has in backticks as code."""
    return SafeString(re.sub("`([^`]+)`", r"<code>\1</code>", whole_ids(sentence)))


@register.filter
def whole_ids(text: str) -> SafeString:
    """Mark the ids in a text, which a browser would break at their hyphens."""
    return SafeString(_ID.sub(r'<bdi class="whole">\g<0></bdi>', conditional_escape(text)))


@register.filter
def with_links_to(sentence: str, facts: list[TrackFact]) -> SafeString:
    """A sentence in which each fact that it names leads to its place in a timeline."""
    html: str = escape(sentence)
    for fact in facts:
        link = '<a href="/tasks/{0}/?fact={1}#fact-{1}">{2}</a>'
        html = html.replace(escape(fact), format_html(link, fact.task_id, fact.id, fact))
    return SafeString(html)


@register.filter
def cause(reason: str) -> SafeString:
    """What a wait is about. A failure reads as words, with its stored phrase on hover."""
    said = explained(reason)
    return format_html('<bdi title="{}">{}</bdi>', reason if said != reason else "", said)


@register.filter
def via(row: NotificationRow) -> str:
    """`via codex agents:1.0`, for any row with a provider and a target."""
    address = f"{row.provider} {row.target}".strip()
    return address and f"via {brief(address)}"


@register.filter
def ago(moment: datetime) -> SafeString:
    """`3h ago` or `in 2d`."""
    span = times.now() - moment
    if abs(span) < timedelta(minutes=1):
        return _time(moment, "just now" if span >= timedelta() else "in <1m")
    unit = times.short_duration(span).split()[0]
    return _time(moment, f"{unit} ago" if span > timedelta() else f"in {unit}")


@register.filter
def age(moment: datetime) -> SafeString:
    """How long since: `2d 4h`. It has no seconds, which would be wrong by the time it is read."""
    minutes = (times.now() - moment) // timedelta(minutes=1)
    return _time(moment, times.short_duration(timedelta(minutes=minutes)) if minutes else "<1m")


@register.filter
def clock(moment: datetime) -> SafeString:
    """`Tue 03:00`."""
    return _time(moment, f"{moment.astimezone():%a %H:%M}")


@register.filter
def duration(seconds: float) -> str:
    if seconds < 10 or seconds > timedelta.max.days:
        return f"{seconds:.2g}s"
    return times.short_duration(timedelta(seconds=seconds if seconds < 600 else seconds // 60 * 60))


@register.filter
def abbreviated(commit: str) -> str:
    return commit[:12] if re.fullmatch("[0-9a-f]+", commit) else commit


@register.filter
def worst_first(checks: list[Check]) -> list[Check]:
    return sorted(checks, key=lambda check: -check.outcome.rank)


@register.filter
def entries(mapping: dict[str, object]) -> list[tuple[str, object]]:
    """In a template, `mapping.items` would be the value of a user's key of that name."""
    return list(mapping.items())


@register.filter
def get(mapping: dict[str, str], key: str) -> str:
    return mapping[key]


@register.filter
def left_out(some: Listing[Any]) -> int:
    return some.total - len(some.items)


@register.filter
def numbers(page: Page[Any]) -> list[int | None]:
    """Those of the pages that a pager links to, with None where it skips some."""
    near = page.paginator.get_elided_page_range(page.number, on_each_side=1, on_ends=1)
    return [number if isinstance(number, int) else None for number in near]


@register.filter
def count(number: int) -> str:
    return f"{number:,}"


@register.filter
def in_brackets(number: int) -> str:
    """The start of a title, which `live.js` keeps current in a hidden tab."""
    return f"({number}) " if number else ""


@register.filter
def user_text(value: object) -> SafeString:
    """A user's text as it was typed. The rest of a long one is behind a click."""
    text = ", ".join(value) if isinstance(value, list) else str(value)
    if len(text) <= EXCERPT:
        return format_html('<div class="text">{}</div>', text)
    return format_html(
        '<details class="long"><summary><span class="text">{}…</span></summary>'
        '<div class="text">{}{}</div></details>',
        text[: EXCERPT // 2],
        text[: markup.LONGEST],
        "… (fairway task-detail has the rest)" if len(text) > markup.LONGEST else "",
    )


def _time(moment: datetime, text: str) -> SafeString:
    exact = f"{moment.astimezone():%Y-%m-%d %H:%M:%S %Z}"
    stamp = moment.isoformat(timespec="seconds")
    return SafeString(f'<time datetime="{stamp}" title="{exact}">{escape(text)}</time>')
