"""Gates: the checks that guard a step. Each app registers its own when Django starts."""

from enum import Enum, StrEnum, auto
from typing import TYPE_CHECKING

from django.utils.module_loading import import_string
from msgspec import Struct

if TYPE_CHECKING:
    from tasks.models import Task


class Step(Enum):
    FINISH = auto()  # entering a terminal state other than `cancelled`
    CANCEL = auto()
    MERGE = auto()  # what `merge-ready` can tell from the store
    MERGE_IN_GIT = auto()  # what it must ask git, so never inside a write or a page
    DROP_DOMAIN = auto()  # a check per required domain, named after it


class Outcome(StrEnum):
    """From best to worst."""

    PASS = "pass"
    WARN = "warn"
    UNKNOWN = "unknown"  # The check could not be made.
    FAIL = "fail"


class Check(Struct):
    name: str
    ok: bool  # false if it refuses
    detail: str
    command: str = ""  # what mends it
    outcome: Outcome = Outcome.PASS

    def __post_init__(self) -> None:
        if not self.ok and self.outcome == Outcome.PASS:
            self.outcome = Outcome.FAIL


_gates: dict[str, tuple[Step, ...]] = {}


def register(path: str, *steps: Step) -> None:
    """`path` names a function from a task to its checks. It is imported when first needed."""
    _gates[path] = steps


def run_gates(task: "Task", *steps: Step) -> list[Check]:
    return [
        check
        for path, guarded in _gates.items()
        if set(steps) & set(guarded)
        for check in import_string(path)(task)
    ]
