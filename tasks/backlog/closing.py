"""The three ways to finish a task: with its proof, by hand, or by an override."""

from msgspec import structs, to_builtins

from tasks.actors import Actor
from tasks.config import REVIEW
from tasks.contract.guards import may_close_by_hand
from tasks.errors import Refusal, warn
from tasks.facts.deliveries import pending_handbacks
from tasks.facts.standing import awaited_domains
from tasks.models import Closure, Fact, MergeState, Override, Task
from tasks.models.proof import Merging
from tasks.outcomes import Outcome
from tasks.verdict.git_snapshot import GitSnapshot
from tasks.verdict.loading import load_snapshot
from tasks.verdict.results import GateResult, TaskVerdict
from tasks.verdict.snapshot import Snapshot
from tasks.verdict.table import gate_results, judge
from tasks.workspace import current_config


def check_closing(
    actor: Actor, task: Task, status: str, seen: GitSnapshot, override: str
) -> list[Fact]:
    """Refuse unless the task may be finished, and return the facts that say how it was.

    `override` is the reason for one.
    """
    snapshot = load_snapshot(task, seen, closer=actor)
    verdict = judge(snapshot)
    by_hand = not (verdict.ready or override) and _needs_no_proof(actor, snapshot, verdict)
    is_excused = by_hand or bool(override)
    _refuse(task, status, [r for r in verdict.unmet if not (is_excused and r.waivable)])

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
    elif warnings:
        lines = "".join(f"\n- {result}." for result in warnings)
        warn(f"{task.id} is {status}, but not everything about it is proven:{lines}")
    return facts


def refuse_pending_handbacks(task: Task, status: str) -> None:
    """Refuse to cancel a task that has one. No other gate guards that."""
    snapshot = Snapshot(task, current_config(), GitSnapshot())
    snapshot.pending_handbacks = pending_handbacks(task)
    _refuse(task, status, [r for r in gate_results("handbacks", snapshot) if not r.ok])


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


def _refuse(task: Task, status: str, unmet: list[GateResult]) -> None:
    if not unmet:
        return
    message, listed = f"{task.id} cannot be {status}:", list[object]()
    if len(unmet) == 1:
        message += f" {unmet[0].detail.rstrip('.')}."
    else:
        # Several gates may fail for one cause, such as a branch that is gone.
        for detail, fix in dict.fromkeys((r.detail.rstrip("."), r.suggestion) for r in unmet):
            listed += [f"\n- {detail}.", *(["\n  ", fix] if fix.command else [])]
    first = next((result for result in unmet if result.command), unmet[0])
    raise Refusal("gates_unmet", message, first.command, shown=first.suggestion, listed=listed)
