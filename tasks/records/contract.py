"""A task's contract: what it asks for, and who has loosened or added to that."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, zip_longest
from typing import Literal, NamedTuple

from django.db.models import Q
from msgspec import Struct

from tasks.core.errors import Refusal
from tasks.core.patterns import fixed_start, from_the_root, matching, takes_out
from tasks.core.text import one_line
from tasks.models import FieldChange, Handoff, RecordedPacket, Submission, Task
from tasks.models.facts import Purpose
from tasks.models.task import APPEND_NOTES
from tasks.records.facts import ReviewRow
from tasks.records.holders import Contributors, contributors_of
from tasks.records.lanes import base_of
from tasks.records.reviews import approves, latest_reviews
from tasks.store.prepared import prepared_facts, prepared_rows
from tasks.workspace.config import Config
from tasks.workspace.current import current_config

EDITS = ("notes", APPEND_NOTES, "acceptance")  # the changes that can bring an addition
PACKETS = "what packets forbid"
TERMS = (
    "title",
    "notes",
    "acceptance",
    "target_paths",
    "must_not_touch",
    "review_domains",
    "checks",
)
# These say which commits are judged, so changing one can hide some. Only git can tell if it does.
POINTERS = ("branch", "commit", "lane", "base")
Value = str | list[str]
SHOWN = 200  # characters of what was removed, and as many of what was added
_LEAD_IN = 40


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


class Difference(NamedTuple):
    removed: list[str]
    added: list[str]

    def __bool__(self) -> bool:
        return bool(self.removed or self.added)

    def __str__(self) -> str:
        """Return the words that follow "changed the notes"."""
        removed, added = (one_line(", ".join(lines)) for lines in self)
        if not (removed and added):
            verb = "removing" if removed else "adding"
            return (
                f"by {verb} {in_backticks(removed or added)}"
                if self
                else "by rearranging the lines"
            )
        # In a long line, the part that differs must be in what is shown.
        pairs = enumerate(zip_longest(removed, added))
        if (same := next((at for at, (was, now) in pairs if was != now), 0)) > SHOWN // 2:
            removed, added = (f"…{text[same - _LEAD_IN :]}" for text in (removed, added))
        return f"by replacing {in_backticks(removed)} with {in_backticks(added)}"


class Loosening(NamedTuple):
    field: str
    old: Value
    new: Value

    def __str__(self) -> str:
        if self.field in (*POINTERS, "title"):
            return f"{self.field} from {in_backticks(self.old)} to {in_backticks(self.new)}"
        return f"{self.field} {difference(self.old, self.new)}"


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
_contract_edits = prepared_facts(FieldChange, Q(field__in=[*TERMS, *POINTERS]))
_lifting_handoffs = prepared_facts(Handoff, Q(lifts_boundary=True))


def asked_of(task: Task, contributors: Contributors | None = None) -> Asked:
    """Split the task's notes and acceptance by who wrote each line."""
    edits = _edits([task.id])
    ids = [edit.id for edit in edits]
    own = (contributors or contributors_of(task)).editors_among(ids) if ids else ()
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


def loosenings(task: Task, contributors: Contributors) -> list[Loosening]:
    """Return the contributors' loosenings that nobody has undone or overwritten."""
    if not contributors.roles:
        return []
    edits = [edit for edit in _contract_edits(task) if edit.id > contributors.since]
    found = {edit.id: _standing_loosening(task, edit) for edit in edits}
    by_contributors = contributors.authors_among(found) if any(found.values()) else ()
    standing: dict[str, Loosening] = {}
    for edit in edits:
        if edit.id not in by_contributors:
            standing.pop(edit.field, None)
        elif loosening := found[edit.id]:
            standing.setdefault(edit.field, loosening)
    return [*standing.values(), *_lifted_boundaries(task, contributors)]


def contract_warnings(
    task: Task, contributors: Contributors, reviews: Iterable[ReviewRow]
) -> list[str]:
    """Return a clause for each change of the contract that is allowed, and should be seen."""
    failing = {found.field for found in loosenings(task, contributors)}
    warnings = [
        f"before the claim, a contributor changed {found}"
        for found in loosenings(task, contributors.before_the_claim())
        if found.field not in failing
    ]
    warnings += [
        f"{line.actor}, a contributor, added the acceptance line {in_backticks(line.text)}"
        for line in asked_of(task, contributors).added_acceptance
    ]
    if standing := [review.id for review in _approvals(reviews) if not review.lapsed]:
        warnings += _reworded_after(min(standing), task, contributors)
    return warnings


def acceptance_to_revise(task: Task, reviews: Iterable[ReviewRow]) -> Difference:
    """Return what changed in the acceptance after an approval, until the task is sent in again."""
    if not (lapsed := [review.id for review in _approvals(reviews) if review.lapsed]):
        return Difference([], [])
    requests = Handoff.objects.filter(task=task, purpose=Purpose.REVIEW_REQUEST)
    sent = contributors_of(task).authors_among(requests.values_list("id", flat=True))
    submitted = Submission.objects.filter(task=task).values_list("id", flat=True)
    return acceptance_since(task, max([*lapsed, *sent, *submitted]))


def acceptance_since(task: Task, fact_id: int) -> Difference:
    """Return how the task's acceptance has changed since that fact."""
    later = (edit for edit in _edits([task.id]) if edit.field == "acceptance" and edit.id > fact_id)
    return difference(next((edit.old or [] for edit in later), task.acceptance), task.acceptance)


