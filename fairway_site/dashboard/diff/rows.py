"""Which of a file's lines are shown, and how they pair up into rows."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby, zip_longest
from typing import NamedTuple

from fairway_site.dashboard.diff.paint import Stretch, changed_words, painted, syntax_of
from fairway_site.dashboard.diff.source import CONTEXT
from tasks.git.diffs import FileDiff, Line

MOST_LINES = 1000  # in one answer
STEP = 20  # lines that a click adds
_DEFINITION = re.compile(r"[A-Za-z_$]")  # as git finds a hunk's heading


class Cell(NamedTuple):
    line: Line
    html: str
    anchor: int  # the line at which a comment on it is recorded
    is_own: bool  # whether that is this very line


class Row(NamedTuple):
    """Side by side it may have two lines, and otherwise has one."""

    old: Cell | None
    new: Cell | None

    @property
    def line(self) -> int:
        """The line whose comments go under this row, or 0."""
        cell = self.new or self.old
        return cell.anchor if cell and cell.is_own else 0


class Gap(NamedTuple):
    """Lines that are not shown, by their places in the file's list of lines."""

    start: int
    stop: int
    length: int
    changed: int = 0
    heading: str = ""  # what the next line is in
    is_first: bool = False
    is_last: bool = False

    @property
    def window(self) -> str:
        return f"{self.start}-{self.stop}"

    @property
    def ways(self) -> list[tuple[str, str]]:
        """Each way to show more of it: a label, and the lines that it opens."""
        if self.start == self.stop:
            return []
        if self.changed:
            return [(f"Show more: {self.changed:,} changed lines are left", "")]
        steps = []
        if self.length > STEP and not self.is_first:
            steps.append((f"↓ {STEP} more", f"{self.start}-{self.start + STEP}"))
        if self.length > STEP and not self.is_last:
            steps.append((f"↑ {STEP} more", f"{self.stop - STEP}-{self.stop}"))
        return [*steps, (f"Show {self.length:,} unchanged lines", self.window)]


def rows_of(
    file: FileDiff,
    lines: Sequence[Line],
    *,
    window: range,
    opened: range,
    commented: Collection[int],
    split: bool,
) -> list[Row | Gap]:
    """Within `window`: the changed and the `commented` lines with their context, and `opened`."""
    anchors = _anchors(file, lines)
    wanted = {*opened}
    for place, line in enumerate(lines):
        if line.mark != " " or anchors[place] in commented:
            wanted.update(range(place - CONTEXT, place + CONTEXT + 1))
    for is_wanted, run in _runs(window, wanted):
        wanted.update(run if not is_wanted and len(run) <= CONTEXT else ())
    shown = [place for place in window if place in wanted][:MOST_LINES]
    cells = _cells(file, lines, shown, anchors)
    rows: list[Row | Gap] = []
    for is_shown, run in _runs(window, cells):
        rows += _paired([cells[place] for place in run], split) if is_shown else [_gap(lines, run)]
    return rows


def _anchors(file: FileDiff, lines: Sequence[Line]) -> list[int]:
    """A finding is on a line of the new file. For a removed line, that is the one that follows."""
    if file.is_deleted:
        return [line.old or 1 for line in lines]
    anchors, following = [], max((line.new or 1 for line in lines), default=1)
    for line in reversed(lines):
        anchors.append(following := line.new or following)
    return anchors[::-1]


def _runs(window: range, among: Collection[int]) -> list[tuple[bool, list[int]]]:
    return [(is_in, list(run)) for is_in, run in groupby(window, among.__contains__)]


def _cells(
    file: FileDiff, lines: Sequence[Line], shown: list[int], anchors: list[int]
) -> dict[int, Cell]:
    syntax: dict[int, list[Stretch]] = {}
    for path, marks, needed in ((file.old_path, " -", "-"), (file.path, " +", " +")):
        side = [place for place, line in enumerate(lines) if line.mark in marks]
        last = max((place for place in shown if lines[place].mark in needed), default=-1)
        up_to = sum(place <= last for place in side) - 1
        found = syntax_of(path, [lines[place].text for place in side], up_to=up_to)
        syntax |= zip(side, found, strict=True)
    words: dict[int, list[Stretch]] = {}
    for _is_context, run in groupby(shown, lambda place: lines[place].mark == " "):
        places = list(run)
        removed, added = ([place for place in places if lines[place].mark == mark] for mark in "-+")
        for old, new in zip(removed, added, strict=False):
            words[old], words[new] = changed_words(lines[old].text, lines[new].text)
    return {
        place: Cell(
            line=lines[place],
            html=painted(lines[place].text, syntax[place], words.get(place, ())),
            anchor=anchors[place],
            is_own=file.is_deleted or lines[place].mark != "-",
        )
        for place in shown
    }


def _paired(cells: list[Cell], split: bool) -> Iterator[Row | Gap]:
    before = None
    for is_context, run in groupby(cells, lambda cell: cell.line.mark == " "):
        group = list(run)
        if is_context:
            for cell in group:
                # Of a large file, only the changed parts were read.
                if before and (skipped := (cell.line.new or 0) - (before.line.new or 0) - 1):
                    yield Gap(0, 0, skipped)
                yield Row(cell, cell)
                before = cell
            continue
        before = None
        removed, added = ([cell for cell in group if cell.line.mark == mark] for mark in "-+")
        if split:
            yield from (Row(*pair) for pair in zip_longest(removed, added))
        else:
            yield from (
                *(Row(cell, None) for cell in removed),
                *(Row(None, cell) for cell in added),
            )


def _gap(lines: Sequence[Line], run: list[int]) -> Gap:
    start, stop = run[0], run[-1] + 1
    is_last = stop == len(lines)
    above = (lines[place].text for place in reversed(range(stop)) if not is_last)
    return Gap(
        start,
        stop,
        length=len(run),
        changed=sum(lines[place].mark != " " for place in run),
        heading=next((text[:100] for text in above if _DEFINITION.match(text)), ""),
        is_first=start == 0,
        is_last=is_last,
    )
