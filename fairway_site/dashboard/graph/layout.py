"""Placing boxes in their columns, so that arrows are short and cross few others."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate, pairwise
from statistics import fmean
from typing import NamedTuple

BOX_HEIGHT = 68
ROW_HEIGHT = 78
_LINE_HEIGHT = 9  # for an arrow that passes through a column
_SWEEPS = 3
_PULL = 6  # of an arrow that is to be straight, against 1 for any other

Link = tuple[str, str]  # a task, and one that waits for it


class Slot(NamedTuple):
    """A box or, in a later column than the box, the line that all its long arrows share."""

    key: str
    column: int


class Layout(NamedTuple):
    height: int
    middles: dict[Slot, int]  # each slot's height from the top
    routes: dict[Link, list[Slot]]


def lay_out(
    columns: Mapping[str, int],
    links: Sequence[Link],
    *,
    straight: Collection[Link],
    lowest: Collection[str],
) -> Layout:
    """Return where each box goes. Every link must lead to a later column.

    The boxes `lowest` go at the foot of their columns. Each sweep moves a column's slots towards
    their neighbours in the column before it, and then the sweep comes back from the other side.
    """
    routes = {
        (start, end): [
            *(Slot(start, column) for column in range(columns[start], columns[end])),
            Slot(end, columns[end]),
        ]
        for start, end in links
    }
    pulls = defaultdict[tuple[Slot, int], dict[Slot, int]](dict)  # by a slot and a side
    for link in sorted(routes, key=straight.__contains__):
        for left, right in pairwise(routes[link]):
            pulls[left, 1][right] = pulls[right, -1][left] = _PULL if link in straight else 1
    heights = {slot: _LINE_HEIGHT for route in routes.values() for slot in route}
    boxes = {Slot(key, column): ROW_HEIGHT for key, column in columns.items()}
    heights |= boxes
    stacks: list[list[Slot]] = [[] for _ in range(max(columns.values(), default=-1) + 1)]
    for slot in boxes | heights:
        stacks[slot.column].append(slot)
    height = max((sum(map(heights.__getitem__, stack)) for stack in stacks), default=0)
    middles = dict.fromkeys(heights, height / 2)

    def wanted(slot: Slot, side: int) -> float:
        near = pulls[slot, side]
        return (
            fmean([middles[other] for other in near], [*near.values()]) if near else middles[slot]
        )

    for side in (-1, *(1, -1) * _SWEEPS):
        for stack in stacks[::-side]:
            wishes = {slot: wanted(slot, side) for slot in stack}
            stack.sort(key=lambda slot: (slot in boxes and slot.key in lowest, wishes[slot]))
            sizes = [heights[slot] for slot in stack]
            middles |= zip(
                stack, _spread([wishes[slot] for slot in stack], sizes, height), strict=True
            )
    return Layout(height, {slot: round(middle) for slot, middle in middles.items()}, routes)


def _spread(wishes: Sequence[float], sizes: Sequence[int], height: int) -> list[float]:
    """Return the middles nearest to those wished for, in the same order, with no overlap."""
    packed = [foot - size / 2 for foot, size in zip(accumulate(sizes), sizes, strict=True)]
    runs: list[list[float]] = []  # Slots that touch move as one, by the mean of their shifts.
    for wish, middle in zip(wishes, packed, strict=True):
        runs.append([wish - middle])
        while len(runs) > 1 and fmean(runs[-2]) > fmean(runs[-1]):
            runs[-2:] = [runs[-2] + runs[-1]]
    room = height - sum(sizes)
    shifts = (min(max(fmean(run), 0), room) for run in runs for _ in run)
    return [middle + shift for middle, shift in zip(packed, shifts, strict=True)]
