"""What the words of a checklist's item say: its number, its labels and what it depends on."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

# Groups are atomic, and not possessive: Python before 3.11.5 would take the last dot of `2.1.` too.
_DOTTED = r"\d{1,9}+(?>(?:\.\d{1,9}+){1,5})"
_NUMBER = rf"(?:T-?\d{{1,9}}+(?>(?:\.\d{{1,9}}+){{0,5}})[a-z]?|{_DOTTED})"
# A whole number counts only with a mark after it: `3. Retry`, and not `3 retries`.
_OWN_NUMBER = re.compile(
    rf"[*`\[]{{0,3}}({_NUMBER}|\d{{1,9}}(?=[.)]))[*`\].:)]{{0,4}}(?:\s++(?:[-\u2013\u2014]\s++)?|$)"
)
_UNIT = (
    r"(?:%|(?:[kKMGT]i?B|[kMG]Hz|ms|s|px|(?i:(?:sec|second|min|minute|hour|day|week)s?))(?![\w-]))"
)
# A dotted number with no mark, dash or label after it may be the first word of a sentence.
_UNMARKED = re.compile(rf"[*`]{{0,3}}{_DOTTED}[*`]{{0,4}}\s++(?![-\u2013\u2014\[])")
_LABEL = re.compile(r"\[(P|US\d{1,4})\](?!\()\s*+")
_PARALLEL = "P"
_LONGEST_LIST = 20_000  # in characters
_MOST_PHRASES = 50  # in one line

_DEPENDS_ON = re.compile(
    r"(?i)(?<!not )(?<!n't )(?<!longer )(?<![^\W_])depends\son(?![^\W_])[*_:\s]*+"
)
_ASIDE = re.compile(
    r"(?i)[(\[][*_]{0,2}(?:depends\son|blocked\sby)(?![^\W_])[*_:\s]{0,9}+"
    r"((?:[^()\[\]]|\([^()]{0,200}+\)|\[[^\[\]]{0,200}+\]){1,1000}+)[)\]]"
)
_TASK_NUMBER = r"(?:T-?)?\d{1,9}+(?>(?:\.\d{1,9}+){0,5})[a-z]?"
_TASK = re.compile(rf"(?i)(?<![^\W_])tasks?\s#?({_TASK_NUMBER})(?![^\W_])")
_TASK_HEADING = re.compile(
    rf"(?i)task\s++#?({_TASK_NUMBER})\*{{0,2}}"
    r"(?:\s*+[:：.)\u2013\u2014-]\*{0,2}|\s(?=[\[(])|$)(.*)"
)
_NOTHING = re.compile(
    r"(?i)[\W_]*+(?:$|(?:none|nothing|n/a|no\s\w++)[*_`]*+\s*+(?:$|[^\w\s/.]|\.(?!\w)))"
)
# Neither `depends on 2 things` nor `depends on 2.5 seconds of idle time` names a task.
_OTHER = (
    rf"[*`#]{{0,2}}(?![\d.]++ ?{_UNIT})({_NUMBER}|\d{{1,9}}+(?! (?!and |to )\w)(?!\.\d))"
    r"(?![^\W_])[*`]{0,2}"
)
_SPAN = re.compile(
    rf"(?i){_OTHER}(?: ?(?:[-\u2013]|\.\.|to|through) ?{_OTHER})?"
    r"(?P<joint>(?: ?\([^()]{0,80}\))?(?>(?:[,;&/+\s]|and\b)*))"
)


class Span(NamedTuple):
    """A run of items, such as `T003-T006`. One item is both its first and its last."""

    first: str
    last: str
    is_task: bool = False  # It was written `Task 3`.


class ItemText(NamedTuple):
    number: str
    title: str
    parallel: bool
    stories: list[str]


def item_texts(texts: Sequence[str]) -> list[ItemText]:
    """Read all the items of a plan. They are read together, since some numbers need the others.

    `2.5 second timeout` and `3.12 support` start with a number that is part of the title, and
    `2.5 add a timeout` does not. So a number before a unit or a small letter is an item's number
    only if the plan has the one before or after it. A plan that has such an item writes its titles
    in small letters, and then only a number before a unit is in doubt.
    """
    items = [item_text(text) for text in texts]
    doubtful = {
        place
        for place, item in enumerate(items)
        if _is_unmarked(texts[place]) and (item.title[:1].islower() or re.match(_UNIT, item.title))
    }
    numbers = {item.number for item in items}
    taken = {item.number for place, item in enumerate(items) if place not in doubtful}
    in_a_run = {place for place in doubtful if numbers & _neighbours(items[place].number)}
    writes_small = any(not re.match(_UNIT, items[place].title) for place in in_a_run)
    for place in doubtful:
        number, title = items[place][:2]
        fits = place in in_a_run or (writes_small and not re.match(_UNIT, title))
        if number in taken or not fits:
            items[place] = item_text(texts[place], numbered=False)
    return items


def item_text(text: str, *, numbered: bool = True) -> ItemText:
    """Read one item. Unless it is `numbered`, a number at its start stays in its title."""
    text = _without_bold(text)
    labels, place = _labels(text, 0)
    number = _OWN_NUMBER.match(text, place) if numbered else None
    more, place = _labels(text, number.end() if number else place)
    title = text[place:]
    if number and number[0].count("**") == 1:  # The bold text goes on into the title.
        title = title.replace("**", "", 1)
    labels += more
    stories = [label for label in labels if label != _PARALLEL]
    return ItemText(
        number[1] if number else "", _without_depends_on(title), _PARALLEL in labels, stories
    )


def task_heading(text: str) -> ItemText | None:
    """Read a heading such as `Task 3: Parse the header`. Return None for any other."""
    if not (found := _TASK_HEADING.match(_without_bold(text).lstrip("*"))):
        return None
    named = item_text(found[2].strip(), numbered=False)
    return named._replace(number=found[1], title=named.title.lstrip(": ") or text)


def bare_title(title: str) -> str:
    """Return a stored title without the `Task 3:` or `(blocked by …)` that it may have kept."""
    return named.title if (named := task_heading(title)) else _without_depends_on(title)


def dependencies(text: str) -> Iterator[Span]:
    """Yield the numbers that follow `depends on` in a sentence."""
    for phrase in islice(_DEPENDS_ON.finditer(text), _MOST_PHRASES):
        yield from spans_at_start(text[phrase.end() : phrase.end() + _LONGEST_LIST])


def spans_at_start(text: str) -> list[Span]:
    """Return the numbers and ranges that the text starts with, such as `T1-T3` or `Task 2`."""
    # In backticks, a whole number is an item's even if a word follows it.
    marked = _TASK.sub(r"`\1`", text := text.lstrip("*_[ "))
    is_task = bool(_TASK.match(text))
    return [Span(span[1], span[2] or span[1], is_task) for span in _spans(marked, 0)]


def asides(text: str) -> tuple[list[str], str]:
    """Return the list in each `(depends on …)` or `[blocked by …]`, and the text without them."""
    return _ASIDE.findall(text), _ASIDE.sub("", text)


def is_nothing(text: str) -> bool:
    """Return whether a label's value is a way to say that there is none, such as `n/a`."""
    return bool(_NOTHING.match(text))


def _without_bold(text: str) -> str:
    text = text.strip()
    is_all_bold = text.startswith("**") and text[2:].find("**") == len(text) - 4
    return text[2:-2] if is_all_bold else text


def _is_unmarked(text: str) -> bool:
    """Return whether the item starts with a dotted number, then only spaces before the title."""
    text = _without_bold(text)
    return _UNMARKED.match(text, _labels(text, 0)[1]) is not None


def _neighbours(number: str) -> set[str]:
    """Return `2.4` and `2.6` for `2.5`. A first item, `2.1`, also has `2`, `1.1` and `3.1`."""
    stem, dot, last = number.rpartition(".")
    found = {f"{stem}{dot}{int(last) + step}" for step in (-1, 1)}
    if stem and int(last) == 1:
        found |= {stem, *(f"{other}.1" for other in _neighbours(stem))}
    return found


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


def _without_depends_on(title: str) -> str:
    """Drop a closing `(depends on T003)`, so that a title stays the same when its links change."""
    for aside in _ASIDE.finditer(title):
        if aside.start() and title[aside.end() :] in ("", "."):
            return _without_bold(title[: aside.start()])
    return title
