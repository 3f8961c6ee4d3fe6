"""The gates on evidence other than the required checks."""

from collections.abc import Iterator

from tasks.errors import Unquoted
from tasks.facts.selectors import is_required_of_github, latest_results, retraction_command
from tasks.facts.structs import EvidenceRow
from tasks.lanes.checkouts import in_its_worktree
from tasks.models.facts import Result
from tasks.placeholders import Placeholder
from tasks.text import excerpt
from tasks.verdict.results import (
    Ruling,
    met,
    unmet,
    warning,
)
from tasks.verdict.snapshot import Snapshot


def no_failing_evidence(snapshot: Snapshot) -> Iterator[Ruling]:
    """No command's latest result is a failure."""
    counted = _counted(snapshot)
    failing = [row for row in latest_results(counted) if row.failed]
    for row in failing:
        yield _failure(snapshot, row)._replace(waivable=not _asks_for_evidence(snapshot))
    if snapshot.evidence and not failing:
        which = "no other command's" if counted != snapshot.evidence else "no command's"
        yield met(f"{which} latest result fails")


def evidence(snapshot: Snapshot) -> Iterator[Ruling]:
    """There is the pass that the evidence settings ask for."""
    if not _asks_for_evidence(snapshot):
        return
    task, commit, wanted = snapshot.task, snapshot.commit, "passing evidence"
    passes = [row for row in _counted(snapshot) if row.result == Result.PASS]
    if snapshot.config.gates.require_observed_evidence:
        if not commit:
            fix = in_its_worktree(task.branch, "update", task.id, commit="HEAD")
            yield unmet("observed evidence must be on the task's commit, and it has none", fix)
            return
        wanted = f"observed pass on a clean tree at {commit[:12]}"
        passes = [r for r in passes if r.observed and r.dirty is False and snapshot.is_here(r)]
    if passes:
        yield met(f"{wanted}: evidence {passes[-1].id}")
    else:
        run = in_its_worktree(task.branch, "run", task.id, "--", Placeholder.COMMAND)
        yield unmet(f"there is no {wanted}", run)


def regression_pack(snapshot: Snapshot) -> Iterator[Ruling]:
    """Each regression pack that a recorded packet names has its evidence."""
    task = snapshot.task
    latest = {row.regression_pack.lower(): row for row in snapshot.evidence}
    for pack in snapshot.regression_packs:
        words = ("run", task.id, "--regression-pack", pack, "--", Placeholder.COMMAND)
        run = in_its_worktree(task.branch, *words)
        if not (row := latest.get(pack.lower())):
            yield unmet(f"{pack} has no evidence", run)
        elif row.result == Result.PASS:
            yield met(f"{pack} passed (evidence {row.id})")
        elif row.result != Result.BLOCKED:
            result = f"its latest result is {row.result} (evidence {row.id})"
            yield unmet(f"{pack} is not covered: {result}", run)
        elif reason := excerpt(row.notes):
            blocking = f"which is release-blocking: {reason} (evidence {row.id})"
            yield warning(f"{pack} is not covered, {blocking}", run)
        else:
            yield unmet(f"{pack} is blocked, and evidence {row.id} gives no reason in --notes", run)


def _counted(snapshot: Snapshot) -> list[EvidenceRow]:
    """GitHub runs its checks again for each commit. A required one's failure is for `checks`."""
    return [
        row
        for row in snapshot.evidence
        if (snapshot.is_here(row) if row.source else not row.check or row.result == Result.PASS)
    ]


def _asks_for_evidence(snapshot: Snapshot) -> bool:
    gates = snapshot.config.gates
    return gates.require_evidence_before_done or gates.require_observed_evidence


def _failure(snapshot: Snapshot, row: EvidenceRow) -> Ruling:
    task, command = snapshot.task, excerpt(row.command_text)
    if row.source:
        retract = "" if is_required_of_github(row) else retraction_command(row)
        place = row.place or "on this commit"
        detail = f"`{command}` failed {place}: {row.artifact} (evidence {row.id})"
        return unmet(detail, retract)
    detail = (
        f"the latest result of `{command}` is {row.result} (evidence {row.id}): run it again"
        f"{' on its branch' if row.observed else ''}, or retract it if it is obsolete"
    )
    if row.observed:  # `run` stored its command quoted, so it can be run again as it is.
        again = in_its_worktree(task.branch, "run", task.id, "--").plus(Unquoted(row.command_text))
        return unmet(detail, again)
    return unmet(detail, retraction_command(row))