def loosens(config: Config, field: str, old: Sequence[str], new: Sequence[str]) -> bool:
    """Return whether the new value of one of the TERMS may ask less than the old one."""
    match field:
        case "title":
            return old != new
        case "notes":
            return not _only_appends(str(old), str(new))
        case "must_not_touch":
            return not _covers(new, old)
        case "target_paths":  # A task with none may change anything.
            return bool(old) and not (new and _covers(old, new))
        case "review_domains":
            return not {*map(config.canonical, old)} <= {*map(config.canonical, new)}
    return not {*old} <= {*new}


def difference(old: Value, new: Value) -> Difference:
    """Return the lines that only one of the values has. Order and blank lines do not count."""
    before, after = (Counter(filter(str.strip, _lines_of(value))) for value in (old, new))
    return Difference([*(before - after).elements()], [*(after - before).elements()])


def in_backticks(value: Value) -> str:
    text = one_line(value if isinstance(value, str) else ", ".join(value))
    return f"`{text[:SHOWN]}{'…' if text[SHOWN:] else ''}`" if text else "nothing"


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
            start = max(0, _length_without_blank_end(earlier) - len(new.rstrip().splitlines()))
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


def _length_without_blank_end(lines: list[str]) -> int:
    """Return how many lines there are, up to the last that says something."""
    return next((count for count in range(len(lines), 0, -1) if lines[count - 1].strip()), 0)


def _kept_lines(old: str, new: str) -> list[tuple[int, int]]:
    """Return the old and the new number of each line that an edit kept."""
    if _only_appends(old, new):
        return [(number, number) for number in range(len(old.rstrip().splitlines()))]

    from difflib import SequenceMatcher

    blocks = SequenceMatcher(None, old.splitlines(), new.splitlines()).get_matching_blocks()
    return [(was + step, now + step) for was, now, size in blocks for step in range(size)]


def _approvals(reviews: Iterable[ReviewRow]) -> list[ReviewRow]:
    return list(filter(approves, latest_reviews(current_config(), reviews).values()))


def _reworded_after(approval_id: int, task: Task, contributors: Contributors) -> Iterator[str]:
    later = FieldChange.objects.filter(task=task, id__gt=approval_id).order_by("id")
    edits = list(later.filter(field__in=["title", "notes", APPEND_NOTES]))
    own = contributors.editors_among(edit.id for edit in edits)
    for name, fields in {"title": ["title"], "notes": ["notes", APPEND_NOTES]}.items():
        theirs = [edit for edit in edits if edit.field in fields and edit.id not in own]
        # A line that one edit adds and the next removes is on both sides, and so cancels out.
        old = [line for edit in theirs for line in _lines_of(edit.old or "")]
        new = [line for edit in theirs for line in _lines_of(edit.new)]
        if changed := difference(old, new):
            editors = " and ".join(dict.fromkeys(edit.actor for edit in theirs))
            yield f"after the approval, {editors} changed the {name} {changed}"


def _standing_loosening(task: Task, edit: FieldChange) -> Loosening | None:
    now = base_of(task.lane) if edit.field == "base" else getattr(task, edit.field)
    if edit.field in POINTERS:
        stands = edit.hides_commits and now == edit.new
    else:
        stands = all(
            loosens(current_config(), edit.field, edit.old, value) for value in (edit.new, now)
        )
    return Loosening(edit.field, edit.old, now) if stands else None


def _lifted_boundaries(task: Task, contributors: Contributors) -> list[Loosening]:
    lifts = [handoff.id for handoff in _lifting_handoffs(task)]
    if not (by_contributors := contributors.authors_among(lifts)):
        return []
    packets = RecordedPacket.objects.filter(
        task=task, id__gt=max({*lifts} - by_contributors, default=0), id__lt=max(by_contributors)
    )
    lifted = [entry for packet in packets.order_by("id") for entry in packet.must_not_touch]
    return [Loosening(PACKETS, lifted, [])] if lifted else []


def _only_appends(old: str, new: str) -> bool:
    """Return whether the new text has the old one's lines, unchanged, at its start."""
    kept = [line.rstrip() for line in old.rstrip().splitlines()]
    return [line.rstrip() for line in new.splitlines()[: len(kept)]] == kept


def _covers(wide: Sequence[str], narrow: Sequence[str]) -> bool:
    """Return whether `wide` is sure to match every path that `narrow` does."""
    if not any(map(takes_out, [*wide, *narrow])):
        return all(entry in wide or _is_within(entry, wide) for entry in narrow)
    # With exceptions, order matters. So one list must be the other with more at its end.
    shared = min(len(wide), len(narrow))
    return (
        list(wide[:shared]) == list(narrow[:shared])
        and not any(map(takes_out, wide[shared:]))
        and all(map(takes_out, narrow[shared:]))
    )


def _is_within(entry: str, wide: Sequence[str]) -> bool:
    fixed = fixed_start(entry)
    if fixed and fixed == from_the_root(entry) and not fixed.endswith("/"):
        probes = [fixed]
    else:  # Files that nothing names, in the folder that the entry starts with and below it.
        folder = fixed[: fixed.rfind("/") + 1]
        probes = [f"{folder}\x01", f"{folder}\x01/\x01"]
    try:
        return matching(wide, probes) == probes
    except Refusal:  # Prose, and no pattern.
        return False


def _lines_of(value: Value) -> list[str]:
    return value.splitlines() if isinstance(value, str) else value
