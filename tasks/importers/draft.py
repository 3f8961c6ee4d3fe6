"""Turning a record into a task that can be stored. What does not fit is noted, never lost."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from functools import lru_cache, partial
from typing import Any, cast

from tasks.actions.edit import TITLE_LIMIT, Definition, checked_definition
from tasks.core import times
from tasks.core.errors import Refusal
from tasks.core.privacy import MASK, mask
from tasks.core.text import clean, one_line
from tasks.importers.dates import AmbiguousDate, DateOrder, is_past_date, parse_date
from tasks.importers.record import (
    PRIORITIES,
    UNRESOLVED,
    Record,
    as_name,
    items_of,
    plain,
    quoted,
    state_named,
    text_of,
    ticked,
)
from tasks.models.task import IMPORTED, IMPORTED_AS_BLOCKED
from tasks.workspace.config import BLOCKED, CANCELLED, DONE, TODO

LINKS = ("parent", "dependencies")
DATES = ("created_at", "claimed_at", "updated_at", "closed_at")
_LISTS = {name for name, kind in Definition.__annotations__.items() if kind == list[str]}
_NAMES = {"kind", "role", "risk_level", "track", "lane"}
_PLANNED = ("defer_until", "due")
_PLAIN = [
    name for name in Definition.__annotations__ if name not in (*LINKS, *_PLANNED, "title", "notes")
]
# A source's times may be in a zone up to a day ahead of ours.
_CLOCK_SLACK = timedelta(days=1)


class Draft:
    """A record with its values checked. Its id and links wait for a look at the store."""

    def __init__(self, record: Record, states: dict[str, str], order: DateOrder | None) -> None:
        """Check the record. `states` holds the allowed states by their `plain` form."""
        self.record = record
        self._notes: list[str] = []
        self.definition: dict[str, Any] = {}

        self.source_id = self._first("id")
        self.id = as_name(self.source_id)
        self._read_title()
        if self.id != self.source_id:
            self.warn_and_note(f"{quoted(self.source_id)} is not a valid id, so it has another.")
        for label, value in record.extra:
            self._note(label, text_of(value))
        for field in _PLAIN:
            if field in record.fields:
                self._read_field(field)
        self.links = {
            link: items_of(link, record.fields[link]) for link in LINKS if link in record.fields
        }
        self.status_reason = IMPORTED
        self.status = self._status(states)
        self.owner = self._owner()
        self.closed_commit = clean(self._first("closed_commit"), "closed_commit")
        self.dates = {name: date for name in DATES if (date := self._date(name, order))}
        self.definition |= {
            name: self._date(name, order) for name in _PLANNED if name in record.fields
        }
        notes, self._notes = text_of([record.fields.get("notes"), self._notes]), []
        if notes or "notes" in record.fields:
            self._define("notes", notes)

    def warn_and_note(self, message: str, line: int = 0) -> None:
        """Warn of something that was changed or dropped, and note it on the task."""
        self.record.warn(message, line)
        self._notes.append(f"**Import:** {message}")

    def final_definition(self) -> dict[str, Any]:
        """Return the definition, with the notes on what happened to the id and the links."""
        if not self._notes:
            return self.definition
        notes = text_of([self.definition.get("notes"), self._notes])
        return self.definition | {"notes": clean(notes, f"notes of {self.id}")}

    def _first(self, field: str) -> str:
        """Return the value of a field that takes one. Any further values go to the notes."""
        if not (given := self.record.fields.get(field)):
            return ""
        if len(given) == 1:
            return text_of(given[0]).strip()
        first, *others = dict.fromkeys(filter(None, (text_of(v).strip() for v in given))) or [""]
        self._note(field, ", ".join(others))
        return first

    def _note(self, label: str, text: str) -> None:
        if text := text.strip():
            label = _heading(label)
            self._notes.append(f"## {label}\n\n{text}" if "\n" in text else f"**{label}:** {text}")

    def _define(self, field: str, value: Any) -> None:
        self.definition |= checked_definition(cast(Definition, {field: value}))
        stored = self.definition[field]
        if stored != value and MASK in str(stored):
            self.record.warn(f"A credential in its {field} was masked.")

    def _read_title(self) -> None:
        title = self._first("title")
        if not title:
            title = self.id or "Untitled"
            self.record.warn("It has no title.")
        # Masked first, or a cut could leave two halves that no longer look like a credential.
        line, *rest = re.split(r"[\r\n]+", mask(title), maxsplit=1)
        if len(line) > TITLE_LIMIT:
            cut = line.rfind(" ", TITLE_LIMIT // 2, TITLE_LIMIT + 1)
            cut = cut if cut > 0 else TITLE_LIMIT
            line, rest = line[:cut], [line[cut:], *rest]
        if rest:
            self.record.warn("Its title is too long for one line. The rest is in the notes.")
            self._note("Rest of the title", "\n".join(rest))
        self._define("title", line.rstrip() if rest else title)

    def _read_field(self, field: str) -> None:
        if field in _LISTS:
            items = items_of(field, self.record.fields[field])
            if field == "acceptance" and (done := set(ticked(self.record.fields[field]))):
                numbers = (str(n) for n, item in enumerate(dict.fromkeys(items), 1) if item in done)
                self._note("Acceptance checks ticked", ", ".join(numbers))
            try:
                self._define(field, items)
            except Refusal:
                self._define(
                    field, [item for item in items if self._try_define(field, item, [item])]
                )
            return
        text = self._first(field)
        if not text and field in ("kind", "priority"):
            return
        value: Any = text
        if field in _NAMES:
            value = as_name(text) or text
        elif field == "priority" and plain(text) in PRIORITIES:
            value = PRIORITIES[plain(text)]
        elif field in ("priority", "sequence"):
            number = re.fullmatch(r"[pP]?(-?\d{1,18})(?:[.,]0+)?(?: +\D.*)?", text)
            if text and not number:
                self.warn_and_note(f"The {field} {quoted(text)} is not known, so it was left out.")
                return
            value = int(number[1]) if number else None
        self._try_define(field, text, value)

    def _try_define(self, field: str, text: str, value: Any) -> bool:
        try:
            self._define(field, value)
        except Refusal as refusal:
            self.record.warn(f"{refusal.message} The value is in the notes.")
            self._note(field, text)
            return False
        return True

    def _status(self, states: dict[str, str]) -> str:
        state = partial(state_named, states=states)
        given, resolution = self._first("status"), self._first("resolution")
        category = self._first("status_category")
        status = state(given) or state(category) or state(self._ending(given, resolution, states))
        unstarted = BLOCKED if self.record.unready else TODO
        if given and not status:
            self.warn_and_note(
                f"The status {quoted(given)} is not a state here, so it is {unstarted}."
            )
        elif not state(given):
            self._note("Status", given)
        status = status or TODO
        if status == TODO and (cause := self.record.unready):
            if BLOCKED not in states:
                advice = f'Add "{BLOCKED}" to `allowed` under [states].'
                raise Refusal("invalid_import", f"It must not be ready, since {cause}. {advice}")
            status = BLOCKED
            self.status_reason = clean(f"{IMPORTED_AS_BLOCKED}, since {cause}.", "status")
        if state(resolution) != status:
            self._note("Resolution", resolution)
        return CANCELLED if (status, state(resolution)) == (DONE, CANCELLED) else status

    def _ending(self, given: str, resolution: str, states: dict[str, str]) -> str:
        """Return how a record with no known status has ended, or nothing if it has not."""
        now = times.now() + _CLOCK_SLACK
        dates = [text_of(value).strip() for value in self.record.fields.get("closed_at", ())]
        if any(is_past_date(date, now) for date in filter(None, dates)):
            return CANCELLED if is_past_date(text_of(self.record.cancelled_at), now) else DONE
        if known := state_named(resolution, states):
            return DONE if known in (DONE, CANCELLED) else ""
        # With no status beside it, free text under Resolution may be what is planned.
        return DONE if given and plain(resolution) not in UNRESOLVED else ""

    def _owner(self) -> str:
        people = [name.lstrip("@") for name in items_of("owner", self.record.fields.get("owner"))]
        if not people or plain(people[0]) == "unassigned":
            return ""
        owner = as_name(people[0])
        if people != [owner]:
            self._note("Assigned to", ", ".join(people))
        return owner

    def _date(self, field: str, order: DateOrder | None) -> datetime | None:
        if not (text := self._first(field)):
            return None
        try:
            date = parse_date(text, order, self.record.zone, is_deadline=field == "due")
            if date and field in DATES and date > times.now() + _CLOCK_SLACK:
                raise ValueError("is in the future")
        except AmbiguousDate:
            raise Refusal(
                "invalid_import",
                f"Its {field}, {quoted(text)}, may have its day or its month first, and the other "
                "dates do not settle which. Add --date-order dmy or --date-order mdy.",
            ) from None
        except ValueError as error:
            self.warn_and_note(f"Its {field} was left out: {quoted(text)} {error}.")
            return None
        return date


def written_dates(records: Iterable[Record]) -> Iterator[str]:
    """Yield every date of these records, as its source wrote it."""
    for record in records:
        for field in (*DATES, *_PLANNED):
            yield from map(text_of, record.fields.get(field, ()))


@lru_cache(maxsize=1024)
def _heading(key: str) -> str:
    """Return `Test strategy` for `testStrategy` or `test_strategy`."""
    words = re.sub(r"^([a-z]+)([A-Z])", lambda at: f"{at[1]} {at[2].lower()}", key)
    return one_line(words[:1].upper() + words[1:]).replace("_", " ")
