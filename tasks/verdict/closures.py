"""How a finished task was closed, where that was not with every gate met."""

from tasks.models import Closure, StatusChange, Task
from tasks.outcomes import Outcome
from tasks.structs import FactRow
from tasks.verdict.results import GateResult, stored_results


class ClosureRow(FactRow):
    by_hand: bool
    warnings: list[GateResult]  # with the gates that were off

    @property
    def has_warnings(self) -> bool:
        return any(gate.outcome != Outcome.OFF for gate in self.warnings)


def closure_of(task: Task) -> ClosureRow | None:
    """Return the closure of the task's present status. Reopening it leaves that behind."""
    last = Closure.objects.filter(task=task).order_by("id").last()
    if not last or StatusChange.objects.filter(task=task, id__gt=last.id).exists():
        return None
    warnings = stored_results(last.warnings)
    return ClosureRow(last.id, task.id, last.actor, last.created_at, last.by_hand, warnings)
