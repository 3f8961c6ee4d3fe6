"""Where a task stands, as every packet about it says."""

from recipes.packets.structs import PacketCheck, TaskState
from tasks.backlog.selectors import is_finished, unfinished
from tasks.checks.selectors import all_checks
from tasks.config import TODO
from tasks.facts.selectors import counted_evidence, latest_checkpoints, latest_results
from tasks.facts.standing import standing_of
from tasks.facts.structs import HandoffRow
from tasks.models import Checkpoint, Dependency, Handoff, StatusChange, Task
from tasks.models.facts import CheckpointKind, Purpose, Result
from tasks.privacy import mask
from tasks.questions.selectors import standing_questions
from tasks.structs import rows
from tasks.verdict.git_snapshot import inspect_git
from tasks.verdict.table import verdict

SHOWN_EVIDENCE = 8


def task_state(task: Task) -> TaskState:
    checkpoints = Checkpoint.objects.filter(task=task, kind=CheckpointKind.PROGRESS)
    handoffs = Handoff.objects.filter(task=task, purpose__in=[Purpose.PLAIN, Purpose.HANDBACK])
    reasons = StatusChange.objects.filter(task=task).values_list("reason", flat=True)
    dependencies = Dependency.objects.filter(task=task).values("depends_on")
    waits_for = unfinished().filter(id__in=dependencies).order_by("key")
    latest = latest_results(counted_evidence(task))
    evidence = sorted(latest, key=lambda row: (row.result == Result.PASS, -row.id))
    standing = standing_of(task)
    return TaskState(
        title=task.title,
        status=task.status,
        status_reason=reasons.order_by("id").last() or "",
        owner=task.owner,
        branch=task.branch,
        commit=task.commit,
        notes=task.notes,
        source_paths=task.source_paths,
        waits_for=list(waits_for.values_list("id", flat=True)),
        checkpoint=next(iter(latest_checkpoints(checkpoints)), None),
        handoff=next(iter(rows(HandoffRow, handoffs.order_by("-id")[:1])), None),
        evidence=evidence[:SHOWN_EVIDENCE],
        evidence_left_out=len(evidence[SHOWN_EVIDENCE:]),
        reviews=[review for review in standing.values() if review],
        missing_reviews=[domain for domain, review in standing.items() if not review],
        required_checks=[
            PacketCheck(one.name, mask(one.shown), list(one.paths)) for one in all_checks(task)
        ],
        verdict=None
        if task.status == TODO or is_finished(task)
        else verdict(task, inspect_git(task)),
        questions=standing_questions([task.id]),
    )
