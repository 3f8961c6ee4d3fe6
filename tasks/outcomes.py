"""A line of a checklist, and how it came out: for verdicts, `doctor` and `db check`."""

from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct

from tasks.suggestions import Suggestion, to_look, to_record_proof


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


def worst(outcomes: Iterable[Outcome]) -> Outcome:
    return max(outcomes, key=lambda outcome: outcome.rank, default=Outcome.PASS)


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
