"""A graph from top to bottom, for a card with no room for its columns. Sizes are pixels."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fairway_site.dashboard.graph.folding import SMALL
from fairway_site.dashboard.graph.nodes import Arrow, Box, Node

_TWO_LINES, _ONE_LINE = 46, 30
_GAP, _GAP_WITH_ARROW = 5, 16
_LANE, _ALL_LANES = 10, 72  # Many lanes move closer together.
_HEAD = 6  # the room for an arrow's head, between the lanes and the boxes


class Downward(NamedTuple):
    margin: int  # to the left of the boxes, for the arrows that pass others
    height: int
    box_height: int
    boxes: list[Box]
    arrows: list[Arrow]


def draw_downward(nodes: Sequence[Node]) -> Downward:
    """Give each node a row, below those that it needs."""
    rows = [*_each_after_its_needs(nodes)]
    row_of = {node.id: number for number, node in enumerate(rows)}
    links = [(row_of[other], row_of[node.id]) for node in rows for other in node.needs]
    to_the_next = {end for start, end in links if end == start + 1}
    box_height, tops = _ONE_LINE if len(rows) > SMALL else _TWO_LINES, [0]
    for number in range(1, len(rows)):
        tops.append(tops[-1] + box_height + (_GAP_WITH_ARROW if number in to_the_next else _GAP))
    lanes = _lanes({start: end for start, end in links if end > start + 1})
    count = max(lanes.values(), default=0)
    width = min(count * _LANE, _ALL_LANES)
    margin = width + _HEAD if lanes else 0

    def path(start: int, end: int) -> str:
        if end == start + 1:
            return f"M{margin + 16} {tops[start] + box_height}V{tops[end] - 1}m-4 -4l4 4l4 -4"
        x = width + 1 - lanes[start] * width // count
        out, into = tops[start] + box_height * 3 // 4, tops[end] + box_height // 3
        return f"M{margin} {out}H{x + 6}q-6 0 -6 6V{into - 6}q0 6 6 6H{margin - 1}m-4 4l4 -4l-4 -4"

    return Downward(
        margin=margin,
        height=tops[-1] + box_height,
        box_height=box_height,
        boxes=[Box(node, "0", top) for node, top in zip(rows, tops, strict=True)],
        arrows=sorted(Arrow(rows[a].on_chain and rows[b].on_chain, path(a, b)) for a, b in links),
    )


def _each_after_its_needs(nodes: Sequence[Node]) -> Iterator[Node]:
    """Yield the nodes in their order, but follow each line of work to its end before the next."""
    in_reverse = sorted(nodes, key=lambda node: not node.on_chain)[::-1]
    waiting, placed = defaultdict[str, list[Node]](list), set[str]()
    for node in in_reverse:
        for other in node.needs:
            waiting[other].append(node)
    free = [node for node in in_reverse if not node.needs]
    while free:
        yield (node := free.pop())
        placed.add(node.id)
        free += [other for other in waiting[node.id] if placed.issuperset(other.needs)]


def _lanes(last_rows: dict[int, int]) -> dict[int, int]:
    """Return the lane that each row's arrows share, from 1, given the last row that they reach."""
    lanes: dict[int, int] = {}
    for start, end in sorted(last_rows.items(), key=lambda span: span[1] - span[0]):
        taken = {lanes[other] for other in lanes if other < end and start < last_rows[other]}
        lanes[start] = min({*range(1, len(taken) + 2)} - taken)
    return lanes
