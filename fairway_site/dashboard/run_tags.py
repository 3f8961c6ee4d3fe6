"""The bars of a run's timeline, and their rows. In Python, because a night has hundreds."""

from django.template import Library
from django.utils.html import format_html
from django.utils.safestring import SafeString

from fairway_site.dashboard.run_chart import Bar
from fairway_site.dashboard.tags import brief, icon, task_link

register = Library()


@register.simple_tag
def run_bar(bar: Bar) -> SafeString:
    """A bar is HTML, so that its icon and its label drop out whole where they do not fit."""
    span = bar.span
    address = "/queue/" if span.is_of_the_queue else span.task_id and f"/tasks/{span.task_id}/"
    lines = (
        f"{span.task_id} {brief(span.title)}".strip(),
        f"{bar.result}: {brief(span.text, 300)}",
        " · ".join(filter(None, [bar.when, bar.took, span.cost])),
    )
    return format_html(
        '<foreignObject x="{}" width="{}" height="100%">'
        '<a{} data-result="{}" title="{}">{}{}</a></foreignObject>',
        bar.x,
        bar.width,
        address and format_html(' href="{}" tabindex="-1"', address),
        span.result,
        "\n".join(filter(None, lines)),
        bar.icon and icon(bar.icon),
        bar.label and format_html("<span>{}</span>", bar.label),
    )


@register.simple_tag
def run_row(bar: Bar) -> SafeString:
    span = bar.span
    task = span.task_id and task_link(span.task_id, span.title)
    cells = (bar.when, bar.who, bar.result, task, brief(span.text, 300), bar.took, span.cost)
    return format_html(f"<tr>{'<td>{}</td>' * len(cells)}</tr>", *cells)
