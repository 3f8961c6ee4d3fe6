"""Lines of code as HTML: highlighted, with changed words marked and nothing invisible."""

import re
import time
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from html import escape
from itertools import pairwise
from pathlib import PurePosixPath

from django.utils.safestring import SafeString
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Comment, Generic, Keyword, Name, Number, Operator, String

# A lexer can be very slow on text that is made for it. What is left after this stays plain.
LEXING_SECONDS = 0.3
MOST_WORDS = 200  # in a line whose changed words are marked

Stretch = tuple[int, int, str]  # its start and end in a line, and its class

# By the stylesheet's class. The first that holds a token's kind counts.
_CLASSES = {
    "c": (Comment,),
    "k": (Keyword, Operator.Word),
    "s": (String,),
    "n": (Number, Name.Constant, Name.Builtin, Name.Attribute),
    "f": (Name.Function, Name.Class, Name.Decorator, Name.Tag, Generic.Heading, Generic.Subheading),
}
_WORD = re.compile(r"\w+|\s+|.")
# Controls, direction marks, and characters with no width, but for the joiner of emoji.
_HIDDEN = re.compile(
    r"[\0-\x08\n-\x1f\x7f-\xa0\xad\u061c\u180e\u2000-\u200c\u200e\u200f\u2028-\u202e\u2060-\u206f"
    r"\u115f\u1160\u3164\uffa0\ufeff\U000e0000-\U000e01ef]|(?<![^\0-\x7f])\u200d"
)


def visible(text: str) -> SafeString:
    """Escaped, with each hidden character spelled out."""
    spelled = '<span class="hidden">U+{:04X}</span>'
    return SafeString(_HIDDEN.sub(lambda found: spelled.format(ord(found[0])), escape(text)))


def painted(text: str, syntax: Sequence[Stretch], words: Sequence[Stretch]) -> str:
    if not words:
        return "".join(_spans(text, syntax, 0, len(text)))
    edges = [0, *(edge for start, end, _ in words for edge in (start, end)), len(text)]
    parts = ("".join(_spans(text, syntax, start, end)) for start, end in pairwise(edges))
    return "".join(f"<mark>{part}</mark>" if n % 2 else part for n, part in enumerate(parts))


def syntax_of(path: str, lines: Sequence[str], *, up_to: int) -> list[list[Stretch]]:
    """The stretches of each line. Those after the line `up_to` are not looked at."""
    found: list[list[Stretch]] = [[] for _ in lines]
    name = PurePosixPath(path)
    if up_to < 0 or not (lexer := _lexer(f"a{name.suffix}" if name.suffix else name.name)):
        return found
    row, column, deadline = 0, 0, time.monotonic() + LEXING_SECONDS
    for _, kind, value in lexer.get_tokens_unprocessed("\n".join(lines) + "\n"):
        style = _class_of(kind)
        for number, part in enumerate(value.split("\n")):
            row, column = (row + 1, 0) if number else (row, column)
            if row > up_to:
                return found
            if style and part:
                found[row].append((column, column + len(part), style))
            column += len(part)
        if time.monotonic() > deadline:
            break
    return found


def changed_words(old: str, new: str) -> tuple[list[Stretch], list[Stretch]]:
    """Nothing is marked in lines that have too little in common."""
    sides = _WORD.findall(old), _WORD.findall(new)
    found: tuple[list[Stretch], list[Stretch]] = [], []
    if max(map(len, sides)) > MOST_WORDS:
        return found
    for tag, *edges in SequenceMatcher(None, *sides, autojunk=False).get_opcodes():
        for words, marked, (first, last) in zip(sides, found, (edges[:2], edges[2:]), strict=True):
            if tag != "equal" and first < last:
                start, end = len("".join(words[:first])), len("".join(words[:last]))
                # Words with only a space between them read as one change.
                start = marked.pop()[0] if marked and start - marked[-1][1] <= 1 else start
                marked.append((start, end, ""))
    changed = sum(end - start for marked in found for start, end, _ in marked)
    return found if changed < 0.65 * (len(old.lstrip()) + len(new.lstrip())) else ([], [])


def _spans(text: str, syntax: Sequence[Stretch], start: int, end: int) -> Iterator[str]:
    for first, last, style in syntax:
        first, last = max(first, start), min(last, end)
        if first < last:
            yield visible(text[start:first])
            yield f'<span class="{style}">{visible(text[first:last])}</span>'
            start = last
    yield visible(text[start:end])


@lru_cache(maxsize=256)
def _lexer(name: str) -> Lexer | None:
    found = find_lexer_class_for_filename(name)
    return found() if found else None


@lru_cache(maxsize=256)
def _class_of(kind: tuple[str, ...]) -> str:
    return next(
        (name for name, kinds in _CLASSES.items() if any(kind[: len(k)] == k for k in kinds)), ""
    )
