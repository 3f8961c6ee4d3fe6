"""Laying out a task's dependencies: a column for each step, with work flowing to the right."""

from typing import NamedTuple

from tasks.core.structs import listing
from tasks.records.backlog import Card
from tasks.records.relations import Neighbourhood

WIDTH = 700
WIDEST_BOX = 236
BOX_HEIGHT = 50
COLUMN_GAP = 32
ROW_HEIGHT = 66
_ROW_GAP = ROW_HEIGHT - BOX_HEIGHT


class Box(NamedTuple):
    x: int
    y: int
    card: Card | None
    left_out: int = 0  # for a box with no card, how many it stands for
    query: str = ""  # and what finds them all on /tasks/


class Picture(NamedTuple):
    width: int
    height: int
    box_width: int
    box_height: int
    boxes: list[Box]
    arrows: list[str]  # SVG paths


def picture(task: Card, around: Neighbourhood) -> Picture | None:
    if not around.links:
        return None
    columns = [*reversed(around.needs), listing([task]), *around.needed_by]
    step = min(WIDEST_BOX + COLUMN_GAP, (WIDTH + COLUMN_GAP) // len(columns))
    tallest = max(len(column.items) + column.truncated for column in columns)
    boxes = []
    for index, column in enumerate(columns):
        cards: list[Card | None] = [*column.items, *[None] * column.truncated]
        # Whole rows, so that the gaps between rows are free across all the columns.
        top = (tallest - len(cards)) // 2 * ROW_HEIGHT + _ROW_GAP
        is_left = index < len(around.needs)
        nearer = ",".join(item.id for item in columns[index + (1 if is_left else -1)].items)
        query = f"{'needed_by' if is_left else 'needs'}={nearer}"
        boxes += [
            Box(
                index * step + COLUMN_GAP // 2,
                top + row * ROW_HEIGHT,
                card,
                column.total - len(column.items),
                query,
            )
            for row, card in enumerate(cards)
        ]
    width = step - COLUMN_GAP
    placed = {box.card.id: box for box in boxes if box.card}
    pairs = [(placed[first], placed[then]) for first, then in around.links]
    return Picture(
        width=step * len(columns),
        height=tallest * ROW_HEIGHT + _ROW_GAP,
        box_width=width,
        box_height=BOX_HEIGHT,
        boxes=boxes,
        arrows=[_arrow(start, end, width) for start, end in pairs],
    )


def _arrow(start: Box, end: Box, box_width: int) -> str:
    y1, y2 = start.y + BOX_HEIGHT // 2, end.y + BOX_HEIGHT // 2
    x1, x2 = start.x + box_width, end.x - 1
    head = f"H{x2}m-4 -4l4 4l-4 4"
    if end.x - x1 == COLUMN_GAP:
        bend = (x1 + x2) // 2 - 3
        return f"M{x1} {y1}C{bend} {y1} {bend} {y2} {x2 - 6} {y2}{head}"
    # A straight line would run behind other boxes, so this one goes between the rows.
    lane = end.y - _ROW_GAP // 2 if y1 <= y2 else end.y + BOX_HEIGHT + _ROW_GAP // 2
    into, out = (6 if lane > y1 else -6), (6 if y2 > lane else -6)
    way = 6 if x2 > x1 else -6
    return (
        f"M{x1} {y1}h2q6 0 6 {into}V{lane - into}q0 {into} {way} {into}"
        f"H{x2 - 13 - way}q{way} 0 {way} {out}V{y2 - out}q0 {out} 6 {out}{head}"
    )
