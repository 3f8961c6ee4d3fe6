"""BMAD's `sprint-status.yaml`: the status of each epic and story, by a key made from its name.

A story's text is in its own file, or in the file of epics.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, takewhile
from pathlib import Path
from typing import Any

from tasks.core.errors import Refusal
from tasks.importers.ordering import put_in_order
from tasks.importers.outline import BULLET, HEADING, Line, is_rule, visible_lines
from tasks.importers.record import STATUSES, Record, by_plain_name, plain, quoted, text_of
from tasks.importers.source import Source
from tasks.workspace.config import BLOCKED, CANCELLED, DONE, REVIEW, TODO

_STATUSES = STATUSES | {
    **dict.fromkeys(["", "drafted", "readyfordev", "contexted"], TODO),
    "readyforreview": REVIEW,
}
_EPIC = re.compile(r"(?i)epic[-_ ](\d+[a-z]?(?:[-.]\d+)?)(?:-(.*))?")
_STORY = re.compile(r"(?i)(?:story-)?((\d+[a-z]?)[-.]\d+[a-z]?(?:[-.]\d+(?=[-.]|$))?)(?:-(.*))?")
_RETROSPECTIVE = re.compile(r"(?i)epic.*[-_]retro(?:spective)?")
_EPIC_NAME = re.compile(r"(?im)^[ \t]*+#[ \t#=-]*+epic (\d[\w.]*+) ?[:\u2013\u2014-] *+(\w.*)")
_KEY = re.compile(r"""[ \t]*+["']?([^\s:"'#]++)""")

# In the text of the stories.
_EPICS_FILES = ("../planning-artifacts/epics.md", "../epics.md", "epics.md")
_STORY_HEADING = re.compile(r"(?i)#++[\s*]++story\s++(\d[a-z\d]*+(?:[-.]\d[a-z\d]*+)++)")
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


def recognises(source: Source) -> bool:
    # The search spares every other file a second parse.
    is_named = re.search(r"(?i)development.?status\W?\s?:", source.text)
    return bool(is_named) and _statuses(source) is not None


def read(source: Source) -> Iterator[Record]:
    if (statuses := _statuses(source)) is None:
        raise source.not_a("expected stories and their statuses under `development_status`")
    names = {number: name.strip(" =#-") for number, name in _EPIC_NAME.findall(source.unix_text)}
    keys = (_KEY.match(line) for line in source.unix_text.split("\n"))
    lines = {key[1]: number for number, key in enumerate(keys, 1) if key}
    records, epics, stories = [], {}, defaultdict[str, list[Record]](list)
    texts = _Stories(source)
    for key, value in statuses.items():
        record = _record(source, key, value, lines.get(key, 0))
        records.append(record)
        if _RETROSPECTIVE.fullmatch(key):
            record.skipped = "retrospective"
        elif epic := _EPIC.fullmatch(key):
            title = names.get(epic[1]) or _title(epic[2] or f"epic {epic[1]}")
            record.fields |= {"id": [source.prefixed(f"epic-{epic[1]}")], "title": [title]}
            record.fields["kind"] = ["epic"]
            epics[epic[1]] = record
        else:
            story = _STORY.fullmatch(key)
            texts.describe(record, key, story[1] if story else "")
            if story:
                title = _title(story[3] or f"story {story[1]}")
                record.fields |= {"id": [source.prefixed(story[1])], "title": [title]}
                stories[story[2]].append(record)
    for number, parent in epics.items():
        _adopt(parent, stories[number])
    if source.in_order:
        put_in_order(filter(_is_to_be_built, records))
    elif source.in_order is None:  # BMAD writes each story to rest on those before it.
        planned = {*epics.values(), *chain(*stories.values())}
        put_in_order(record for record in records if record in planned and _is_to_be_built(record))
    yield from records


def _statuses(source: Source) -> dict[str, Any] | None:
    # People edit it by hand, and YAML takes neither a tab nor a no-break space for a space.
    text = source.unix_text.expandtabs(2).replace("\xa0", " ")
    found = by_plain_name(source.parse_yaml(text)).get("developmentstatus")
    return found if isinstance(found, dict) else None


def _record(source: Source, key: str, value: Any, line: int) -> Record:
    record = Record(f"line {line}" if line else key, line=line)
    if isinstance(value, dict):
        record.extra = [item for item in value.items() if plain(item[0]) != "status"]
        value = by_plain_name(value).get("status")
    word = text_of(value)
    status = word if source.explains(word) else _STATUSES.get(plain(word))
    if not status:  # Teams add words such as `superseded`, and few of them mean "build it".
        record.unready = f"its status in BMAD is {quoted(word)}"
    record.fields = {
        "title": [_title(key)],
        "status": [status or word],
        "external_ref": [source.origin],
    }
    return record


def _title(slug: str) -> str:
    words = re.sub(r"[-_]+", " ", slug)
    return words[:1].upper() + words[1:]


def _is_to_be_built(record: Record) -> bool:
    """Return whether later stories may wait for it. They would wait for ever for a dropped one."""
    return not (record.skipped or record.unready or record.fields["status"] == [CANCELLED])


def _adopt(epic: Record, stories: list[Record]) -> None:
    """Make the stories the epic's children. Nobody works on an epic, so it is todo or done."""
    for story in stories:
        story.nested_in = epic
    if not stories or epic.unready or epic.fields["status"][0] in (BLOCKED, CANCELLED):
        return
    is_finished = all(story.fields["status"][0] in (DONE, CANCELLED) for story in stories)
    if epic.is_done and not is_finished:
        epic.warn("It is marked done, but one of its stories is not, so it is todo.")
    epic.fields["status"] = [DONE if is_finished else TODO]


class _Stories:
    """Finds each story's text beside a `sprint-status.yaml`, and reads each file once."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._epics = self._first_file(*_EPICS_FILES)
        lines = self._lines_of(self._epics) if self._epics else []
        self._sections = {
            story[1].replace(".", "-").lower(): _section(lines, place)
            for place, line in enumerate(lines)
            if not line.is_code and (story := _STORY_HEADING.match(line.text))
        }

    def describe(self, record: Record, key: str, number: str) -> None:
        """Give the story's record its acceptance, and the file that its builder reads first."""
        is_a_name = re.fullmatch(r"\w[\w.-]{0,200}", key)
        own = self._first_file(f"{key}.md", f"stories/{key}.md") if is_a_name else None
        if file := own or self._epics:
            record.fields["source_paths"] = [[replace(self._source, path=file).origin]]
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
