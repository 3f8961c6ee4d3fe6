"""A plan in Markdown: a checklist as spec-kit and Kiro write it, or tasks with steps."""

import re
from collections.abc import Iterator
from functools import lru_cache

from tasks.core.errors import warn
from tasks.core.privacy import mask
from tasks.core.text import a_few, too_many
from tasks.importers.item_text import ItemText, asides, dependencies, item_texts, task_heading
from tasks.importers.labels import Label, Labelled, label_of, labelled, listed_paths
from tasks.importers.ordering import put_in_order
from tasks.importers.outline import STEP, Entry, Line, as_text, item_in, mark_of, outline
from tasks.importers.record import Record, quoted
from tasks.importers.references import References
from tasks.importers.source import Source
from tasks.workspace.config import DONE, IN_PROGRESS, TODO

MOST_LINES = 500_000  # All are parsed before the first task is known.
LONGEST_BACKGROUND = 4000  # in characters, since every task of the plan repeats it
_LONGEST_HEADING = 60
_MARKS = {"": TODO, "~": TODO, "-": IN_PROGRESS, "/": IN_PROGRESS} | dict.fromkeys("xX✓✔✅", DONE)
_OPEN_BOX = re.compile(r"`[^`]*+`|(?P<box>\[\s\\?\]|☐)")
# It tells one agent to carry out the whole plan, which an agent with one task must not do.
_FOR_ONE_AGENT = re.compile(r">.{0,80}REQUIRED SUB-SKILL")


def recognises(source: Source) -> bool:
    return bool(_tasks(_outline(source, quietly=True)))


def read(source: Source) -> Iterator[Record]:
    entries = _outline(source)
    if not (tasks := _tasks(entries)):
        raise source.not_a(
            "it has no checklist item such as `- [ ] Add a login page`, "
            "and no heading such as `### Task 1: Add a login page`"
        )
    texts = _texts(tasks)
    records = {entry: _record(source, entry, texts[entry]) for entry in tasks}
    _nest(records, texts)
    references = References(source, {records[entry]: texts[entry].number for entry in tasks})
    explicit = set()
    for entry, record in records.items():
        blocks = list(labelled(entry.below))
        _add_paths_and_acceptance(entry, record, blocks)
        if _add_dependencies(entry, record, blocks, references):
            explicit.add(record)
    _add_background(source, entries, records)
    _settle_parents(records)

    parallel = {records[entry] for entry in tasks if texts[entry].parallel}
    if source.in_order:
        put_in_order(records.values(), parallel)
    elif source.in_order is None and any(entry.is_whole for entry in tasks):
        items = {record for entry, record in records.items() if entry.mark is not None}
        put_in_order(records.values(), parallel, apart=explicit | items)
    elif source.in_order is None and parallel:
        warn("Its items without [P] do not wait for those before them, unless you add --in-order.")
    yield from records.values()


def _outline(source: Source, *, quietly: bool = False) -> list[Entry]:
    if source.unix_text.count("\n") > MOST_LINES:
        raise too_many(str(source.path), MOST_LINES, "lines")
    entries = outline(source.unix_text, (lambda _line, _text: None) if quietly else source.warn)
    return _without_overview(_with_acceptance_folded(entries))


def _without_overview(entries: list[Entry]) -> list[Entry]:
    """Leave out each item that only repeats the heading of a whole task, but keep its tick."""
    whole = {_name(entry): entry for entry in entries if entry.is_whole}
    parents = {entry.parent for entry in entries}
    kept = []
    for entry in entries:
        is_bare = whole and entry.mark is not None and entry not in parents
        if is_bare and not as_text(entry.below) and (task := whole.get(_name(entry))):
            task.is_ticked_off = _MARKS.get(entry.mark or "") == DONE
        else:
            kept.append(entry)
    return kept


def _name(entry: Entry) -> tuple[str, str] | None:
    named = task_heading(entry.text)
    return named and (named.number, named.title.casefold())


