"""What the words of a checklist's item say: its number, its labels and what it depends on."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_DOTTED = r"\d{1,9}+(?:\.\d{1,9}+){1,5}+"
_NUMBER = rf"(?:T-?\d{{1,9}}+(?:\.\d{{1,9}}+){{0,5}}+[a-z]?|{_DOTTED})"
# A whole number counts only with a mark after it: `3. Retry`, and not `3 retries`.
_OWN_NUMBER = re.compile(
    rf"[*`\[]{{0,3}}({_NUMBER}|\d{{1,9}}(?=[.)]))[*`\].:)]{{0,4}}(?:\s++(?:[-\u2013\u2014]\s++)?|$)"
)
_LABEL = re.compile(r"\[(P|US\d{1,4})\](?!\()\s*+")
_PARALLEL = "P"

_DEPENDS_ON = re.compile(
    r"(?i)(?<!not )(?<!n't )(?<!longer )(?<![^\W_])depends on(?![^\W_])[*_:\s]*+(?:tasks? )?"
)
# `2` in `depends on 2 things` is not a task.
_OTHER = rf"[*`#]{{0,2}}({_NUMBER}|\d{{1,9}}+(?! (?!and |to )\w))(?![^\W_])[*`]{{0,2}}"
_SPAN = re.compile(
    rf"(?i){_OTHER}(?: ?(?:[-\u2013]|\.\.|to|through) ?{_OTHER})?"
    r"(?P<joint>(?: ?\([^()]{0,80}\))?(?:[,;&/+\s]|and\b)*+)"
)


class Span(NamedTuple):
    """A run of items, such as `T003-T006`. One item is both its first and its last."""

    first: str
    last: str


class ItemText(NamedTuple):
    number: str
    title: str
    parallel: bool
    stories: list[str]


def item_text(text: str) -> ItemText:
    text = text.strip()
    if text.startswith("**") and text[2:].find("**") == len(text) - 4:
        text = text[2:-2]
    labels, place = _labels(text, 0)
    number = _OWN_NUMBER.match(text, place)
    more, place = _labels(text, number.end() if number else place)
    title = text[place:]
    if number and number[0].count("**") == 1:  # The bold text goes on into the title.
        title = title.replace("**", "", 1)
    labels += more
    stories = [label for label in labels if label != _PARALLEL]
    return ItemText(number[1] if number else "", _bare(title), _PARALLEL in labels, stories)


def dependencies(text: str) -> Iterator[Span]:
    for phrase in _DEPENDS_ON.finditer(text):
        for span in _spans(text, phrase.end()):
            yield Span(span[1], span[2] or span[1])


def _labels(text: str, place: int) -> tuple[list[str], int]:
    labels = []
    while label := _LABEL.match(text, place):
        labels.append(label[1])
        place = label.end()
    return labels, place


def _spans(text: str, place: int) -> Iterator[re.Match[str]]:
    while span := _SPAN.match(text, place):
        yield span
        place = span.end()


def _bare(title: str) -> str:
    """Without a closing `(depends on T003)`, so that it stays the same when the links change."""
    before, _, aside = title.rpartition("(")
    if before.strip() and (phrase := _DEPENDS_ON.match(aside)):
        spans = list(_spans(aside, phrase.end()))
        if spans and aside[spans[-1].end() :] in (")", ")."):
            return before.strip()
    return title
