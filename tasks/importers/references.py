"""What the items of a plan depend on: finding the item that a number or a title means."""

import re
from collections import defaultdict
from collections.abc import Iterable
from unicodedata import normalize

from tasks.importers.item_text import Span, is_nothing, spans_at_start
from tasks.importers.record import Record, quoted, text_of
from tasks.importers.source import Source

LONGEST_SPAN = 200
_MOST_PARTS = 8  # that commas and `and` may divide one title into
_JOINT = re.compile(r"\([^()]{0,200}+\)|(?P<joint>[,;]|(?<!\S)(?:and|&|\+)(?!\S))")
_REMARK = re.compile(r"\([^()]*+\)\W*+$|\s[\u2013\u2014-]\s[^,;]*+$")
_SHORT_NAME = re.compile(r"(?i)[*_]{0,3}([^\W\d]{1,20}+ \d[\w.]{0,9}+)[*_]{0,3}\s?[:\u2013\u2014-]")


class References:
    """A plan's items by their numbers and titles."""

    def __init__(self, source: Source, numbers: dict[Record, str]) -> None:
        """Index the records. `numbers` has each in the plan's order, with its number if any."""
        self._source = source
        self._numbered = [record for record, number in numbers.items() if number]
        self._places = defaultdict[str, list[int]](list)
        for place, record in enumerate(self._numbered):
            self._places[numbers[record].lower()].append(place)
        self._titled = defaultdict[str, list[Record]](list)
        for record in numbers:
            title = text_of(record.fields["title"])
            self._titled[_words(title)].append(record)
            if short := _SHORT_NAME.match(title):  # `Phase 2` names `Phase 2: Paying`.
                self._titled[_words(short[1])].append(record)

    def add_list(self, record: Record, text: str, line: int) -> bool:
        """Make the record wait for each item that the text lists. Return whether all were found."""
        record.fields.setdefault("dependencies", [])
        if is_nothing(text) and not self._others(record, text):
            return True
        joints = [joint for joint in _JOINT.finditer(text) if joint["joint"]]
        starts = [0, *(joint.end() for joint in joints)]
        ends = [*(joint.start() for joint in joints), len(text)]
        place, all_found = 0, True
        while place < len(starts):
            # The longest title goes first, since a title may have a comma or an `and` in it.
            for last in reversed(range(place, min(place + _MOST_PARTS, len(ends)))):
                name = text[starts[place] : ends[last]].strip()
                if others := self._others(record, name):
                    all_found &= _wait_for_one(record, name, others, line)
                    break
            else:
                if spans := spans_at_start(name):
                    all_found &= self.add_spans(record, spans, line)
                elif _words(name):
                    all_found = _leave_to_the_store(record, name.strip("*_`\"'. "), line)
            place = last + 1
        return all_found

    def add_spans(self, record: Record, spans: Iterable[Span], line: int) -> bool:
        """Make the record wait for the items with these numbers. Return whether all were found."""
        found = [self._add_span(record, span, line) for span in spans]
        return all(found)

    def _add_span(self, record: Record, span: Span, line: int) -> bool:
        firsts, lasts = (self._places.get(number.lower(), []) for number in span[:2])
        if span.first != span.last:
            if len(firsts) == len(lasts) == 1 and 0 < lasts[0] - firsts[0] < LONGEST_SPAN:
                record.after += self._numbered[firsts[0] : lasts[0] + 1]
                return True
            return _leave_to_the_store(record, f"{span.first} to {span.last}", line)
        name = f"Task {span.first}" if span.is_task else span.first
        if others := [self._numbered[place] for place in firsts] or self._others(record, name):
            return _wait_for_one(record, name, others, line)
        is_an_id = not (span.is_task and span.first.isdigit())
        name = self._source.prefixed(span.first) if is_an_id else name
        return _leave_to_the_store(record, name, line)

    def _others(self, record: Record, name: str) -> list[Record]:
        """Return the other items that have this title, which a remark may follow."""
        for title in filter(None, map(_words, (name, _REMARK.sub("", name)))):
            if found := [other for other in self._titled.get(title, ()) if other is not record]:
                return found
        return []


def _words(title: str) -> str:
    return " ".join(re.findall(r"[^\W_]+[+#]*", normalize("NFKC", title).casefold()))


def _wait_for_one(record: Record, name: str, others: list[Record], line: int) -> bool:
    if len(others) == 1:
        record.after += others
    else:
        places = ", ".join(other.where for other in others[:5])
        why = f"{len(others)} items have that name ({places})"
        record.warn(f"The dependency {quoted(name)} was dropped: {why}.", line)
    return len(others) == 1


def _leave_to_the_store(record: Record, name: str, line: int) -> bool:
    """Keep a name that no item has. It is a stored task's id, or else it gets a warning."""
    record.fields.setdefault("dependencies", []).append([name])
    record.lines[name] = line
    return False
