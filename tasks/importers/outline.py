"""The outline of a Markdown plan: its headings and items, and the lines that belong to each.

It is read a line at a time, because people indent lists in ways that a Markdown parser rejects.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise, takewhile
from typing import NamedTuple

from tasks.importers.item_text import task_heading

# Quantifiers are possessive, so that no pattern goes back over a long line.
BULLET = r"(?:\\?[-*+]|[•◦▪‣·\u2013\u2014]|\d{1,9}\\?[.)])"
# A letter in brackets is a label such as `[P]`, and brackets before `(` are a link. Editors escape
# brackets, and chats drop bullets. With no bullet, `[*]` is a footnote and `[x]:` names a link.
ITEM = re.compile(
    rf"(?:>\s*+){{0,5}}(?:{BULLET}\s*+|(?=\\?\[\s?[xX✓✔✅]?\s?\\?\]\s|[☐☑☒]))"
    r"(?:\\?\[ ?(?P<mark>[xX]|[^\w\\]?) ?\\?\](?!\()|(?P<box>[☐☑☒])\ufe0f?)"
    r"(?P<star>\\?\*(?!\S))?(?P<text>.*)"
)
STEP = re.compile(rf"(?i)(?:#++\s++|{BULLET}\s++)?[*_]{{0,3}}step\s++\d")
STARTS_BLOCK = re.compile(rf"{BULLET}\s|[>|]|#++\s")
HEADING = re.compile(r"(#{1,6})(?:\s|$)(.*)")
_RULE = re.compile(r"-{3,}+|={3,}+|\*{3,}+|_{3,}+")
_FENCE = re.compile(rf"(?:{BULLET}\s++)?(`{{3,}}+(?!.*`)|~{{3,}}+)")
_FRONT_MATTER = re.compile(r"---[ \t]*+\n(?=[\w-]++:)(?:.*+\n)*?---[ \t]*+\n")
_UNDERLINES = {"=": 1, "-": 2}

Warn = Callable[[int, str], None]


class Line(NamedTuple):
    number: int
    indent: int  # In a fence it is the fence's own, and any more is a part of the text.
    text: str
    is_code: bool = False


@dataclass(slots=True, eq=False)
class Entry:
    """A heading or an item."""

    line: int
    text: str
    headings: tuple[str, ...]  # those that it is under, and itself if it is one
    indent: int = -1  # A heading is to the left of all its lines.
    mark: str | None = None  # what is in the checkbox, which a heading lacks
    starred: bool = False
    parent: "Entry | None" = None
    above: "Entry | None" = None  # the heading that a heading is under
    is_whole: bool = False  # a heading that is one task, whose items are its steps
    is_ticked_off: bool = False  # a whole task that the plan's overview has a tick for
    below: list[Line] = field(default_factory=list)


def outline(text: str, warn: Warn) -> list[Entry]:
    """Return the headings and items in order. The first has no title, and holds the opening."""
    sections = _sections(_with_hashes(visible_lines(text, warn)))
    tasks = [lines for heading, lines in sections if task_heading(heading.text)]
    has_steps = any(_is_step(line) for lines in tasks for line in lines)
    entries = []
    for heading, lines in _with_subsections(sections, has_steps):
        entries.append(heading)
        if heading.is_whole:
            heading.below = [line for line in lines if not is_rule(line)]
        else:
            entries += _items(heading, lines)
    return entries


def as_text(lines: Iterable[Line], item_indent: int = -1) -> str:
    """Return the lines as Markdown, without the indent that put them under an item."""
    lines = list(lines)
    inside = list(takewhile(lambda line: not line.text or line.indent > item_indent, lines))
    margin, texts = min((line.indent for line in inside if line.text), default=0), [""]
    for place, line in enumerate(lines):
        indent = line.indent - (margin if place < len(inside) else item_indent)
        if line.text or line.is_code or texts[-1]:
            texts.append(line.text and " " * indent + line.text)
    return "\n".join(texts).strip("\n")


def item_in(line: Line) -> re.Match[str] | None:
    return None if line.is_code else ITEM.match(line.text)


def mark_of(item: re.Match[str]) -> str:
    """Return what is in an item's checkbox, which is nothing if it is open."""
    return ("" if item["box"] == "☐" else "x") if item["box"] else item["mark"].strip()


def _is_step(line: Line) -> bool:
    item = item_in(line)
    return not line.is_code and bool(STEP.match(item["text"].strip() if item else line.text))


def is_rule(line: Line) -> bool:
    return not line.is_code and bool(_RULE.fullmatch(line.text))


def _sections(lines: list[Line]) -> list[tuple[Entry, list[Line]]]:
    """Return each heading with its lines, of which the first is the heading's own."""
    sections = [(Entry(1, "", ()), [Line(0, 0, "")])]
    levels: dict[int, Entry] = {}
    list_indent = None  # of the item that the line may be a part of
    for line in lines:
        if line.text and (list_indent is None or line.indent <= list_indent):
            list_indent = line.indent if item_in(line) else None
            if not line.is_code and (found := HEADING.match(line.text)):
                level, title = len(found[1]), _without_closing_hashes(found[2])
                levels = {outer: entry for outer, entry in levels.items() if outer < level}
                above = levels[max(levels)] if levels else None
                trail = (*(above.headings if above else ()), title)
                levels[level] = Entry(line.number, title, trail, above=above)
                sections.append((levels[level], []))
        sections[-1][1].append(line)
    return sections


