"""What all output structs share: lists, checklists, and loading them straight from queries."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from enum import Enum, StrEnum
from functools import cache
from inspect import get_annotations
from typing import Any, Generic, TypeVar

from django.db.models import Model, QuerySet
from msgspec import Struct

from tasks.core.suggestions import Suggestion, to_look, to_record_proof

Item = TypeVar("Item")
Row = TypeVar("Row", bound=Struct)
AnyFact = TypeVar("AnyFact", bound="FactRow")
DEFAULT_LIMIT = 50


class Listing(Struct, Generic[Item]):
    items: list[Item]
    total: int
    truncated: bool


class FactRow(Struct):
    id: int
    task_id: str
    actor: str
    created_at: datetime


class Outcome(StrEnum):
    """From best to worst."""

    PASS = "pass"
    OFF = "off"  # The config turns the check off, so it was not made.
    WARN = "warn"
    UNKNOWN = "unknown"  # The check could not be made.
    FAIL = "fail"

    @property
    def rank(self) -> int:
        return list(Outcome).index(self)


# A line of a checklist: a verdict's, `doctor`'s or `db check`'s.
class Check(Struct):
    name: str
    ok: bool  # false if it refuses
    detail: str
    command: str = ""  # what mends it
    outcome: Outcome = Outcome.PASS
    looks: bool = False  # Its command only shows more, since the fix is not a command.
    records_proof: bool = False  # Its command is right only once somebody has been told.

    def __post_init__(self) -> None:
        if not self.ok and self.outcome == Outcome.PASS:
            self.outcome = Outcome.FAIL

    def __str__(self) -> str:
        return f"{self.name}: {self.detail.rstrip('.')}"

    @property
    def suggestion(self) -> Suggestion:
        if self.records_proof:
            return to_record_proof(self.command)
        return to_look(self.command) if self.looks else Suggestion("", self.command)


def worst(outcomes: Iterable[Outcome]) -> Outcome:
    return max(outcomes, key=lambda outcome: outcome.rank, default=Outcome.PASS)


def listing(items: Sequence[Item], limit: int = 0, *, total: int | None = None) -> Listing[Item]:
    """Return the first `limit` items (0 for all). Give `total` if a query already cut them."""
    shown = list(items[: limit or None])
    total = len(items) if total is None else total
    return Listing(shown, total, len(shown) < total)


def rows(struct: type[Row], queryset: QuerySet[Any], **lookups: str) -> list[Row]:
    """Return a struct per row, from the columns named like its fields, or as `lookups` say."""
    return structs_of(struct, columns(struct, queryset, **lookups))


def columns(struct: type[Row], queryset: QuerySet[Any], **lookups: str) -> QuerySet[Any, Any]:
    return queryset.values_list(*(lookups.get(name, name) for name in struct.__struct_fields__))


def row_of(struct: type[Row], instance: Model) -> Row:
    return structs_of(struct, [[getattr(instance, name) for name in struct.__struct_fields__]])[0]


def structs_of(struct: type[Row], records: Iterable[Sequence[Any]]) -> list[Row]:
    """Return a struct per record. Stored words become members of the fields' enums."""
    made = [struct(*values) for values in records]
    for name, members in _enum_fields(struct).items():
        for row in made:
            setattr(row, name, members[getattr(row, name)])
    return made


@cache
def _enum_fields(struct: type[Struct]) -> dict[str, dict[object, Enum]]:
    """Return, for each field whose type is an enum, its members by their values."""
    return {
        name: {member.value: member for member in kind}
        for base in struct.__mro__
        for name, kind in get_annotations(base).items()
        if isinstance(kind, type) and issubclass(kind, Enum)
    }
