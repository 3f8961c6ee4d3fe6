"""A graph as SVG. Heights are pixels, and widths are shares, so that it stretches to its card."""

from itertools import pairwise
from typing import NamedTuple

from fairway_site.dashboard.graph.downward import Downward, draw_downward
from fairway_site.dashboard.graph.folding import Graph
from fairway_site.dashboard.graph.layout import BOX_HEIGHT, ROW_HEIGHT, Slot, lay_out
from fairway_site.dashboard.graph.nodes import Arrow, Box, Node

# In the units of the arrows' paths.
_STEP = 190
_BOX_WIDTH = 156
_FEWEST_LOOSE_COLUMNS = 3
_ABOVE_LOOSE = 26


class Drawing(NamedTuple):
    columns: int
    width: int
    height: int
    box_width: str
    box_height: int
    boxes: list[Box]
    arrows: list[Arrow]  # The longest chain's are last, and so on top.
    loose_top: int  # where the loose nodes begin, or 0 unless there are both kinds
    downward: Downward

    @property
    def has_asides(self) -> bool:
        return any(box.node.is_aside for box in self.boxes)


def draw(graph: Graph) -> Drawing:
    """Return the boxes and arrows. Loose nodes go in rows under the others."""
    chain = {node.id for node in graph.nodes if node.on_chain}
    links = [(other, node.id) for node in graph.nodes for other in node.needs]
    marked = {link for link in links if chain.issuperset(link)}
    layout = lay_out(graph.columns, links, straight=marked, lowest=graph.folds)
    loose = [node.id for node in graph.nodes if node.id not in graph.columns]
    places = {
        key: (column, layout.middles[Slot(key, column)]) for key, column in graph.columns.items()
    }
    top = layout.height + _ABOVE_LOOSE if graph.columns else 0
    in_a_row = max([_FEWEST_LOOSE_COLUMNS, *(column + 1 for column in graph.columns.values())])
    for number, key in enumerate(loose):
        row, column = divmod(number, in_a_row)
        places[key] = column, top + row * ROW_HEIGHT + ROW_HEIGHT // 2
    columns = max(column for column, _ in places.values()) + 1
    width = (columns - 1) * _STEP + _BOX_WIDTH

    def box(node: Node) -> Box:
        column, middle = places[node.id]
        return Box(node, f"{column * _STEP / width:.3%}", middle - BOX_HEIGHT // 2)

    ordered = sorted(
        graph.nodes, key=lambda node: (node.id in loose, node.id not in loose and places[node.id])
    )
    return Drawing(
        columns=columns,
        width=width,
        height=max(layout.height, *(middle + ROW_HEIGHT // 2 for _, middle in places.values())),
        box_width=f"{_BOX_WIDTH / width:.3%}",
        box_height=BOX_HEIGHT,
        boxes=[box(node) for node in ordered],
        arrows=sorted(
            Arrow(link in marked, _path([(slot.column, layout.middles[slot]) for slot in route]))
            for link, route in layout.routes.items()
        ),
        loose_top=top - 4 if loose and top else 0,
        downward=draw_downward(ordered),
    )


def _path(points: list[tuple[int, int]]) -> str:
    """Return an arrow that bends between columns, and runs straight through those on its way."""
    column, y = points[0]
    path = f"M{column * _STEP + _BOX_WIDTH} {y}"
    for (_, y), (column, next_y) in pairwise(points):
        start, end = (column - 1) * _STEP + _BOX_WIDTH, column * _STEP - 6
        bend = (start + end) // 2
        path += f"H{start}C{bend} {y} {bend} {next_y} {end} {next_y}"
    return f"{path}h5m-4 -4l4 4l-4 4"
