"""What one gate's rule yields, and the verdict that the table makes of all the rulings."""

import re
from enum import StrEnum
from typing import Any, NamedTuple

from msgspec import Struct, convert, field
from msgspec.structs import replace

from tasks.core.errors import ShellCommand, Unquoted, suggest
from tasks.core.structs import Check, Outcome
from tasks.core.text import a_few

_STORED_COMMAND = re.compile(r"(fairway) (?:(-C) ((?:'[^']*'|\S)+) )?(.+)", re.DOTALL)


class Stage(StrEnum):
    """A step that a gate can guard."""

    SUBMIT = "submit"
    QUEUE = "queue"
    MERGE = "merge"
    DONE = "done"


class Mender(StrEnum):
    """Who can meet a gate that is unmet."""

    BUILDER = "builder"
    REVIEWER = "reviewer"
    COORDINATOR = "coordinator"


class Ruling(NamedTuple):
    """What a rule found. The last three fields are exceptions to its gate's row in the table."""

    outcome: Outcome
    detail: str
    command: str = ""
    looks: bool = False
    records_proof: bool = False
    spares: tuple[Stage, ...] = ()
    mended_by: Mender | None = None
    waivable: bool = True


def met(detail: str) -> Ruling:
    return Ruling(Outcome.PASS, detail)


def off(detail: str) -> Ruling:
    return Ruling(Outcome.OFF, detail)


def warning(detail: str, command: str = "", *, looks: bool = False) -> Ruling:
    return Ruling(Outcome.WARN, detail, command, looks)


def unknown(detail: str, command: str = "", **more: Any) -> Ruling:
    return Ruling(Outcome.UNKNOWN, detail, command, **more)


def unmet(detail: str, command: str = "", **more: Any) -> Ruling:
    return Ruling(Outcome.FAIL, detail, command, **more)


class GateResult(Check):
    stops: list[Stage] = field(default_factory=list)  # the stages that the gate refuses
    mended_by: Mender = Mender.COORDINATOR
    waivable: bool = True  # by an override, or by closing the task by hand

    @property
    def sends_back(self) -> bool:
        """Return whether the gate is unmet, and the task's holder has to mend it."""
        return not self.ok and self.mended_by == Mender.BUILDER

    @property
    def is_met_by_land(self) -> bool:
        """Return whether it refuses only a merge by hand, as `land` takes the right commits."""
        runs_land = self.name == "dependencies" and self.command != "" and not self.looks
        return runs_land and self.stops == [Stage.MERGE]

    @property
    def keeps_from_landing(self) -> bool:
        is_of_the_queue = self.name in ("queue", "dependencies") and not self.is_met_by_land
        return Stage.QUEUE in self.stops or (is_of_the_queue and not self.ok)


class TaskVerdict(Struct):
    task_id: str
    ready: bool
    checks: list[GateResult]
    outcome: Outcome  # the worst among the gates that are on
    headline: str  # such as "ready to merge", without the task's id

    @property
    def unmet(self) -> list[GateResult]:
        return [result for result in self.checks if not result.ok]

    @property
    def doubts(self) -> list[GateResult]:
        """Return every result that is not a pass."""
        return [result for result in self.checks if result.outcome != Outcome.PASS]

    @property
    def warnings(self) -> list[GateResult]:
        """Return the doubts that refuse nothing, apart from gates that are off."""
        return [result for result in self.doubts if result.ok and result.outcome != Outcome.OFF]


def as_land_sees(results: list[GateResult], holdups: list[str]) -> list[GateResult]:
    """Return the results for a reader who will run `land`, and not merge by hand.

    `holdups` are the tasks that this one needs, and that cannot land yet.
    """
    others = [result for result in results if not result.is_met_by_land]
    if not holdups or others == results:
        passing: dict[str, Any] = {"ok": True, "outcome": Outcome.PASS, "stops": [], "command": ""}
        return [replace(gate, **passing) if gate.is_met_by_land else gate for gate in results]
    gate = next(result for result in results if result.is_met_by_land)
    detail = f"it waits for {a_few(holdups)}, which cannot land yet"
    look = suggest("task-detail", holdups[0])
    return [*others, replace(gate, detail=detail, command=look, looks=True)]


def stored_results(stored: list[dict[str, Any]]) -> list[GateResult]:
    """Return stored results. A command is stored as text, so its first words are found again."""
    results = convert(stored, list[GateResult])
    for result in results:
        if found := _STORED_COMMAND.fullmatch(result.command):
            result.command = ShellCommand([Unquoted(word) for word in found.groups() if word])
    return results
