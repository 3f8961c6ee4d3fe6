"""The outline of a Markdown checklist: its headings, its items and the text under each.

It reads a line at a time, because people indent lists in ways that a Markdown parser rejects.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from textwrap import dedent
from typing import NamedTuple

from tasks.errors import warn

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


_BLANK = Line(0, 0, "", is_code=False)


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


def outline(text: str) -> list[Entry]:
    """The items, and the headings that have items directly under them, in the file's order."""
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
            levels = {above: one for above, one in levels.items() if above < level} | {level: title}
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
    """Without the front matter and HTML comments, which a reader of the page does not see."""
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
    """With each underlined heading rewritten as one that starts with `#`."""
    found: list[Line] = []
    for line in lines:
        level = not line.is_code and _RULE.fullmatch(line.text) and _UNDERLINES.get(line.text[0])
        if level and found and _is_a_paragraph(found[-1], found[-2:-1]):
            found[-1] = found[-1]._replace(text=f"{'#' * level} {found[-1].text}")
        else:
            found.append(line)
    return found


def _is_a_paragraph(line: Line, before: list[Line]) -> bool:
    """Whether it is plain text that stands alone."""
    is_marked = any(kind.match(line.text) for kind in (_STARTS_BLOCK, _ITEM, _HEADING, _RULE))
    is_plain = bool(line.text) and not (line.is_code or line.indent or is_marked)
    return is_plain and not any(one.text and not _HEADING.match(one.text) for one in before)


def _without_closing_hashes(title: str) -> str:
    bare = title.rstrip("#")
    return (bare if bare.endswith(" ") else title).strip()