def _with_acceptance_folded(entries: list[Entry]) -> list[Entry]:
    """Return the entries, with the checkboxes of an item's acceptance turned into its lines."""
    kept: list[Entry] = []
    folded: dict[Entry | None, Entry] = {}  # each with the item that it went into
    for entry in entries:
        if item := folded.get(entry.parent) or _item_accepted_by(entry):
            folded[entry] = item
            box = Line(entry.line, entry.indent, f"- [{entry.mark or ' '}] {entry.text.strip()}")
            item.below = sorted([*item.below, box, *entry.below])
        else:
            kept.append(entry)
    return kept


def _item_accepted_by(entry: Entry) -> Entry | None:
    """Return the entry's parent, if the entry is in the list under its `Acceptance:`."""
    item = entry.parent
    if not item or item.mark is None or not item.below:
        return None
    box = Line(entry.line, entry.indent, "- box")
    lines = [line for line in item.below if line.number < entry.line]
    if not any(label_of(line) is Label.ACCEPTANCE for line in lines):
        return None
    *_, last = labelled([*lines, box])
    return item if last.label is Label.ACCEPTANCE and box in last.lines else None


def _tasks(entries: list[Entry]) -> list[Entry]:
    """Return the items, the whole tasks, and the headings with items directly under them."""
    parents = {entry.parent for entry in entries}
    return [
        entry for entry in entries if entry.mark is not None or entry.is_whole or entry in parents
    ]


def _texts(tasks: list[Entry]) -> dict[Entry, ItemText]:
    items = [entry for entry in tasks if entry.mark is not None]
    texts = dict(zip(items, item_texts([item.text for item in items]), strict=True))
    for heading in (entry for entry in tasks if entry.mark is None):
        named = task_heading(heading.text)
        text = named or ItemText("", heading.text, False, [])
        texts[heading] = text if heading.is_whole else text._replace(title=heading.text)
    return texts


def _record(source: Source, entry: Entry, text: ItemText) -> Record:
    record = Record(f"line {entry.line}", line=entry.line)
    record.fields["title"] = [text.title]
    record.fields["external_ref"] = [_reference(source.origin, entry.headings)]
    record.fields["status"] = [_status(entry, record)]
    if tags := [*text.stories, "optional"] if entry.starred else text.stories:
        record.fields["tags"] = [tags]
    # Every plan has a Task 1, so a heading's number is only a name inside its plan.
    if text.number and entry.mark is not None:
        record.fields["id"] = [source.prefixed(text.number)]
    return record


@lru_cache(maxsize=16)
def _reference(origin: str, headings: tuple[str, ...]) -> str:
    """Return an `external_ref` such as `docs/plan.md#gift-cards/paying`."""
    slugs = (
        "-".join(re.findall(r"\w+", mask(heading).lower()))[:_LONGEST_HEADING]
        for heading in headings
    )
    return f"{origin}#{'/'.join(slugs)}" if headings else origin


def _status(entry: Entry, record: Record) -> str:
    if entry.is_whole:
        items = [item_in(line) for line in entry.below]
        marks = {_MARKS.get(mark_of(item)) for item in items if item}
        has_unmarked_step = any(STEP.match(line.text) for line in entry.below if not line.is_code)
        is_ticked = entry.is_ticked_off or (bool(marks) and not has_unmarked_step)
        return DONE if is_ticked and marks <= {DONE} else TODO
    if entry.mark is None:
        return DONE  # unless one of its items is not
    status = _MARKS.get(entry.mark, f"[{entry.mark}]")
    for line in [Line(entry.line, 0, entry.text), *entry.below] if status == DONE else ():
        if not line.is_code and any(found["box"] for found in _OPEN_BOX.finditer(line.text)):
            record.warn("It is ticked, but has a box that is not, so it is todo.", line.number)
            return TODO
    return status


def _nest(records: dict[Entry, Record], texts: dict[Entry, ItemText]) -> None:
    numbered: dict[tuple[tuple[str, ...], str], Record] = {}  # by its headings and its number
    for entry, record in records.items():
        record.nested_in = records[entry.parent] if entry.parent else None
        if entry.mark is not None and (number := texts[entry].number):
            numbered[entry.headings, number] = record
            if not entry.parent or entry.parent.mark is None:
                # Kiro often writes 2.1 below 2 without indenting it.
                above = numbered.get((entry.headings, number.rpartition(".")[0]))
                record.nested_in = above or record.nested_in


