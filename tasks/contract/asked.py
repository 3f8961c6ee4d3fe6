"""What a task asks for, apart from what its own contributors have added to that."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from msgspec import Struct

from tasks.contract.differences import Difference, difference
from tasks.contract.holders import Contributors, contributors_of
from tasks.contract.rules import only_appends
from tasks.models import FieldChange, Task
from tasks.models.task import APPEND_NOTES
from tasks.store.prepared import prepared_rows

EDITS = ("notes", APPEND_NOTES, "acceptance")  # the changes that can bring an addition


class Addition(Struct):
    """A passage of the notes or an acceptance line that a contributor wrote."""

    field: Literal["notes", "acceptance"]
    text: str
    actor: str


class Asked(NamedTuple):
    """A task's notes and acceptance without the additions, and then the additions."""

    notes: str
    acceptance: list[str]
    added_notes: list[Addition]
    added_acceptance: list[Addition]

    @property
    def additions(self) -> list[Addition]:
        return [*self.added_notes, *self.added_acceptance]


class _Edit(Struct):
    id: int
    actor: str
    field: str
    old: str | list[str] | None
    new: str | list[str]


_edits = prepared_rows(
    _Edit,
    lambda ids: FieldChange.objects.filter(task__in=ids, field__in=EDITS).order_by("id"),
)


def asked_of(task: Task, contributors: Contributors | None = None) -> Asked:
    """Split the task's notes and acceptance by who wrote each line."""
    edits = _edits([task.id])
    own = (
        (contributors or contributors_of(task)).editors_among(edit.id for edit in edits)
        if edits
        else ()
    )
    if not own:
        return Asked(task.notes, task.acceptance, [], [])
    signatures = {edit.id: edit.actor if edit.id in own else "" for edit in edits}
    added_by = {
        line: signatures[edit.id]
        for edit in edits
        if edit.field == "acceptance"
        for line in difference(edit.old or [], edit.new).added
    }
    of_notes = [edit for edit in edits if edit.field != "acceptance" and edit.id >= min(own)]
    passages = list(_passages(task.notes, of_notes, signatures))
    return Asked(
        "\n\n".join(passage.text for passage in passages if not passage.actor),
        [line for line in task.acceptance if not added_by.get(line)],
        [passage for passage in passages if passage.actor],
        [
            Addition("acceptance", line, by)
            for line in task.acceptance
            if (by := added_by.get(line))
        ],
    )


def acceptance_since(task: Task, fact_id: int) -> Difference:
    """Return how the task's acceptance has changed since that fact."""
    later = (edit for edit in _edits([task.id]) if edit.field == "acceptance" and edit.id > fact_id)
    return difference(next((edit.old or [] for edit in later), task.acceptance), task.acceptance)


def _passages(notes: str, edits: Sequence[_Edit], signatures: dict[int, str]) -> Iterator[Addition]:
    """Yield each run of lines that one contributor wrote, or that none did."""
    lines = notes.splitlines()
    authors = [""] * len(lines)
    # The edits are undone from the last. These are the lines as they then stood, and where each
    # of those that are still there is today.
    earlier, places = lines.copy(), {number: number for number in range(len(lines))}
    for edit in reversed(edits):
        old, new = str(edit.old or ""), str(edit.new)
        if edit.field == APPEND_NOTES:
            start = max(0, _without_blank_end(earlier) - len(new.rstrip().splitlines()))
            written = [places.pop(number, None) for number in range(start, len(earlier))]
            del earlier[start:]
        else:
            kept = {was: places.pop(now) for was, now in _kept_lines(old, new) if now in places}
            written, earlier, places = [*places.values()], old.splitlines(), kept
        for place in written:
            if place is not None:
                authors[place] = signatures[edit.id]
    for number, line in enumerate(lines):
        if number and not line.strip():  # A blank line does not end a passage.
            authors[number] = authors[number - 1]
    for author, run in groupby(zip(authors, lines, strict=True), key=lambda pair: pair[0]):
        if text := "\n".join(line for _, line in run).strip("\n"):
            yield Addition("notes", text, author)


def _without_blank_end(lines: list[str]) -> int:
    """Return how many lines there are, up to the last that says something."""
    return next((count for count in range(len(lines), 0, -1) if lines[count - 1].strip()), 0)


def _kept_lines(old: str, new: str) -> list[tuple[int, int]]:
    """Return the old and the new number of each line that an edit kept."""
    if only_appends(old, new):
        return [(number, number) for number in range(len(old.rstrip().splitlines()))]

    from difflib import SequenceMatcher

    blocks = SequenceMatcher(None, old.splitlines(), new.splitlines()).get_matching_blocks()
    return [(was + step, now + step) for was, now, size in blocks for step in range(size)]
