"""Users' text in rendered Markdown, where it may forge no heading, header field, fence or comment.

Agents read these documents raw, so only what could pass for structure is escaped.
"""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from tasks.core.errors import warn
from tasks.core.privacy import mask
from tasks.core.templates import render_text
from tasks.core.text import one_line
from tasks.records.contract import Addition

# A line may be nested in any quotes and list items, and still be a heading or open a block.
_NESTING = r"(?>(?:[\s>]|[-+*]\s|\d{1,9}[.)]\s)*)"
_OPENER = re.compile(rf"^({_NESTING})(?=#|```|~~~|<[A-Za-z/])")
_UNDERLINE = re.compile(r"^([\s>]*+)(?=[-=]++\s*$)")
# Every header field of a document is named with an underscore, which sets it apart from prose.
_FIELD = re.compile(r"^(\s*+[A-Za-z]++_\w++\s*+)(?=:)")
_HTML = re.compile(r"(?i)<(?=[!?]|/?(?:h[1-6]|script|style|pre|textarea)\b)")
_FENCE = re.compile(r"([ \t]*+)(`{3,}+(?=[^`]*$)|~{3,}+)\s*+([\w+#.-]*+)")
_PACK_MARKER = re.compile(r"<!--(?=\s*+(?:section|ade):)")


class _Passage(NamedTuple):
    """A run of a text's lines: prose, or what one fence holds."""

    text: str
    language: str | None = None  # None for prose
    source: str = ""  # as it was written, with its fence


def inline(text: str) -> str:
    """Return `text` on one line: for a heading, a header field's value or part of a sentence."""
    return block(one_line(text))


def block(text: str) -> str:
    """Return `text` as paragraphs. Its lists, links and emphasis still work."""
    return "\n".join(map(_plain, text.strip().splitlines()))


def fenced(text: str) -> str:
    """Return `text` as paragraphs, in which each fence that is closed is still a fence."""
    return _joined(_passages(text.splitlines()))


def shortened(text: str, length: int, command: str) -> str:
    """Return `fenced` text. A long one keeps its start and its end, and names `command` between."""
    passages = list(_passages(text.splitlines()))
    total, half = sum(len(passage.text) for passage in passages), length // 2
    if total <= length:
        return _joined(passages)
    note = f"[… {total - 2 * half} characters left out …] Read them with {code(command)}."
    start, end = _between(passages, 0, half), _between(passages, total - half, total)
    return f"{_joined(start)}\n\n{note}\n\n{_joined(end)}"


def bullet(text: str) -> str:
    """Return `text` as one list item, with its further lines indented."""
    return f"- {hanging(text)}"


def hanging(text: str) -> str:
    """Return `text` as the rest of a list item."""
    return re.sub(r"\n(?=.)", "\n  ", block(text))


def bullets(texts: Iterable[str]) -> str:
    return "\n".join(map(bullet, texts))


def quoted(text: str) -> str:
    """Return `text` as somebody's words, which no reader can take for Fairway's own."""
    return "\n".join(f"> {line}".rstrip() for line in fenced(text).splitlines())


def added(additions: Iterable[Addition], length: int = 2000) -> str:
    """Return what contributors added to a task, under headings that no text can forge."""
    sections = []
    for (field, actor), run in groupby(additions, key=attrgetter("field", "actor")):
        texts = [addition.text for addition in run]
        text = "\n\n".join(texts) if field == "notes" else bullets(texts)
        heading = f"### {field.capitalize()} added by {actor}, a contributor"
        sections.append(f"\n\n{heading}\n\n{quoted(abridged(text, length))}")
    return "".join(sections)