def _with_subsections(
    sections: list[tuple[Entry, list[Line]]], has_steps: bool
) -> list[tuple[Entry, list[Line]]]:
    """Return each heading with the lines below it. A whole task takes in its subsections.

    A heading such as `Task 3: …` is whole if the plan has steps, or if it has no checkbox.
    """
    owners: dict[Entry | None, Entry] = {}
    parts: dict[Entry, list[tuple[Entry, list[Line]]]] = {}
    for heading, lines in sections:
        owner = None if task_heading(heading.text) else owners.get(heading.above)
        if owner or task_heading(heading.text):
            owners[heading] = owner or heading
        parts.setdefault(owner or heading, []).append((heading, lines))
    found = []
    for heading, own in parts.items():
        below = [line for _heading, lines in own for line in lines][1:]
        if heading in owners and (has_steps or any(map(_is_step, below)) or _no_items(below)):
            heading.is_whole = True
            found.append((heading, below))
        else:
            found += [(part, lines[1:]) for part, lines in own]
    return found


def _no_items(lines: list[Line]) -> bool:
    return not any(map(item_in, lines))


def _items(heading: Entry, lines: list[Line]) -> list[Entry]:
    """Return the items among a heading's lines, and give each other line to its entry."""
    items: list[Entry] = []
    open_items: list[Entry] = []
    holder, follows_text = heading, False
    for line, following in pairwise([*lines, Line(0, 0, "")]):
        if not line.text:
            holder.below.append(line)
            follows_text = False
            continue
        item = item_in(line)
        is_block = item or line.is_code or is_rule(line) or STARTS_BLOCK.match(line.text)
        if is_block or not follows_text:
            # Text that is not indented is the notes of the item before it, though no item's parent.
            last = open_items[0] if open_items else holder
            while open_items and open_items[-1].indent >= line.indent:
                open_items.pop()
            names_a_group = not item and item_in(following) and following.indent > line.indent
            ends_it = item or is_rule(line) or (names_a_group and is_block)
            holder = open_items[-1] if open_items else heading if ends_it else last
        if item:
            parent = holder if holder.text else None
            holder = Entry(line.number, item["text"], heading.headings, line.indent, mark_of(item))
            holder.starred, holder.parent = bool(item["star"]), parent
            items.append(holder)
            open_items.append(holder)
        elif not is_rule(line):
            holder.below.append(line)
        follows_text = not line.is_code
    return items


def visible_lines(text: str, warn: Warn) -> Iterator[Line]:
    """Yield the lines, without the front matter and HTML comments, which a page does not show."""
    front = _FRONT_MATTER.match(text)
    hidden = front[0].count("\n") if front else 0
    fence, in_comment, opened, margin, indent = "", False, 0, "", 0
    for number, whole in enumerate(text.split("\n")[hidden:], hidden + 1):
        content = whole.strip()
        if fence:
            if content.startswith(fence) and not content.strip(fence[0]):
                fence, whole = "", content
            yield Line(number, indent, whole.removeprefix(margin).rstrip(), is_code=True)
        elif in_comment or content.startswith("<!--"):
            opened = opened if in_comment else number
            in_comment = "-->" not in content
        else:
            margin = whole[: len(whole) - len(whole.lstrip())]
            indent = len(margin.expandtabs(4))
            if found := _FENCE.match(content):
                fence, opened = found[1], number
            yield Line(number, indent, content, is_code=bool(fence))
    if fence or in_comment:
        what = "code fence" if fence else "comment"
        warn(opened, f"The {what} on line {opened} is never closed, so no item after it was read.")


def _with_hashes(lines: Iterator[Line]) -> list[Line]:
    """Return the lines, with each underlined heading rewritten to start with `#`."""
    found: list[Line] = []
    for line in lines:
        level = is_rule(line) and _UNDERLINES.get(line.text[0])
        if level and found and _is_a_paragraph(found[-1], found[-2:-1]):
            found[-1] = found[-1]._replace(text=f"{'#' * level} {found[-1].text}")
        else:
            found.append(line)
    return found


def _is_a_paragraph(line: Line, before: list[Line]) -> bool:
    """Return whether the line is plain text that stands alone."""
    is_marked = any(kind.match(line.text) for kind in (STARTS_BLOCK, ITEM, HEADING, _RULE, STEP))
    is_plain = bool(line.text) and not (line.is_code or line.indent or is_marked)
    return is_plain and not any(other.text and not HEADING.match(other.text) for other in before)


def _without_closing_hashes(title: str) -> str:
    bare = title.rstrip("#")
    return (bare if bare.endswith(" ") else title).strip()
