"""The gates on the task itself: what was asked of it, its handoffs, its children, its status."""

from collections.abc import Iterator

from tasks.core.errors import suggest
from tasks.core.names import COORDINATOR
from tasks.core.suggestions import Placeholder
from tasks.core.text import a_few, excerpt
from tasks.verdict.results import Ruling, Stage, met, unmet, warning
from tasks.verdict.snapshot import Snapshot
from tasks.workspace.config import BLOCKED, CANCELLED, IN_PROGRESS, REVIEW, TODO


def rules(snapshot: Snapshot) -> Iterator[Ruling]:
    """Judge whether the config file has the rules on main, by which the task is judged."""
    if differing := snapshot.uncommitted_rules:
        yield warning(differing.detail, differing.command)


def contract(snapshot: Snapshot) -> Iterator[Ruling]:
    """Judge whether no contributor has loosened what the task asks for."""
    look = suggest("task-detail", snapshot.task.id)
    if snapshot.loosenings:
        detail = "a contributor changed " + "; ".join(map(str, snapshot.loosenings))
        yield unmet(detail, look, looks=True)
    elif snapshot.contract_warnings:
        yield warning("; ".join(snapshot.contract_warnings), look, looks=True)
    elif snapshot.has_contributors:
        yield met("no contributor has loosened it")


def handoff(snapshot: Snapshot) -> Iterator[Ruling]:
    """Judge whether there is a handoff, if the config asks for one."""
    if not snapshot.config.gates.require_handoff_before_merge_ready:
        return
    words = ("record", "handoff", snapshot.task.id)
    fix = suggest(*words, to=COORDINATOR, payload=Placeholder.MESSAGE)
    if snapshot.has_handoff:
        yield met("a handoff is recorded")
    else:
        yield unmet("no handoff is recorded", fix)


def handbacks(snapshot: Snapshot) -> Iterator[Ruling]:
    """Judge whether no handback to another role is pending."""
    for handback in snapshot.pending_handbacks:
        detail = f"handback {handback.id} to {handback.to} has no delivery proof"
        yield unmet(detail, handback.command, records_proof=handback.records_proof)
    if not snapshot.pending_handbacks:
        yield met("no handback is pending")


def children(snapshot: Snapshot) -> Iterator[Ruling]:
    """Judge whether no child is unfinished. A parent's own change can be merged all the same."""
    if snapshot.open_children:
        yield unmet(
            f"it has unfinished children: {a_few(snapshot.open_children)}",
            suggest("tree", snapshot.task.id),
            looks=True,
            spares=() if snapshot.rests_on_children else (Stage.QUEUE, Stage.MERGE),
        )


def status(snapshot: Snapshot) -> Iterator[Ruling]:
    """Judge whether the task has been started, and is not cancelled, blocked or reopened."""
    task = snapshot.task
    look = suggest("task-detail", task.id)
    if task.status == CANCELLED:
        yield unmet("it is cancelled")
    elif task.status == BLOCKED:
        back = REVIEW if snapshot.previous_status == REVIEW else IN_PROGRESS if task.owner else TODO
        detail = f"it is blocked: {excerpt(snapshot.status_reason)}".rstrip(": .")
        yield unmet(detail, suggest("set-status", task.id, back))
    elif snapshot.was_closed_by_hand:
        yield warning("it was closed by hand", look, looks=True)
    elif task.status == TODO and snapshot.stage != Stage.DONE and not snapshot.rests_on_children:
        yield unmet("nobody has started it, or it was released", look, looks=True)
    elif snapshot.is_reopened:
        detail = "it has been reopened since it was last approved"
        yield (unmet if snapshot.closer_contributed else warning)(detail, look, looks=True)
