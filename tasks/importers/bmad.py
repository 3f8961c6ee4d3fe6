"""BMAD's `sprint-status.yaml`: the status of each epic and story, by a key made from its name."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import Any

from tasks.importers.bmad_stories import Stories
from tasks.importers.native import parse_yaml
from tasks.importers.ordering import put_in_order
from tasks.importers.plan_ids import origin_of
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
    texts = Stories(source)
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
    found = by_plain_name(parse_yaml(source, text)).get("developmentstatus")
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
        "external_ref": [origin_of(source.path)],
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
