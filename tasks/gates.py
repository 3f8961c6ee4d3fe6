"""Gates: the checks that guard a step. Each app registers its own when Django starts."""

from collections.abc import Iterable
from enum import Enum, StrEnum, auto
from typing import TYPE_CHECKING

from django.utils.module_loading import import_string
from msgspec import Struct

from tasks.suggestions import Suggestion, to_look, to_record_proof

if TYPE_CHECKING:
    from tasks.models import Task
    from tasks.verdict.case import Case


class Step(Enum):
    FINISH = auto()  # entering a terminal state other than `cancelled`
    CANCEL = auto()
    MERGE = auto()  # what `merge-ready` can tell from the store
    MERGE_IN_GIT = auto()  # what it must ask git, unless the verdict has asked already
    DROP_DOMAIN = auto()  # a check per required domain, named after it
    PROOF = auto()  # what refuses with `strict`, and otherwise warns


class Outcome(StrEnum):
    """From best to worst."""

    PASS = "pass"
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

    @property
    def suggestion(self) -> Suggestion:
        if self.records_proof:
            return to_record_proof(self.command)
        return to_look(self.command) if self.looks else Suggestion("", self.command)


_gates: dict[str, tuple[tuple[Step, ...], bool]] = {}


def register(path: str, *steps: Step, takes_case: bool = False) -> None:
    """`path` names a function from a task to its checks. It is imported when first needed.

    With `takes_case` it also gets the verdict's case, which has what git showed.
    """
    _gates[path] = steps, takes_case


def run_gates(task: "Task", *steps: Step, case: "Case | None" = None) -> list[Check]:
    return [
        check
        for path, (guarded, takes_case) in _gates.items()
        if set(steps) & set(guarded)
        for check in import_string(path)(*((task, case) if takes_case else (task,)))
    ]
