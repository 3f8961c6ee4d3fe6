"""The verdict on a task, and the table of the gates that make it.

`inspect_git` asks git, `load_snapshot` reads the store, and `judge` runs each gate's rule on that
snapshot. To add a gate, write its rule in one of the `*_gates` modules and give it a row below.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from msgspec import structs, to_builtins

from tasks.core.structs import Outcome, worst
from tasks.core.text import a_few, counted
from tasks.models import MergeState, Task
from tasks.models.proof import Merging
from tasks.records.backlog import get_task, is_finished
from tasks.verdict import change_gates, check_gates, review_gates, task_gates
from tasks.verdict.git_snapshot import GitSnapshot, inspect_git
from tasks.verdict.outline import outline_of
from tasks.verdict.recorded import holdups_of
from tasks.verdict.results import GateResult, Mender, Ruling, Stage, TaskVerdict, as_land_sees
from tasks.verdict.snapshot import Snapshot, load_snapshot
from tasks.workspace.config import BLOCKED, CANCELLED


class Gate(NamedTuple):
    name: str
    rule: Callable[[Snapshot], Iterable[Ruling]]  # yields nothing where the gate does not apply
    stages: tuple[Stage, ...]  # refused while the gate fails, or cannot be checked
    mended_by: Mender
    waivable: bool = True
    needs_git: bool = False  # `git = false` turns the gate off.


BUILDER, REVIEWER, COORDINATOR = Mender
ALL_STAGES = tuple(Stage)
AFTER_SUBMIT = (Stage.QUEUE, Stage.MERGE, Stage.DONE)
ONLY_WARNS = ()

GATES = (
    Gate("reviews", review_gates.reviews, ALL_STAGES, REVIEWER),
    Gate("independence", review_gates.independence, AFTER_SUBMIT, REVIEWER),
    Gate("git", change_gates.git, ONLY_WARNS, COORDINATOR),
    Gate("branch", change_gates.branch, ALL_STAGES, BUILDER, needs_git=True),
    Gate("head", change_gates.head, ONLY_WARNS, BUILDER, needs_git=True),
    Gate("changes", change_gates.changes, ALL_STAGES, BUILDER, needs_git=True),
    Gate("committed", change_gates.committed, ALL_STAGES, BUILDER, needs_git=True),
    Gate("scope", change_gates.scope, ALL_STAGES, BUILDER, needs_git=True),
    Gate("clean_merge", change_gates.clean_merge, ALL_STAGES, BUILDER, needs_git=True),
    Gate("submodules", change_gates.submodules, ONLY_WARNS, BUILDER, needs_git=True),
    Gate("checks", check_gates.checks, ALL_STAGES, BUILDER),
    Gate("tests_kept", check_gates.tests_kept, ONLY_WARNS, BUILDER),
    Gate("fails_before", check_gates.fails_before, ONLY_WARNS, BUILDER),
    Gate("check_settings", check_gates.check_settings, ONLY_WARNS, BUILDER),
    Gate("no_failing_evidence", check_gates.no_failing_evidence, ALL_STAGES, BUILDER),
    Gate("evidence", check_gates.evidence, ALL_STAGES, BUILDER, waivable=False),
    Gate("regression_pack", check_gates.regression_pack, ALL_STAGES, BUILDER),
    # The queue meets these two by itself: it orders its tasks, and it tries a failure again.
    Gate(
        "dependencies",
        change_gates.dependencies,
        (Stage.QUEUE, Stage.MERGE),
        COORDINATOR,
        needs_git=True,
    ),
    Gate("queue", change_gates.queue, (Stage.MERGE, Stage.DONE), BUILDER),
    Gate("pull_request", change_gates.pull_request, ONLY_WARNS, BUILDER),
    Gate("landed", change_gates.landed, AFTER_SUBMIT, COORDINATOR, needs_git=True),
    Gate("rules", task_gates.rules, ONLY_WARNS, COORDINATOR),
    Gate("contract", task_gates.contract, AFTER_SUBMIT, COORDINATOR),
    Gate("handoff", task_gates.handoff, AFTER_SUBMIT, COORDINATOR),
    Gate("handbacks", task_gates.handbacks, (Stage.MERGE, Stage.DONE), COORDINATOR, waivable=False),
    Gate("children", task_gates.children, AFTER_SUBMIT, COORDINATOR, waivable=False),
    Gate("status", task_gates.status, AFTER_SUBMIT, COORDINATOR),
)
_BY_NAME = {gate.name: gate for gate in GATES}
_FILES = 100  # of a conflict, that are recorded
BUILDERS_GATES = frozenset(gate.name for gate in GATES if gate.mended_by == BUILDER)


def merge_ready(task_id: str) -> TaskVerdict:
    """Ask git about a task, and return whether it may be merged."""
    task = get_task(task_id)
    return verdict(task, inspect_git(task))


def verdict(task: Task, git: GitSnapshot) -> TaskVerdict:
    """Return whether the task may be merged, given what git has already shown."""
    return judge(load_snapshot(task, git))


def judge(snapshot: Snapshot, *, for_land: bool = False) -> TaskVerdict:
    """Run every gate, and return the verdict for the snapshot's stage.

    `for_land` is for a page or a brief, where resting on work that can land too is no fault.
    """
    results = [result for name in _BY_NAME for result in gate_results(name, snapshot)]
    needs_land = for_land and any(result.is_met_by_land for result in results)
    if needs_land:
        task_id = snapshot.task.id
        results = as_land_sees(results, holdups_of({task_id: snapshot.needs})[task_id])
    if is_finished(snapshot.task, snapshot.config) and snapshot.stage == Stage.MERGE:
        # Only a revert can still be mended.
        results = [
            gate if gate.name == "landed" else structs.replace(gate, command="") for gate in results
        ]
    outcome = worst(result.outcome for result in results if result.outcome != Outcome.OFF)
    ready = all(result.ok for result in results)
    headline = _headline(snapshot, results, outcome, "land" if needs_land else "merge")
    return TaskVerdict(snapshot.task.id, ready, results, outcome, headline)


def merge_state_of(verdict: TaskVerdict, snapshot: Snapshot) -> MergeState:
    """Return a verdict as a fact that is not stored yet."""
    git, landed = snapshot.git, snapshot.stage == Stage.DONE
    is_held = any(Stage.QUEUE in gate.stops for gate in verdict.checks)
    culprits = snapshot.left_out.culprits if snapshot.left_out else []
    state = MergeState(
        task_id=verdict.task_id,
        state=Merging.LANDED if landed else Merging.CLEAN,
        commit=git.head,
        checks=to_builtins(verdict.doubts, enc_hook=str),
        overridable=landed and not verdict.ready and all(gate.waivable for gate in verdict.unmet),
        passed=snapshot.has_passed and not is_held,
        builds_on=list(dict.fromkeys([*snapshot.needs, *culprits])),
        change=to_builtins(outline_of(snapshot.changes)) if snapshot.changes else None,
    )
    if git.conflict and any(gate.name == "clean_merge" for gate in verdict.unmet):
        side, merge = git.conflict
        state.state, state.base, state.files = Merging.CONFLICT, side.name, merge.files[:_FILES]
    return state


def gate_results(name: str, snapshot: Snapshot) -> list[GateResult]:
    """Run the gate with this name."""
    gate = _BY_NAME[name]
    if gate.needs_git and not snapshot.config.gates.git:
        return []
    return [_result(gate, ruling, snapshot.stage) for ruling in gate.rule(snapshot)]


def _result(gate: Gate, ruling: Ruling, stage: Stage) -> GateResult:
    """Return what a ruling means at this stage. A failure that refuses only others is a warning."""
    refuses = ruling.outcome in (Outcome.FAIL, Outcome.UNKNOWN)
    stops = [step for step in gate.stages if refuses and step not in ruling.spares]
    is_for_another_stage = ruling.outcome == Outcome.FAIL and stage not in stops
    return GateResult(
        name=gate.name,
        ok=stage not in stops,
        detail=ruling.detail,
        command=ruling.command,
        outcome=Outcome.WARN if is_for_another_stage else ruling.outcome,
        looks=ruling.looks,
        records_proof=ruling.records_proof,
        stops=stops,
        mended_by=ruling.mended_by or gate.mended_by,
        waivable=gate.waivable and ruling.waivable,
    )


def _headline(snapshot: Snapshot, results: list[GateResult], outcome: Outcome, verb: str) -> str:
    """Return the verdict's headline, without the task's id."""
    task = snapshot.task
    if task.status == BLOCKED:
        return next(result.detail for result in results if result.name == "status").removeprefix(
            "it is "
        )
    if snapshot.was_closed_by_hand:
        return f"{task.status}: closed by hand, with nothing proven"
    if is_finished(task, snapshot.config) and task.status != CANCELLED and outcome != Outcome.PASS:
        doubts = {result.name: None for result in results if result.outcome.rank > Outcome.OFF.rank}
        return f"{task.status}, with gates that do not pass: {a_few([*doubts])}"
    count = len({result.name for result in results if result.outcome == outcome})
    match outcome:
        case Outcome.FAIL:
            count = len({result.name for result in results if not result.ok})
            return f"not ready: {count} {'gate is' if count == 1 else 'gates are'} unmet"
        case Outcome.UNKNOWN:
            return f"not proven: {counted(count, 'gate')} could not be checked"
        case Outcome.WARN:
            return f"in doubt: {count} {'gate warns' if count == 1 else 'gates warn'}"
    summary = "every gate is met"
    if turned_off := [result.name for result in results if result.outcome == Outcome.OFF]:
        summary = f"every gate that is on is met (off: {a_few(turned_off)})"
    if is_finished(task, snapshot.config):
        return f"{task.status}: {summary}"
    if snapshot.git.landing or snapshot.needs_no_change or not snapshot.config.gates.git:
        return f"ready to close: {summary}"
    return f"ready to {verb}: {summary}"
