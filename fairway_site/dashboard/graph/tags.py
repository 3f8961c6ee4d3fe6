"""A graph's boxes and arrows. In Python, because a page has each of them twice."""

from html import escape

from django.template import Library
from django.utils.safestring import SafeString

from fairway_site.dashboard.graph.nodes import Arrow, Box, Node, icon_of
from fairway_site.dashboard.tags import brief, icon

register = Library()


@register.simple_tag
def graph_arrows(arrows: list[Arrow]) -> SafeString:
    heavy = ' class="on-chain"'
    return SafeString("".join(f'<path{heavy * on_chain} d="{path}"/>' for on_chain, path in arrows))


@register.simple_tag
def graph_boxes(boxes: list[Box], width: str, height: int, current_id: str) -> SafeString:
    return SafeString(
        "".join(
            f'<foreignObject x="{x}" y="{y}" width="{width}" height="{height}">'
            f"{_link(node, current_id)}</foreignObject>"
            for node, x, y in boxes
        )
    )


def _link(node: Node, current_id: str) -> str:
    classes = " on-chain" * node.on_chain + " aside" * node.is_aside
    title = escape(brief(node.title))
    if not node.state:
        where, note = f"<small> {node.where}</small>", node.note and f" <b>{node.note}</b>"
        return (
            f'<a class="node fold{classes}" href="{escape(node.address)}">{title}{where}{note}</a>'
        )
    key, state = escape(node.id), node.state.label
    current = ' aria-current="true"' * (node.id == current_id)
    return (
        f'<a class="node{classes}" data-standing="{node.state}" href="/tasks/{key}/" '
        f'title="{key} {title} ({state})"{current}><span class="head">{icon(icon_of(node.state))}'
        f"<b>{key}</b> <span>{state}</span></span> <bdi>{title}</bdi></a>"
    )
