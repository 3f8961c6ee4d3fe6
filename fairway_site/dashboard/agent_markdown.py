"""An extension that lets Python-Markdown read what agents write, which is GitHub's Markdown."""

import re
from itertools import groupby
from xml.etree.ElementTree import Element

from markdown import Extension, Markdown
from markdown.inlinepatterns import InlineProcessor, LinkInlineProcessor
from markdown.preprocessors import Preprocessor
from markdown.util import STX

DEEPEST = 10
_NO_ITEM = DEEPEST + 1
_ITEM = re.compile(r"(?:[-*+]|(\d{1,9})[.)]) +(?=\S)")
_HEADING = re.compile(r"#{1,6} ")
_RULE = re.compile(r" *([-*_])(?: *\1){2,} *")
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[ |:-]+")
_LITERAL = r"""(?x)
    (?P<emphasis>  # of a whole word, as **src/**, but not *.min.* or **/tests/**
        (?<![^\s(]) (?P<marks>\*\*|\*(?!\.)) (?!/[^\s*]*/\*) [^\s*]+ (?P=marks)
        (?=[.,:;!?)]*(?:\s|$))
    )
    | (?<=/)\*+ | (?<!\*)\*+(?=/|\.\w)  # src/**, **/x and *.py
    | (?<=\w)\*(?=\w) | (?P<last>(?<=\w[._-])\*(?!\*))  # 2*3, test_* and app.*
    | (?<=\()\*(?=\)) | (?<=")\*(?=") | (?<=')\*(?=')  # count(*)
    | \*\*?(?=(?:kw)?args[,)])  # f(*args, **kwargs)
    | \b__[a-z]\w*__\b  # __init__
"""
_Found = tuple[Element | str | None, int | None, int | None]


class AgentMarkdown(Extension):
    def __init__(self, schemes: set[str]) -> None:
        super().__init__()
        self.schemes = schemes

    def extendMarkdown(self, md: Markdown) -> None:
        md.preprocessors.deregister("html_block")
        md.parser.blockprocessors.deregister("reference")  # It would hide a line like `[a]: b`.
        for name in ("html", "image_link", "image_reference", "short_image_ref", "automail"):
            md.inlinePatterns.deregister(name)
        md.inlinePatterns.register(_Link(md, self.schemes), "link", 160)
        md.inlinePatterns.register(_Literal(_LITERAL), "literal", 75)  # just before emphasis
        md.preprocessors.register(_Blocks(md), "blocks", 20)  # Fences have been set aside by now.


class _Link(LinkInlineProcessor):
    """An image becomes a link, and a link with another scheme stays as it was typed."""

    def __init__(self, md: Markdown, schemes: set[str]) -> None:
        super().__init__(r"\[", md)
        self.starts = tuple(f"{scheme}:" for scheme in schemes)

    def handleMatch(self, m: re.Match[str], data: str) -> _Found:  # type: ignore[override]
        link, start, end = super().handleMatch(m, data)
        if isinstance(link, Element) and link.get("href", "").lower().startswith(self.starts):
            return link, start, end
        return None, None, None


class _Literal(InlineProcessor):
    """The stars of a glob or a product, and the underscores of a name, are no emphasis."""

    def handleMatch(self, m: re.Match[str], data: str) -> _Found:  # type: ignore[override]
        _, star, since = data[: m.start()].rpartition("*")
        closes_emphasis = m["last"] and star and since[:1].isalnum()  # as in *It is done.*
        return (None, None, None) if m["emphasis"] or closes_emphasis else (m[0], *m.span())


class _Blocks(Preprocessor):
    def run(self, lines: list[str]) -> list[str]:
        return _with_quotes(lines, DEEPEST)


def _with_quotes(lines: list[str], levels: int) -> list[str]:
    found = []
    for is_quoted, run in groupby(_spaced(lines), lambda line: line.startswith(">") and levels > 0):
        if is_quoted:
            inside = _with_quotes([line[1:].removeprefix(" ") for line in run], levels - 1)
            found += [f"> {line}" for line in inside]
        else:
            found += run
    return found


def _spaced(lines: list[str]) -> list[str]:
    """Python-Markdown needs four spaces a level, and an empty line before a list or a table."""
    done = [""]
    items: list[tuple[int, bool]] = []  # each open item's indent, and whether it has a number
    # How deep the item was that came after the last empty line. With no such item, too deep.
    began = _NO_ITEM
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        text = line.lstrip()
        indent, after_gap = len(line) - len(text), not done[-1]
        around = [item for item in items if item[0] + 2 <= indent][:DEEPEST]
        item = None if _RULE.fullmatch(line) else _ITEM.match(text)
        is_code = indent >= 4 and not items and (after_gap or done[-1].startswith("    "))
        if not text or (is_code and not text.startswith(STX)):
            done.append(line.rstrip())
        elif item and (items or after_gap or item[1] in (None, "1")):
            depth, is_numbered = len(around), item[1] is not None
            is_other_kind = len(items) > depth and items[depth][1] != is_numbered
            if after_gap or depth < began or is_other_kind:
                done, began = [*done, ""], depth
            marker = f"{item[1]}." if is_numbered else "-"
            done.append(f"{'    ' * depth}{marker} {text[item.end() :]}")
            items = [*around, (indent, is_numbered)]
        else:
            stands_alone = text.startswith(STX) or _HEADING.match(text)  # STX starts a fence.
            if stands_alone or after_gap or ("|" in text and _TABLE_RULE.fullmatch(following)):
                done, items, began = [*done, ""], around, _NO_ITEM
            done.append("    " * (len(items) if began == _NO_ITEM else began) + text)
            if stands_alone:
                done.append("")
    return done