def code(text: str) -> str:
    """Return a path or a short command as a code span, on one line."""
    text = _no_comment(" ".join(text.strip().splitlines()))
    ticks = _ticks(text, at_least=1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def code_bullets(texts: Iterable[str]) -> str:
    return "\n".join(f"- {code(text)}" for text in texts)


def code_block(text: str, language: str = "") -> str:
    """Return `text` in a fence that it cannot close, with lines like structure indented."""
    lines = [
        f" {line}" if _looks_like_structure(line) else line
        for line in _no_comment(text).splitlines()
    ]
    fence = _ticks(text, at_least=3)
    return "\n".join([fence + language, *lines, fence])


def utc(moment: datetime) -> str:
    """Return a time that reads the same whenever and wherever it is rendered."""
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def abridged(text: str, length: int = 600) -> str:
    """Return the start of a long text, and its end, where the latest of a log is."""
    if len(text) <= length:
        return text
    half = length // 2
    return f"{text[:half]} [… {len(text) - 2 * half} characters left out …] {text[-half:]}"


def render_packet(template: str, **context: Any) -> str:
    """Render a template of `templates/text/packets`, without the blank lines that tags leave."""
    text = render_text(f"packets/{template}.md", context)
    return without_gaps(re.sub(r"(?m)^(\w+:) $", r"\1", text)) + "\n"


def without_gaps(text: str) -> str:
    """Return a rendered document with no two blank lines in a row, except in its code."""
    return "\n".join(
        passage.source or re.sub(r"\n{3,}", "\n\n", f"\n{passage.text}\n")[1:-1]
        for passage in _passages(text.split("\n"))
    ).strip()


def masked(value: Any, field: str) -> Any:
    """Return unstored text, or a list of it, without credentials or empty items."""
    if isinstance(value, list | tuple):
        return list(dict.fromkeys(masked(item, field) for item in value if item.strip()))
    if not isinstance(value, str):
        return value
    if (safe := mask(value)) != value:
        warn(f"A credential in {field} was masked.")
    return safe


def _passages(lines: list[str]) -> Iterator[_Passage]:
    """Split a text at its fences. From one that is never closed, all the rest is prose."""
    start, opener = 0, None
    prose: list[str] = []
    for number, line in enumerate(lines):
        if not (fence := _FENCE.match(line)):
            continue
        if not opener:
            opener, prose, start = fence, lines[start:number], number
        elif _closes(fence, opener):
            if prose:
                yield _Passage("\n".join(prose))
            inside = (inner.removeprefix(opener[1]) for inner in lines[start + 1 : number])
            yield _Passage("\n".join(inside), opener[3], "\n".join(lines[start : number + 1]))
            opener, prose, start = None, [], number + 1
    if rest := [*prose, *lines[start:]]:
        yield _Passage("\n".join(rest))


def _closes(fence: re.Match[str], opener: re.Match[str]) -> bool:
    is_bare = fence.string.strip() == fence[2]
    return is_bare and fence[2].startswith(opener[2]) and len(fence[1]) < len(opener[1]) + 4


def _between(passages: Iterable[_Passage], start: int, end: int) -> Iterator[_Passage]:
    """Yield the parts of the passages that lie between two offsets."""
    for passage in passages:
        if part := passage.text[max(start, 0) : max(end, 0)]:
            yield _Passage(part, passage.language)
        start, end = start - len(passage.text), end - len(passage.text)


def _joined(passages: Iterable[_Passage]) -> str:
    parts = (
        block(passage.text) if passage.language is None else _listing(passage)
        for passage in passages
    )
    return "\n\n".join(filter(None, parts))


def _listing(passage: _Passage) -> str:
    """Return code in its fence. If a line looks like structure, all are indented alike."""
    lines = _PACK_MARKER.sub(r"<\\!--", passage.text).splitlines()
    fence = _ticks(passage.text, at_least=3)
    indent = "  " if any(map(_looks_like_structure, lines)) else ""
    return "\n".join(
        line and indent + line for line in [f"{fence}{passage.language}", *lines, fence]
    )


def _looks_like_structure(line: str) -> bool:
    return line.startswith(("#", "```", "~~~")) or (
        not line[:1].isspace() and bool(_FIELD.match(line))
    )


def _plain(line: str) -> str:
    line = _HTML.sub("&lt;", line).replace("-->", "--&gt;")
    for pattern in (_OPENER, _UNDERLINE, _FIELD):
        line = pattern.sub(r"\1\\", line)
    return line


def _no_comment(text: str) -> str:
    # Programs find a pack's sections by their comments, and do not know that this one is in code.
    return text.replace("<!--", r"<\!--")


def _ticks(text: str, *, at_least: int) -> str:
    return "`" * max(at_least, max(map(len, re.findall("`+", text)), default=0) + 1)
