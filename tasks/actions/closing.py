"""The three ways to finish a task: with its proof, by hand, or by an override."""

from collections.abc import Collection
from contextlib import AbstractContextManager
from contextvars import ContextVar

from msgspec import structs, to_builtins

from tasks.actions.guards import guard_closing_a_parent, guard_override, may_close_by_hand
from tasks.core.context import setting
from tasks.core.errors import Refusal, warn
from tasks.core.structs import Outcome
from tasks.models import Closure, Fact, MergeState, Override, Task
from tasks.models.proof import Merging
from tasks.records.deliveries import pending_handbacks
from tasks.records.reviews import awaited_domains
from tasks.verdict.git_snapshot import GitSnapshot
from tasks.verdict.results import GateResult, TaskVerdict
from tasks.verdict.snapshot import Snapshot, load_snapshot
from tasks.verdict.table import gate_results, judge
from tasks.workspace.actors import Actor
from tasks.workspace.config import CANCELLED, REVIEW
from tasks.workspace.current import current_config

_reported: ContextVar[Collection[tuple[str, str]]] = ContextVar("reported", default=())


def already_reported(warnings: Collection[tuple[str, str]]) -> AbstractContextManager[None]:
    """Keep a close from printing these warnings, each given as a task's id and a text."""
    return setting(_reported, warnings)


def finishes(status: str) -> bool:
    """Return whether the state closes a task as completed, and so needs its proof."""
    return status != CANCELLED and status in current_config().states.terminal


def check_override(actor: Actor, task: Task, status: str, reason: str) -> None:
    if not finishes(status):
        raise Refusal("usage", f"--override is for finishing a task, and not for {status}.")
    if not reason.strip():
        raise Refusal("reason_required", "An override needs --reason, which stays on the task.")
    guard_override(actor, task)


def closing_facts(
    actor: Actor, task: Task, status: str, seen: GitSnapshot, override: str
) -> list[Fact]:
    """Refuse unless the task may be finished, and return the facts that say how it was.

    `override` is the reason for overriding the verdict, or empty.
    """
    snapshot = load_snapshot(task, seen, closer=actor)
    verdict = judge(snapshot)
    by_hand = not (verdict.ready or override) and _needs_no_proof(actor, snapshot, verdict)
    is_excused = by_hand or bool(override)
    if verdict.ready and snapshot.rests_on_children and not (override or snapshot.domains):
        guard_closing_a_parent(actor, task)
    _refuse_unmet(
        task, status, [gate for gate in verdict.unmet if not (is_excused and gate.waivable)]
    )

    facts: list[Fact] = []
    # Nothing can be mended once the task is closed, so no command is kept.
    doubts = [
        structs.replace(result, command="")
        for result in verdict.doubts
        if not by_hand or result.outcome == Outcome.WARN
    ]
    warnings = [result for result in doubts if result.outcome != Outcome.OFF]
    if override:
        names = list(dict.fromkeys(result.name for result in warnings))
        facts.append(Override(task=task, reason=override, checks=names))
    if by_hand or doubts:
        stored = to_builtins(doubts, enc_hook=str)
        facts.append(Closure(task=task, by_hand=by_hand, warnings=stored))
    if commit := _unmerged_commit(snapshot):
        facts.append(MergeState(task=task, state=Merging.UNMERGED, commit=commit))
    if by_hand:
        warn(f"{task.id} has no commits, so it is closed by hand, with nothing proven.")
    elif news := [result for result in warnings if (task.id, result.detail) not in _reported.get()]:
        lines = "".join(f"\n- {result}." for result in news)
        warn(f"{task.id} is {status}, but not everything about it is proven:{lines}")
    return facts


def refuse_pending_handbacks(task: Task, status: str) -> None:
    """Refuse to cancel a task that has a pending handback. No other gate guards a cancel."""
    snapshot = Snapshot(task, current_config(), GitSnapshot())
    snapshot.pending_handbacks = pending_handbacks(task)
    _refuse_unmet(
        task, status, [gate for gate in gate_results("handbacks", snapshot) if not gate.ok]
    )


def _needs_no_proof(actor: Actor, snapshot: Snapshot, verdict: TaskVerdict) -> bool:
    """Return whether the coordinator is closing a task with no commits and no review to come."""
    task = snapshot.task
    is_unapproved = any(result.name == "reviews" for result in verdict.unmet)
    awaits_review = bool(awaited_domains(task)) or (task.status == REVIEW and is_unapproved)
    has_no_work = snapshot.is_empty and not snapshot.revert
    return has_no_work and not awaits_review and may_close_by_hand(actor, task)


def _unmerged_commit(snapshot: Snapshot) -> str:
    task, seen = snapshot.task, snapshot.git
    if not snapshot.config.gates.git:
        return ""
    if seen.work and seen.work.changed and not seen.landing:
        return seen.head
    has_lost_its_branch = seen.problem and seen.problem.code == "branch_missing"
    return task.commit if has_lost_its_branch and task.commit != task.fork else ""


def _refuse_unmet(task: Task, status: str, unmet: list[GateResult]) -> None:
    if not unmet:
        return
    message, listed = f"{task.id} cannot be {status}:", list[object]()
    if len(unmet) == 1:
        message += f" {unmet[0].detail.rstrip('.')}."
    else:
        # Several gates may fail for one cause, such as a branch that is gone.
        for detail, fix in dict.fromkeys(
            (gate.detail.rstrip("."), gate.suggestion) for gate in unmet
        ):
            listed += [f"\n- {detail}.", *(["\n  ", fix] if fix.command else [])]
    first = next((result for result in unmet if result.command), unmet[0])
    raise Refusal("gates_unmet", message, first.command, shown=first.suggestion, listed=listed)
