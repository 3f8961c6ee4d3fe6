"""A changed file's lines. No program of the project's is run."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from tasks.diffs.files import FileDiff, Span

_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@ ?(.*)")


class Line(NamedTuple):
    mark: Literal[" ", "+", "-"]
    old: int | None  # its number on each side
    new: int | None
    text: str
    unended: bool = False  # It is the last, and no newline follows it.


class Hunk(NamedTuple):
    heading: str  # such as the function that it is in
    lines: list[Line]


def hunks_of(span: Span, file: FileDiff, *, context: int = 3) -> list[Hunk]:
    """Nothing in them is masked yet."""
    return list(_parsed(patch_of(span, file, context=context)))


def patch_of(span: Span, file: FileDiff, *, context: int) -> str:
    options = ("-r", "-M", f"-U{context}", "--no-ext-diff", "--no-textconv", "--no-color")
    return span.git("diff-tree", *options, span.old, span.new, "--", *file.paths)


def _parsed(patch: str) -> Iterator[Hunk]:
    hunk, old, new = None, 0, 0
    for text in patch.split("\n"):
        if header := _HUNK.fullmatch(text):
            yield from [hunk] if hunk else []
            hunk, old, new = Hunk(header[5], []), int(header[1]), int(header[3])
        elif text.startswith("diff --git "):  # A file that changed its type has two parts.
            yield from [hunk] if hunk else []
            hunk = None
        elif hunk and text[:1] == "+":
            hunk.lines.append(Line("+", None, new, text[1:]))
            new += 1
        elif hunk and text[:1] == "-":
            hunk.lines.append(Line("-", old, None, text[1:]))
            old += 1
        elif hunk and text[:1] == " ":
            hunk.lines.append(Line(" ", old, new, text[1:]))
            old, new = old + 1, new + 1
        elif hunk and text[:1] == "\\":
            hunk.lines[-1] = hunk.lines[-1]._replace(unended=True)
    yield from [hunk] if hunk else []
