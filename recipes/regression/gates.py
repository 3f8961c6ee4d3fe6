"""The gate on the regression packs that a task's recorded packets name."""

from collections.abc import Iterator

from tasks.facts.selectors import counted_evidence
from tasks.facts.structs import EvidenceRow
from tasks.gates import Check
from tasks.lanes.checkouts import in_its_worktree
from tasks.models import RecordedPacket, Task
from tasks.models.facts import Result
from tasks.placeholders import Placeholder
from tasks.text import one_line


def recorded_packs(task: Task) -> list[str]:
    """Each pack once, the most recently named last."""
    packets = RecordedPacket.objects.filter(task=task).exclude(regression_pack="").order_by("-id")
    return list(dict.fromkeys(packets.values_list("regression_pack", flat=True)))[::-1]


def regression_packs(task: Task) -> Iterator[Check]:
    if packs := recorded_packs(task):
        latest = {row.regression_pack.lower(): row for row in counted_evidence(task)}
        for pack in packs:
            ok, detail = _verdict(latest.get(pack.lower()))
            fix = in_its_worktree(
                task.branch, "run", task.id, "--regression-pack", pack, "--", Placeholder.COMMAND
            )
            yield Check("regression_pack", ok, f"{pack} {detail}", "" if ok else fix)


def _verdict(row: EvidenceRow | None) -> tuple[bool, str]:
    if row is None:
        return False, "has no evidence"
    if row.result == Result.PASS:
        return True, f"passed (evidence {row.id})"
    if row.result != Result.BLOCKED:
        return False, f"is not covered: its latest result is {row.result} (evidence {row.id})"
    if not (reason := one_line(row.notes)):
        return False, f"is blocked, and evidence {row.id} gives no reason in --notes"
    return True, f"is not covered, which is release-blocking: {reason[:200]} (evidence {row.id})"