def _settle_parents(records: dict[Entry, Record]) -> None:
    """Leave no parent done while a part of it is open. An item may leave out an optional part."""
    entries = {record: entry for entry, record in records.items()}
    for entry, record in reversed(records.items()):
        parent = record.nested_in
        if record.is_done or not parent or not parent.is_done:
            continue
        is_ticked = entries[parent].mark is not None
        if not (is_ticked and entry.starred):
            parent.fields["status"] = [TODO]
            if is_ticked:
                parent.warn(f"It is ticked, but line {entry.line} is not, so it is todo.")


def _add_paths_and_acceptance(entry: Entry, record: Record, blocks: list[Labelled]) -> None:
    """Set the fields that the labels give, and the notes, which keep all that no field says."""
    said: set[Line] = set()
    for block in blocks:
        if not block.values:
            record.warn(f"Nothing follows {quoted(block.lines[0].text)}.", block.lines[0].number)
        elif block.label is Label.ACCEPTANCE:
            record.fields.setdefault("acceptance", []).append([line.text for line in block.values])
            said.update(block.lines)
        elif block.label is Label.PATHS:
            changed, read, unused = listed_paths(block.values)
            for name, paths in (("target_paths", changed), ("source_paths", read)):
                if paths:
                    record.fields.setdefault(name, []).append(paths)
            for line in unused:
                record.warn(f"No path to change was read from {quoted(line.text)}.", line.number)
            written = " ".join(line.text for line in block.values)
            if re.sub(r"[`,]", " ", written).split() == changed:
                said.update(block.lines)
    if (parent := record.nested_in) and "target_paths" in parent.fields:
        record.fields.setdefault("target_paths", parent.fields["target_paths"])
    if notes := as_text((line for line in entry.below if line not in said), entry.indent):
        record.fields["notes"] = [notes]


def _add_dependencies(
    entry: Entry, record: Record, blocks: list[Labelled], references: References
) -> bool:
    """Add what the entry depends on. Return whether it lists that, and all of it was found."""
    blocks = [block for block in blocks if block.label is Label.DEPENDENCIES]
    lists = [value for block in blocks for value in block.values]
    listed = {line for block in blocks for line in block.lines}
    # Under a heading or after an item, a sentence with `depends on` is mostly about another item.
    is_parent = entry.mark is None and not entry.is_whole
    own = [] if is_parent else [line for line in entry.below if line.indent > entry.indent]
    for line in [Line(entry.line, 0, entry.text), *own]:
        if not (line.is_code or line in listed):
            in_brackets, rest = asides(line.text)
            lists += [line._replace(text=text) for text in in_brackets]
            references.add_spans(record, dependencies(rest), line.number)
    found = [references.add_list(record, line.text, line.number) for line in lists]
    return bool(found) and all(found)


def _add_background(source: Source, entries: list[Entry], records: dict[Entry, Record]) -> None:
    """Give each task that is a heading the text above it, and warn of text that reaches no task.

    A task with steps also gets all that comes before the first task, such as the constraints.
    """
    texts = {
        entry: text
        for entry in entries
        if entry not in records
        if (text := as_text(line for line in entry.below if not _FOR_ONE_AGENT.match(line.text)))
    }
    opening = [entry for entry in texts if entry.line < next(iter(records)).line]
    used = set()
    for entry, record in records.items():
        if entry.mark is not None:
            continue
        sections = [*_headings_above(entry), *(opening if entry.is_whole else [])]
        if sections := [section for section in dict.fromkeys(sections) if section in texts]:
            used.update(sections)
            parts = [_background(section, texts[section], source.origin) for section in sections]
            record.fields.setdefault("notes", []).append(parts)
    if unused := [entry for entry in texts if entry not in used]:
        places = [
            f"{quoted(entry.text) if entry.text else 'no heading'} (line {entry.line})"
            for entry in unused
        ]
        source.warn(unused[0].line, f"No task has the text under {a_few(places, 20)}.")


def _headings_above(heading: Entry) -> Iterator[Entry]:
    while heading.above:
        yield (heading := heading.above)


def _background(section: Entry, text: str, origin: str) -> str:
    if len(text) > LONGEST_BACKGROUND:
        text = f"It is long, so read it in {origin}, from line {section.line}."
    return f"**From the plan{section.text and f', under {section.text}'}:**\n\n{text}"
