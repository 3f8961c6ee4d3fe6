"""The verdict as a fact, for the plan and all else that cannot ask git."""

from msgspec import to_builtins

from tasks.models import MergeState, Task
from tasks.models.proof import Merging
from tasks.verdict.git_snapshot import GitSnapshot
from tasks.verdict.results import TaskVerdict

_FILES = 100


def merge_state_of(verdict: TaskVerdict, git: GitSnapshot, *, landed: bool = False) -> MergeState:
    """Return a verdict as a fact that is not stored yet."""
    state = MergeState(
        task_id=verdict.task_id,
        state=Merging.LANDED if landed else Merging.CLEAN,
        commit=git.head,
        checks=to_builtins(verdict.doubts, enc_hook=str),
        overridable=landed and not verdict.ready and all(gate.waivable for gate in verdict.unmet),
    )
    if git.conflict and any(gate.name == "clean_merge" for gate in verdict.unmet):
        side, merge = git.conflict
        state.state, state.base, state.files = Merging.CONFLICT, side.name, merge.files[:_FILES]
    return state


def last_merge_state(task: Task) -> MergeState | None:
    return MergeState.objects.filter(task=task).order_by("id").last()
