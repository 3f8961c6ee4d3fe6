"""A suggested command, with what it does."""

from msgspec import Struct

from tasks.config import TODO, Config
from tasks.errors import ShellCommand, suggest
from tasks.placeholders import Placeholder

ONLY_TO_LOOK = "Only to look"
ONLY_ONCE_TOLD = "Only once they are told"


class Suggestion(Struct, frozen=True):
    label: str  # what it does, and when to run it
    command: str
    looks: bool = False  # It changes nothing.
    records_proof: bool = False  # It is right only once somebody has really been told.

    @property
    def to_paste(self) -> str:
        """The command as text and pages show it. Nobody can record a proof by only pasting it."""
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
    return Suggestion(ONLY_ONCE_TOLD, command, records_proof=True)


def ask_for_review(config: Config, task_id: str, *, owner: str, branch: str) -> str:
    """Where there are checks to run first, `submit` does both."""
    if config.checks and branch:
        return suggest("submit", task_id, as_=owner)
    return suggest("route", "review", task_id)


def first_command(suggestions: list[Suggestion]) -> str:
    return suggestions[0].command if suggestions else ""


def reopen_reverted(config: Config, task_id: str, status: str) -> str:
    """Return the command that starts a reverted task again, in a state that the config permits."""
    states = config.states
    options = (state for state in (TODO, *states.allowed) if state not in states.terminal)
    to = next((state for state in options if states.permits(status, state)), TODO)
    return suggest("set-status", task_id, TODO if status == TODO else to, reopen=True)
