"""The labelled lines under a plan's item: its files, its acceptance and what it depends on."""

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from tasks.core.patterns import without_braces
from tasks.importers.item_text import is_nothing
from tasks.importers.outline import BULLET, STARTS_BLOCK, STEP, Line, item_in
from tasks.workspace.current import current_workspace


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

# In a list of files.
_VERB = re.compile(r"[*_]{0,3}([^\W\d][\w/ '()-]{0,40}+)[*_]{0,3}:[*_]{0,3}(?:\s++|$|(?=`))")
_CHANGES = re.compile(
    r"(?i)\b(?:creat|modif|test|delet|add|new|edit|updat|chang|remov|renam|mov|replac|rewrit|exten)"
)
_READS = re.compile(r"(?i)\b(?:read|ref|see)")
_NEGATION = re.compile(r"(?i)\b(?:not?|never|don't)\b")
_TOKEN = re.compile(
    r"`(?P<code>[^`]++)`"
    r"|\[`?(?P<link>[^\]`]{1,500}+)`?\]\([^()]{0,500}+\)"
    r"|(?P<remark>\((?:[^()]|\([^()]{0,200}+\)){0,500}+\)(?!/))"
    r"|(?P<joint>[,;&+→]|->|(?:and|or)(?!\S))"
    r"|(?P<word>(?:\{[^{}\s]{0,200}+\}|(?<=\d),(?=\d)|[^\s,;`])++)"
)
_LOOKS_LIKE_A_PATH = re.compile(
    r"[/\\]|\.[A-Za-z*]\w*+$|^(?:[A-Z][a-z]++(?<=file)|LICENSE|README)$"
)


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


class ListedPaths(NamedTuple):
    changed: list[str]
    read: list[str]
    unused: list[Line]  # those that name no path, or have a verb that is not known


def listed_paths(values: list[Line]) -> ListedPaths:
    """Return the paths in a list of files, without verbs, backticks, remarks and line numbers."""
    found = ListedPaths([], [], [])
    verb, outer = "", values[0]
    for line in values:
        is_nested = line.indent > outer.indent
        labelled = _VERB.match(line.text)
        text = line.text[labelled.end() :] if labelled else line.text
        follows_a_path = is_nested and not labelled and not _VERB.fullmatch(outer.text)
        if follows_a_path and (" " in text or not _LOOKS_LIKE_A_PATH.search(text.strip("`"))):
            continue  # a remark on the path above it
        if labelled or not is_nested:
            verb, outer = labelled[1] if labelled else "", line
        if not text or is_nothing(text):
            continue
        paths = [path for name in _names(text) for path in without_braces(name)]
        if paths and _READS.search(verb):
            found.read.extend(paths)
        elif paths and (not verb or _CHANGES.search(verb)) and not _NEGATION.search(verb):
            found.changed.extend(paths)
        elif not is_nested:
            found.unused.append(line)
    return found


def _names(text: str) -> Iterator[str]:
    """Yield the paths that start the parts of a list. Words after a path are a remark."""
    in_remark = has_remark = False
    for place, token in enumerate(_TOKEN.finditer(text)):
        if token.lastgroup == "joint":
            in_remark = False
        elif token.lastgroup != "remark" and not in_remark:
            is_code = token.lastgroup == "code"
            path = _bare(token[token.lastgroup or 0], is_code)
            if _is_a_path(path, is_sure=is_code and not has_remark):
                yield path
            elif place or not _CHANGES.match(path):  # A verb may have no colon.
                in_remark = has_remark = True


def _bare(written: str, is_code: bool) -> str:
    """Return `src/a.py` for `src/a.py:12-40`, `src/a.py::test_b` or `src\\a.py#L3`."""
    path = written.strip()
    if not is_code:
        path = re.sub(r"^\*\*([^/].*[^/])\*\*$", r"\1", path.rstrip(".")).strip("\"'“”‘’")
        path = re.sub(r"\\([_*\[\]])", r"\1", path)
    if "://" in path:
        return ""
    path = re.split(r":|#L\d", path, maxsplit=1)[0].replace("\\", "/")
    for top in (current_workspace().worktree, current_workspace().root) if path[:1] == "/" else ():
        path = path.removeprefix(f"{top}/")
    return path


def _is_a_path(path: str, *, is_sure: bool) -> bool:
    first, space, _rest = path.partition(" ")
    if space:  # It is a command, unless a folder comes first.
        return "/" in first and " -" not in path
    return bool(path) and (is_sure or bool(_LOOKS_LIKE_A_PATH.search(path)))
