"""The text of BMAD's stories, which is in each story's own file or in the file of epics."""

import re
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from tasks.core.errors import Refusal
from tasks.importers.outline import BULLET, HEADING, Line, is_rule, visible_lines
from tasks.importers.plan_ids import origin_of
from tasks.importers.record import Record
from tasks.importers.source import Source

_EPICS = ("../planning-artifacts/epics.md", "../epics.md", "epics.md")
_STORY = re.compile(r"(?i)#++[\s*]++story\s++(\d[a-z\d]*+(?:[-.]\d[a-z\d]*+)++)")
_CRITERIA = re.compile(
    r"(?i)#++[\s*\d.]++acceptance criteria.*|\**+acceptance criteria[^:]{0,30}+:\**+(?P<rest>.*)"
)
_NAME = r"(?:ac\W{0,2}\d|scenario\b)"
_OTHER_LABEL = re.compile(
    rf"(?i)\*\*(?!(?:given|when|then|and|but)\b|{_NAME})[^*]{{1,40}}(?::\*\*|\*\*:)"
)
# A criterion is a subsection, has a name or a number, is a Given clause, or is a bullet.
_STARTS = [
    re.compile(start, re.IGNORECASE)
    for start in (r"#++\s", rf"\**+{_NAME}", r"\d++[.)]\s", r"\**+given\b", rf"{BULLET}\s")
]
_ANY_LINE = re.compile("")
_FENCE = re.compile("```|~~~")
_MARKER = re.compile(rf"^(?:#++|{BULLET})\s++(?:\[[ xX]\]\s++)?")
_BOLD = re.compile(r"(?<!\S)\*\*(\w[^*`]{0,200}+)\*\*(?![^\s:,.])")


class Stories:
    """Finds each story's text beside a `sprint-status.yaml`, and reads each file once."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._epics = self._first_file(*_EPICS)
        lines = self._lines_of(self._epics) if self._epics else []
        self._sections = {
            story[1].replace(".", "-").lower(): _section(lines, place)
            for place, line in enumerate(lines)
            if not line.is_code and (story := _STORY.match(line.text))
        }

    def describe(self, record: Record, key: str, number: str) -> None:
        """Give the story's record its acceptance, and the file that its builder reads first."""
        is_a_name = re.fullmatch(r"\w[\w.-]{0,200}", key)
        own = self._first_file(f"{key}.md", f"stories/{key}.md") if is_a_name else None
        if file := own or self._epics:
            record.fields["source_paths"] = [[origin_of(file)]]
        in_the_epic = self._sections.get(number.replace(".", "-").lower(), [])
        if criteria := (own and _criteria(self._lines_of(own))) or _criteria(in_the_epic):
            record.fields["acceptance"] = [criteria]

    def _first_file(self, *names: str) -> Path | None:
        return next(filter(Path.is_file, (self._source.path.parent / name for name in names)), None)

    def _lines_of(self, file: Path) -> list[Line]:
        try:
            text = replace(self._source, path=file).unix_text
        except Refusal as refusal:
            self._source.warn(0, f"No acceptance was read from one file. {refusal.message}")
            return []
        return [line for line in visible_lines(text, lambda _line, _text: None) if line.text]


def _criteria(story: list[Line]) -> list[str]:
    """Return each of a story's acceptance criteria, on one line."""
    for place, line in enumerate(story):
        if not line.is_code and (label := _CRITERIA.match(line.text)):
            lines = _section(story, place)
            if label["rest"] and label["rest"].strip():
                lines.insert(0, line._replace(text=label["rest"].strip()))
            return [_BOLD.sub(r"\1", " ".join(parts)) for parts in _grouped(lines)]
    return []


def _section(lines: list[Line], start: int) -> list[Line]:
    """Return the lines that belong to the heading or the bold label at `start`."""
    level = _level(lines[start])

    def belongs(line: Line) -> bool:
        if level:
            return not 0 < _level(line) <= level
        is_a_label = not (line.is_code or line.indent) and _OTHER_LABEL.match(line.text)
        return not (_level(line) or is_rule(line) or is_a_label)

    return list(takewhile(belongs, map(lines.__getitem__, range(start + 1, len(lines)))))


def _level(line: Line) -> int:
    """Return a heading's level, or 0 for any other line."""
    return len(heading[1]) if not line.is_code and (heading := HEADING.match(line.text)) else 0


def _grouped(lines: list[Line]) -> list[list[str]]:
    """Return the texts of each criterion. All start in one way, the first that any line shows."""
    lines = [line for line in lines if not (is_rule(line) or _FENCE.match(line.text))]
    outer = [line.text for line in lines if not line.indent]
    starts = next((way for way in _STARTS if any(map(way.match, outer))), _ANY_LINE)
    groups: list[list[str]] = []
    for line in lines:
        if not groups or (not line.indent and starts.match(line.text)):
            groups.append([_MARKER.sub("", line.text)])
        else:
            groups[-1].append(line.text.strip())
    return groups
