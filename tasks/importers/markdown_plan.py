"""A plan in Markdown: a checklist as people, spec-kit and Kiro write it."""

from collections import defaultdict
from collections.abc import Iterator

from tasks.config import DONE, IN_PROGRESS, TODO
from tasks.importers.checklist import Entry, outline
from tasks.importers.item_text import Span, dependencies, item_texts
from tasks.importers.ordering import is_done, put_in_order
from tasks.importers.origins import origin_of, reference
from tasks.importers.record import Record
from tasks.importers.source import Source
from tasks.text import too_many

MOST_LINES = 500_000  # All are parsed before the first task is known.
_MARKS = {"": TODO, "~": TODO, "-": IN_PROGRESS, "/": IN_PROGRESS} | dict.fromkeys("xX✓✔✅", DONE)
LONGEST_SPAN = 200


def read(source: Source) -> Iterator[Record]:
    if source.unix_text.count("\n") > MOST_LINES:
        raise too_many(str(source.path), MOST_LINES, "lines")
    if not (entries := outline(source.unix_text)):
        raise source.unreadable("it has no checklist item such as `- [ ] Add a login page`")
    origin = origin_of(source.path)
    records: dict[Entry, Record] = {}
    numbered: dict[tuple[tuple[str, ...], str], Record] = {}  # by its headings and its number
    numbers: list[str] = []
    parallel = set()
    items = [entry for entry in entries if entry.mark is not None]
    texts = dict(zip(items, item_texts([item.text for item in items]), strict=True))
    for entry in entries:
        record = records[entry] = _record(entry, origin)
        record.nested_in = records[entry.parent] if entry.parent else None
        if entry.mark is None:
            continue
        number, title, is_parallel, tags = texts[entry]
        record.fields["title"] = [title]
        if tags := [*tags, "optional"] if entry.starred else tags:
            record.fields["tags"] = [tags]
        if is_parallel:
            parallel.add(record)
        if number:
            record.fields["id"] = [source.prefixed(number)]
            numbers.append(number)
            numbered[entry.headings, number] = record
        if not entry.parent or entry.parent.mark is None:
            # Kiro often writes 2.1 below 2 without indenting it.
            above = numbered.get((entry.headings, number.rpartition(".")[0]))
            record.nested_in = above or record.nested_in

    _add_dependencies(source, records, numbers)
    families = defaultdict[Record | None, list[Record]](list)
    for record in records.values():
        families[record.nested_in].append(record)
    for heading in (record for entry, record in records.items() if entry.mark is None):
        heading.fields["status"] = [DONE if all(map(is_done, families[heading])) else TODO]
    if source.in_order:
        for siblings in families.values():
            put_in_order(siblings, parallel)
    yield from records.values()


def _record(entry: Entry, origin: str) -> Record:
    record = Record(f"line {entry.line}")
    record.fields["title"] = [entry.text]
    record.fields["external_ref"] = [reference(origin, entry.headings)]
    if entry.mark is not None:
        record.fields["status"] = [_MARKS.get(entry.mark, f"[{entry.mark}]")]
    if entry.below and (notes := entry.notes):
        record.fields["notes"] = [notes]
    return record


def _add_dependencies(source: Source, records: dict[Entry, Record], numbers: list[str]) -> None:
    places = {number: place for place, number in reversed(list(enumerate(numbers)))}

    def within(span: Span) -> list[str]:
        if span.first == span.last:
            return [span.first]
        first, last = places.get(span.first), places.get(span.last)
        if first is None or last is None or not 0 < last - first < LONGEST_SPAN:
            return [f"{span.first} to {span.last}"]  # No task has this id, so it gets a warning.
        return numbers[first : last + 1]

    for entry, record in records.items():
        # Under a heading, a sentence with `depends on` is mostly about one of its items.
        below = entry.below if entry.mark is not None else []
        texts = [entry.text, *(line.text for line in below if not line.is_code)]
        spans = dict.fromkeys(span for text in texts for span in dependencies(text))
        if others := dict.fromkeys(number for span in spans for number in within(span)):
            record.fields["dependencies"] = [list(map(source.prefixed, others))]
