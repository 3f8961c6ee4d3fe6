"""The labelled lines under a plan's item: its files, its acceptance and what it depends on."""

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from tasks.importers.outline import BULLET, STARTS_BLOCK, STEP, Line, item_in


class Label(Enum):
    PATHS = auto()
    ACCEPTANCE = auto()
    DEPENDENCIES = auto()


_WORDS = {
    Label.PATHS: r"(?:paths|files?|file\(s\))(?: (?:to )?(?:creat|modif|chang|touch|edit)[\w/]*+)?",
    Label.ACCEPTANCE: r"acceptance(?: criteria| criterion)?|done when",
    Label.DEPENDENCIES: r"depends on|blocked by|dependencies",
}
_LABELLED = re.compile(
    rf"(?i)(?:#++\s++|{BULLET}\s++)?[*_]{{0,3}}(?:"
    + "|".join(f"(?P<{label.name}>{words})" for label, words in _WORDS.items()).replace(" ", r"\s")
    # With no colon, it stands alone or is a phrase such as `Depends on T3`.
    + r")(?:[*_]{0,3}\s?[:：](?:[*_]{1,3}(?!\S))?|[*_]{0,3}$|(?:(?<=\son)|(?<=\sby))[*_]{0,3}\s)"
    + r"(?P<value>.*)"
)
_BULLETED = re.compile(rf"{BULLET}\s++(.*)")
_ANY_LABEL = re.compile(r"[*_]{0,3}\w[\w ]{0,30}+[*_]{0,3}:(?:[*_\s]|$)")


class Labelled(NamedTuple):
    label: Label
    values: list[Line]  # what follows the label, on its line or as a list, without bullets
    lines: list[Line]  # all that it takes up


def label_of(line: Line) -> Label | None:
    found = None if line.is_code else _LABELLED.match(line.text)
    return next(label for label in Label if found[label.name]) if found else None


def labelled(lines: Sequence[Line]) -> Iterator[Labelled]:
    """Yield each label among the lines, with its values."""
    place = 0
    while place < len(lines):
        if label := label_of(lines[place]):
            values, end = _values(lines, place)
            yield Labelled(label, values, list(lines[place:end]))
            place = end
        else:
            place += 1


def _values(lines: Sequence[Line], start: int) -> tuple[list[Line], int]:
    """Return the values of the label at `start`, and the place after the last of them."""
    first, end = lines[start], start + 1
    inline = _LABELLED.sub(r"\g<value>", first.text).strip()
    values = [first._replace(text=inline)] if inline else []
    # Bullets beside a label are its list, unless it has its value or is a bullet itself.
    least = first.indent + bool(inline or _BULLETED.match(first.text))
    for place in range(start + 1, len(lines)):
        line = lines[place]
        if not (line.text or line.is_code):
            continue
        item = item_in(line)
        bullet = _BULLETED.match(line.text)
        text = item["text"].strip() if item else bullet[1] if bullet else line.text
        is_beside = line.indent <= first.indent
        if line.is_code or STEP.match(text) or (label_of(line) and (is_beside or not bullet)):
            break
        if item or bullet:
            if line.indent < least:
                break
            values.append(line._replace(text=text))
        elif STARTS_BLOCK.match(text) or (is_beside and _ANY_LABEL.match(text)):
            break
        elif not values:
            values.append(line)
        elif line.number == lines[end - 1].number + 1 and _goes_on(values[-1], line):
            values[-1] = values[-1]._replace(text=f"{values[-1].text} {text}")
        else:
            break
        end = place + 1
    return values, end


def _goes_on(value: Line, line: Line) -> bool:
    """Return whether the line is the rest of a value that was wrapped, and no new sentence."""
    return line.indent > value.indent or not line.text[0].isupper() or value.text.endswith(",")
