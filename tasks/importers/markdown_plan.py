"""A plan in Markdown: a checklist as people, spec-kit and Kiro write it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from textwrap import dedent
from typing import NamedTuple

from tasks.core.errors import warn
from tasks.core.text import too_many
from tasks.importers.item_text import Span, dependencies, item_texts
from tasks.importers.plan_ids import origin_of, reference
from tasks.importers.record import Record
from tasks.importers.source import Source
from tasks.workspace.config import DONE, IN_PROGRESS, TODO

MOST_LINES = 500_000  # All are parsed before the first task is known.
_MARKS = {"": TODO, "~": TODO, "-": IN_PROGRESS, "/": IN_PROGRESS} | dict.fromkeys("xX✓✔✅", DONE)
LONGEST_SPAN = 200
# Two groups of parallel items need a dependency for each pair. If both are larger than this, the
# second group's first item waits for the first group, and the others wait for that item.
MOST_IN_A_GROUP = 20
# Quantifiers are possessive, so that no pattern goes back over a long line.
_BULLET = r"(?:[-*+]|\d{1,9}[.)])"
# A letter in brackets is a label such as `[P]`, and brackets before `(` are a link.
_ITEM = re.compile(rf"{_BULLET}\s*+\[ ?(?P<mark>[xX]|\W?) ?\](?!\()(?P<star>\\?\*(?!\S))?(.*)")
_STARTS_BLOCK = re.compile(rf"{_BULLET}\s|[>|]")
_HEADING = re.compile(r"(#{1,6})(?:\s|$)(.*)")
_RULE = re.compile(r"-{3,}+|={3,}+|\*{3,}+|_{3,}+")
_FENCE = re.compile(rf"(?:{_BULLET}\s++)?(`{{3,}}+(?!.*`)|~{{3,}}+)")
_FRONT_MATTER = re.compile(r"---[ \t]*+\n(?=[\w-]++:)(?:.*+\n)*?---[ \t]*+\n")
_UNDERLINES = {"=": 1, "-": 2}


class Line(NamedTuple):
    number: int
    indent: int
    text: str
    is_code: bool


@dataclass(slots=True, eq=False)
class Entry:
    """A heading or an item."""

    line: int
    text: str
    headings: tuple[str, ...]  # those that it is under, and itself if it is one
    mark: str | None = None  # what is in the checkbox, which a heading lacks
    starred: bool = False
    parent: "Entry | None" = None
    below: list[Line] = field(default_factory=list)

    @property
    def notes(self) -> str:
        return dedent("\n".join(" " * line.indent + line.text for line in self.below)).strip()


_BLANK = Line(0, 0, "", is_code=False)


def read(source: Source) -> Iterator[Record]:
    if source.unix_text.count("\n") > MOST_LINES:
        raise too_many(str(source.path), MOST_LINES, "lines")
    if not (entries := outline(source.unix_text)):
        raise source.unreadable("it has no checklist item such as `- [ ] Add a login page`")
    origin = origin_of(source.path)
    records: dict[Entry, Record] = {}
    numbered: dict[tuple[tuple[str, ...], str], Record] = {}  # by its headings and its number
    numbers: list[str] = []
    parallel = set()
    items = [entry for entry in entries if entry.mark is not None]
    texts = dict(zip(items, item_texts([item.text for item in items]), strict=True))
    for entry in entries:
        record = records[entry] = _record(entry, origin)
        record.nested_in = records[entry.parent] if entry.parent else None
        if entry.mark is None:
            continue
        number, title, is_parallel, tags = texts[entry]
        record.fields["title"] = [title]
        if tags := [*tags, "optional"] if entry.starred else tags:
            record.fields["tags"] = [tags]
        if is_parallel:
            parallel.add(record)
        if number:
            record.fields["id"] = [source.prefixed(number)]
            numbers.append(number)
            numbered[entry.headings, number] = record
        if not entry.parent or entry.parent.mark is None:
            # Kiro often writes 2.1 below 2 without indenting it.
            above = numbered.get((entry.headings, number.rpartition(".")[0]))
            record.nested_in = above or record.nested_in

    _add_dependencies(source, records, numbers)
    children = defaultdict[Record | None, list[Record]](list)
    for record in records.values():
        children[record.nested_in].append(record)
    for heading in (record for entry, record in records.items() if entry.mark is None):
        heading.fields["status"] = [DONE if all(map(_is_done, children[heading])) else TODO]
    if source.in_order:
        for siblings in children.values():
            _put_in_order(siblings, parallel)
    yield from records.values()


def _record(entry: Entry, origin: str) -> Record:
    record = Record(f"line {entry.line}")
    record.fields["title"] = [entry.text]
    record.fields["external_ref"] = [reference(origin, entry.headings)]
    if entry.mark is not None:
        record.fields["status"] = [_MARKS.get(entry.mark, f"[{entry.mark}]")]
    if entry.below and (notes := entry.notes):
        record.fields["notes"] = [notes]
    return record


def _add_dependencies(source: Source, records: dict[Entry, Record], numbers: list[str]) -> None:
    places = {number: place for place, number in reversed(list(enumerate(numbers)))}

    def within(span: Span) -> list[str]:
        if span.first == span.last:
            return [span.first]
        first, last = places.get(span.first), places.get(span.last)
        if first is None or last is None or not 0 < last - first < LONGEST_SPAN:
            return [f"{span.first} to {span.last}"]  # No task has this id, so it gets a warning.
        return numbers[first : last + 1]

    for entry, record in records.items():
        # Under a heading, a sentence with `depends on` is mostly about one of its items.
        below = entry.below if entry.mark is not None else []
        texts = [entry.text, *(line.text for line in below if not line.is_code)]
        spans = dict.fromkeys(span for text in texts for span in dependencies(text))
        if others := dict.fromkeys(number for span in spans for number in within(span)):
            record.fields["dependencies"] = [list(map(source.prefixed, others))]


def _is_done(record: Record) -> bool:
    return record.fields["status"] == [DONE]


def _put_in_order(siblings: list[Record], parallel: Collection[Record]) -> None:
    """Make each step wait for the step before it, and through that for all the earlier steps.

    A step that is done holds nothing up, so the next also waits for the last one that is not.
    """
    previous: list[Record] = []
    unfinished: list[Record] = []
    for step in _steps(siblings, parallel):
        waiting = [record for record in step if not _is_done(record)]
        passed_over = unfinished if all(map(_is_done, previous)) else []
        for record in step:
            record.after += previous
            record.fields.setdefault("dependencies", [])
        is_large = min(len(waiting), len(passed_over)) > MOST_IN_A_GROUP
        for record in waiting:
            record.after += waiting[:1] if is_large and record is not waiting[0] else passed_over
        previous, unfinished = step, waiting or unfinished


def _steps(siblings: list[Record], parallel: Collection[Record]) -> Iterator[list[Record]]:
    """Yield each run of parallel items as one step, and any other item as a step by itself."""
    for together, records in groupby(siblings, parallel.__contains__):
        group = list(records)
        yield from [group] if together else ([record] for record in group)


def outline(text: str) -> list[Entry]:
    """Return the items, and the headings with items directly under them, in the file's order.

    It reads a line at a time, because people indent lists in ways that a Markdown parser rejects.
    """
    entries: list[Entry] = []
    levels: dict[int, str] = {}
    heading: Entry | None = None
    open_items: list[tuple[int, Entry]] = []  # each with its indent
    follows_text = False
    for line in _with_hashes(_lines(text)):
        if not line.text and not line.is_code:
            follows_text = False
            continue
        in_item = bool(open_items) and line.indent > open_items[0][0]
        if not line.is_code and not in_item and (found := _HEADING.match(line.text)):
            level, title = len(found[1]), _without_closing_hashes(found[2])
            levels = {above: name for above, name in levels.items() if above < level} | {
                level: title
            }
            heading = Entry(line.number, title, tuple(levels.values())) if title else None
            entries += [heading] if heading else []
            open_items = []
            continue
        is_rule = not line.is_code and _RULE.fullmatch(line.text)
        item = None if line.is_code else _ITEM.match(line.text)
        is_wrapped = follows_text and not (item or is_rule or _STARTS_BLOCK.match(line.text))
        while line.text and not is_wrapped and open_items and open_items[-1][0] >= line.indent:
            open_items.pop()
        holder = open_items[-1][1] if open_items else heading
        if item:
            trail, mark = heading.headings if heading else (), item["mark"].strip()
            entries.append(Entry(line.number, item[3], trail, mark, bool(item["star"]), holder))
            open_items.append((line.indent, entries[-1]))
        elif holder and not is_rule:
            holder.below += [line] if follows_text else [_BLANK, line]
        follows_text = True
    parents = {entry.parent for entry in entries}
    return [entry for entry in entries if entry.mark is not None or entry in parents]


def _lines(text: str) -> Iterator[Line]:
    """Yield the lines, without the front matter and HTML comments, which a page does not show."""
    front = _FRONT_MATTER.match(text)
    hidden = front[0].count("\n") if front else 0
    fence, in_comment, opened = "", False, 0
    for number, whole in enumerate(text.split("\n")[hidden:], hidden + 1):
        content = whole.strip()
        indent = len(whole[: len(whole) - len(whole.lstrip())].expandtabs(4))
        if fence:
            if content.startswith(fence) and not content.strip(fence[0]):
                fence = ""
            yield Line(number, indent, content, is_code=True)
        elif in_comment or content.startswith("<!--"):
            opened = opened if in_comment else number
            in_comment = "-->" not in content
        else:
            if found := _FENCE.match(content):
                fence, opened = found[1], number
            yield Line(number, indent, content, is_code=bool(fence))
    if fence or in_comment:
        what = "code fence" if fence else "comment"
        warn(f"The {what} on line {opened} is never closed, so no item after it was read.")


def _with_hashes(lines: Iterator[Line]) -> list[Line]:
    """Return the lines, with each underlined heading rewritten to start with `#`."""
    found: list[Line] = []
    for line in lines:
        level = not line.is_code and _RULE.fullmatch(line.text) and _UNDERLINES.get(line.text[0])
        if level and found and _is_a_paragraph(found[-1], found[-2:-1]):
            found[-1] = found[-1]._replace(text=f"{'#' * level} {found[-1].text}")
        else:
            found.append(line)
    return found


def _is_a_paragraph(line: Line, before: list[Line]) -> bool:
    """Return whether the line is plain text that stands alone."""
    is_marked = any(kind.match(line.text) for kind in (_STARTS_BLOCK, _ITEM, _HEADING, _RULE))
    is_plain = bool(line.text) and not (line.is_code or line.indent or is_marked)
    return is_plain and not any(other.text and not _HEADING.match(other.text) for other in before)


def _without_closing_hashes(title: str) -> str:
    bare = title.rstrip("#")
    return (bare if bare.endswith(" ") else title).strip()
