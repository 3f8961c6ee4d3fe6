"""Users' text in rendered Markdown, where it may forge no heading, header field, fence or comment.

Agents read these documents raw, so only what could pass for structure is escaped.
"""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import groupby
from operator import attrgetter
from typing import Any

from django.template.loader import render_to_string

from tasks.core.errors import warn
from tasks.core.privacy import mask
from tasks.core.text import one_line
from tasks.records.contract import Addition

# A line may be nested in any quotes and list items, and still be a heading or open a block.
_NESTING = r"(?>(?:[\s>]|[-+*]\s|\d{1,9}[.)]\s)*)"
_OPENER = re.compile(rf"^({_NESTING})(?=#|```|~~~|<[A-Za-z/])")
_UNDERLINE = re.compile(r"^([\s>]*+)(?=[-=]++\s*$)")
# Every header field of a document is named with an underscore, which sets it apart from prose.
_FIELD = re.compile(r"^(\s*+[A-Za-z]++_\w++\s*+)(?=:)")
_HTML = re.compile(r"(?i)<(?=[!?]|/?(?:h[1-6]|script|style|pre|textarea)\b)")


def inline(text: str) -> str:
    """Return `text` on one line: for a heading, a header field's value or part of a sentence."""
    return block(one_line(text))


def block(text: str) -> str:
    """Return `text` as paragraphs. Its lists, links and emphasis still work."""
    return "\n".join(map(_plain, text.strip().splitlines()))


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
    return "\n".join(f"> {line}".rstrip() for line in block(text).splitlines())


def added(additions: Iterable[Addition], length: int = 2000) -> str:
    """Return what contributors added to a task, under headings that no text can forge."""
    sections = []
    for (field, actor), run in groupby(additions, key=attrgetter("field", "actor")):
        texts = [addition.text for addition in run]
        text = "\n\n".join(texts) if field == "notes" else bullets(texts)
        heading = f"### {field.capitalize()} added by {actor}, a contributor"
        sections.append(f"\n\n{heading}\n\n{quoted(excerpt(text, length))}")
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
        f" {line}" if line.startswith(("#", "```", "~~~")) or _FIELD.match(line) else line
        for line in _no_comment(text).splitlines()
    ]
    fence = _ticks(text, at_least=3)
    return "\n".join([fence + language, *lines, fence])


def utc(moment: datetime) -> str:
    """Return a time that reads the same whenever and wherever it is rendered."""
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def excerpt(text: str, length: int = 600) -> str:
    """Return the start of a long text, and its end, where the latest of a log is."""
    if len(text) <= length:
        return text
    half = length // 2
    return f"{text[:half]} [… {len(text) - 2 * half} characters left out …] {text[-half:]}"


def render_packet(template: str, **context: Any) -> str:
    """Render a template of `templates/text/packets`, without the blank lines that tags leave."""
    text = render_to_string(f"packets/{template}.md", context, using="text")
    return re.sub(r"\n{3,}", "\n\n", re.sub(r"(?m)^(\w+:) $", r"\1", text)).strip() + "\n"


def masked(value: Any, field: str) -> Any:
    """Return unstored text, or a list of it, without credentials or empty items."""
    if isinstance(value, list | tuple):
        return list(dict.fromkeys(masked(item, field) for item in value if item.strip()))
    if not isinstance(value, str):
        return value
    if (safe := mask(value)) != value:
        warn(f"A credential in {field} was masked.")
    return safe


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
