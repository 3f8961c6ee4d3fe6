"""A task's boundary, and its changed files held against it."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec import Struct, structs

from tasks.core.errors import suggest
from tasks.core.patterns import unmatched
from tasks.git.changes import ChangedFile, Changes, tracked_files
from tasks.models import FieldChange, Handoff, RecordedPacket, Task
from tasks.records.holders import contributors_of
from tasks.records.lanes import base_of
from tasks.store.prepared import prepared_facts
from tasks.work.commits import task_changes

FOLLOW_UP_PATHS = 10
_packets = prepared_facts(RecordedPacket)

Verdict = Literal["violation", "drift", "inside"]


class Boundary(NamedTuple):
    """A task's or a recorded packet's paths. Each is matched alone, so none can undo another."""

    owned: list[str]
    must_not_touch: list[str]
    packet_id: int | None = None


class ScopedFile(ChangedFile):
    verdict: Verdict = "inside"


class ScopeCheck(Struct):
    task_id: str
    ok: bool
    violations: list[str]
    drift: list[str]
    unchecked: list[str]
    follow_up_command: str
    branch: str  # empty if the task has none, and the current worktree was checked
    base: str
    worktree: str  # empty if the branch is not checked out, so that only commits count
    packet_ids: list[int]
    files: list[ScopedFile]


def scope_check(
    task: Task,
    changes: Changes | None = None,
    *,
    ask_git: bool = True,
    tracked: Sequence[str] = (),
) -> ScopeCheck:
    """Hold the changed files against the boundaries. Refuses if git fails, or a pattern is bad.

    Without `ask_git`, entries are looked for only among the changed files and the `tracked` ones,
    so more of them are `unchecked`. The violations are the same. So is the drift, unless the task
    `owns_a_bare_name`.
    """
    changes = changes or task_changes(task)
    changed, limits = changes.paths, boundaries(task)
    entries = [entry for limit in limits for entry in (*limit.owned, *limit.must_not_touch)]
    not_changed = unmatched(dict.fromkeys(entries), changed)
    unchecked = [entry for entry in not_changed if not changes.touching([entry])]
    if unchecked:
        unchecked = unmatched(unchecked, tracked_files(changes) if ask_git else list(tracked))
    violations = {path for limit in limits for path in changes.touching(limit.must_not_touch)}
    drift = {
        path
        for limit in limits
        # A list of systems' names says nothing about files. A folder yet to be made does.
        if any(entry not in unchecked or _is_a_path(entry) for entry in limit.owned)
        for path in {*changed} - {*changes.touching(limit.owned)}
    } - violations

    def verdict(file: ChangedFile) -> Verdict:
        if violations.intersection(file.paths):
            return "violation"
        return "drift" if drift.intersection(file.paths) else "inside"

    return ScopeCheck(
        task_id=task.id,
        ok=not violations,
        violations=sorted(violations),
        drift=sorted(drift),
        unchecked=unchecked,
        follow_up_command=_follow_up(task, sorted(drift)) if drift else "",
        branch=changes.branch or task.branch,
        base=base_of(task.lane),
        worktree=str(changes.worktree or ""),
        packet_ids=[limit.packet_id for limit in limits if limit.packet_id],
        files=[ScopedFile(**structs.asdict(file), verdict=verdict(file)) for file in changes.files],
    )


def boundaries(task: Task) -> list[Boundary]:
    """Return the task's boundary, and those of its recorded packets until they are lifted.

    What packets forbid adds up. What they own is a slice of the work, so the latest holds.
    """
    packets = _packets(task)
    if not packets:
        return [Boundary(task.target_paths, task.must_not_touch)]
    edits = FieldChange.objects.filter(task=task, field__in=["target_paths", "must_not_touch"])
    lifts = [*Handoff.objects.filter(task=task, lifts_boundary=True).values_list("id", flat=True)]
    owned_since = max([*lifts, *(edit.id for edit in edits)], default=0)
    # Only a new list of prohibitions replaces them, and not one that a holder wrote.
    new_lists = {edit.id for edit in edits if edit.field == "must_not_touch"}
    forbidden_since = max(
        [*lifts, *new_lists - contributors_of(task).authors_among(new_lists)], default=0
    )
    owning = {packet.id for packet in packets if packet.owned and packet.id > owned_since}
    if len(owning) > 1:  # A contributor cannot replace the slice that it was given.
        owning = owning - contributors_of(task).editors_among(owning) or owning
    latest = max(owning, default=None)
    limits = [
        Boundary(
            packet.owned if packet.id == latest else [],
            packet.must_not_touch if packet.id > forbidden_since else [],
            packet.id,
        )
        for packet in packets
    ]
    in_force = [limit for limit in limits if limit.owned or limit.must_not_touch]
    return [Boundary(task.target_paths, task.must_not_touch), *in_force]


def combined_boundary(task: Task) -> Boundary:
    """Return what the task owns now, and all that any of its boundaries forbids."""
    limits = boundaries(task)
    owned = next((limit.owned for limit in reversed(limits) if limit.owned), [])
    forbidden = dict.fromkeys(entry for limit in limits for entry in limit.must_not_touch)
    return Boundary(owned, list(forbidden))


def owns_a_bare_name(task: Task) -> bool:
    """Return whether the task owns a name like `billing`, which may be a folder or a system."""
    return not all(_is_a_path(entry) for limit in boundaries(task) for entry in limit.owned)


def _is_a_path(entry: str) -> bool:
    return re.search(r"[/*]|\.\w", entry) is not None


def _follow_up(task: Task, drift: list[str]) -> str:
    paths = drift if len(drift) <= FOLLOW_UP_PATHS else sorted({p.split("/")[0] for p in drift})
    options = [f"--target-paths={path}" for path in paths[:FOLLOW_UP_PATHS]]
    return suggest("add", "--title", f"Follow up on changes outside {task.id}", *options)
