"""The packet from which an agent resumes a track."""

from collections.abc import Iterator
from typing import Literal

from django.db.models import Case, Q, When
from django.db.models.functions import Lower
from msgspec import Struct

from recipes.markdown import render_packet
from tasks.core import times
from tasks.core.structs import DEFAULT_LIMIT, rows
from tasks.models import (
    Checkpoint,
    Evidence,
    Review,
    Session,
)
from tasks.models.facts import CheckpointKind
from tasks.records.backlog import QUEUE_ORDER, tasks_in, unfinished
from tasks.records.checkpoints import latest_checkpoints
from tasks.records.facts import CheckpointRow, checkpoint_rows, evidence_rows, review_rows
from tasks.records.memory import Finding, MemoryRow, memories, reconcile
from tasks.records.sessions import SessionRow, session_row
from tasks.store.connection import snapshot
from tasks.workspace.config import TODO


class TrackTask(Struct):
    id: str
    title: str
    status: str
    owner: str


class CitedFact(Struct):
    id: int
    kind: Literal["checkpoint", "evidence", "review"]
    task_id: str
    summary: str


class MemoryPacket(Struct):
    track: str
    memory: MemoryRow
    findings: list[Finding]
    tasks: list[TrackTask]
    tasks_left_out: int
    finished_tasks: int
    sessions: list[SessionRow]
    checkpoints: list[CheckpointRow]
    source_facts: list[CitedFact]
    text: str = ""


@snapshot()
def memory_packet(track: str) -> MemoryPacket:
    """Return what an agent needs to resume a track."""
    memory = memories(track)[0]
    tasks = tasks_in(track)
    current = tasks & unfinished()
    started_first = Case(When(status=TODO, then=1), default=0)
    shown = rows(TrackTask, current.order_by(started_first, *QUEUE_ORDER)[:DEFAULT_LIMIT])
    # An agent often starts its session first, and then claims a task into the same lane.
    in_lane = Q(task=None, lane_name__in=current.exclude(lane="").values_list(Lower("lane")))
    sessions = Session.objects.alias(lane_name=Lower("lane")).filter(
        Q(task__in=tasks) | in_lane, ended_at=None
    )
    checkpoints = Checkpoint.objects.filter(
        task__in=[task.id for task in shown], kind=CheckpointKind.PROGRESS
    )
    packet = MemoryPacket(
        track=memory.id,
        memory=memory,
        findings=reconcile(times.now(), track),
        tasks=shown,
        tasks_left_out=(count := current.count()) - len(shown),
        finished_tasks=tasks.count() - count,
        sessions=list(map(session_row, sessions.order_by("-last_seen_at", "id")[:DEFAULT_LIMIT])),
        checkpoints=latest_checkpoints(checkpoints),
        source_facts=list(_cited_facts(memory)),
    )
    packet.text = render_packet("memory", packet=packet, memory=memory)
    return packet


def _cited_facts(memory: MemoryRow) -> Iterator[CitedFact]:
    for point in checkpoint_rows(Checkpoint.objects.filter(id__in=memory.source_checkpoint_ids)):
        yield CitedFact(point.id, "checkpoint", point.task_id, point.summary)
    for row in evidence_rows(Evidence.objects.filter(id__in=memory.source_evidence_ids)):
        result = f"retracted {row.result}" if row.retracted else row.result
        yield CitedFact(row.id, "evidence", row.task_id, f"{result} of {row.command_text}")
    for review in review_rows(Review.objects.filter(id__in=memory.source_review_ids)):
        said = f"{review.verdict} in {review.domain}. {review.reason}"
        yield CitedFact(review.id, "review", review.task_id, said.strip())
