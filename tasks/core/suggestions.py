"""A suggested command, with what it does and the places that its reader must fill in."""

from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct

from tasks.core.errors import Refusal, ShellCommand

ONLY_TO_LOOK = "Only to look"


# Where a suggested command needs its reader's own words. No command accepts one as it is.
class Placeholder(StrEnum):
    """None is an HTML tag or a type, which somebody might really search for."""

    WHY = "<why>"
    WHEN = "<a date or duration>"
    TITLE = "<what is to be done>"
    TASK = "<task id>"
    PLAN = "<your plan>"
    NAME = "<a name>"
    VALUE = "<its value>"
    BRANCH = "<its branch>"
    COMMAND = "<your command>"
    QUESTION = "<your question>"
    ANSWER = "<your answer>"
    MESSAGE = "<your message>"
    SUMMARY = "<what you did>"
    LINE = "<path:line>"
    VERDICT = "<approve, changes or reject>"
    PROGRESS = "<where it stands>"
    COLUMN = "<one of its columns>"
    HOW_TOLD = "<how they were told>"


class Suggestion(Struct, frozen=True):
    label: str  # what it does, and when to run it
    command: str
    looks: bool = False  # It changes nothing.
    records_proof: bool = False  # It is right only once somebody has really been told.

    @property
    def to_paste(self) -> str:
        """Return the command as it is shown. Nobody can record a proof by only pasting it."""
        if self.records_proof:
            return ShellCommand(self.command).plus("--reason", Placeholder.HOW_TOLD)
        return self.command

    @property
    def lead(self) -> str:
        return self.label and f"{self.label}: "

    def __str__(self) -> str:
        return self.lead + self.to_paste


def to_look(command: str) -> Suggestion:
    return Suggestion(ONLY_TO_LOOK, command, looks=True)


def to_record_proof(command: str) -> Suggestion:
    return Suggestion("Only once they are told", command, records_proof=True)


def first_command(suggestions: list[Suggestion]) -> str:
    return suggestions[0].command if suggestions else ""


def refuse_placeholders(words: Iterable[object]) -> None:
    for word in map(str, words):
        value = word.partition("=")[2] if word.startswith("--") else word
        if value.strip().lower() in Placeholder._value2member_map_:
            message = f"{value} is a placeholder. Put your own words in its place."
            raise Refusal("placeholder", message)
