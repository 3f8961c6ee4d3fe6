"""Packets as commands and MCP show them. Each one's `text` is its Markdown."""

from typing import Literal

from msgspec import Struct

from recipes.regression.structs import RegressionPack
from tasks.facts.structs import CheckpointRow, EvidenceRow, HandoffRow, ReviewRow
from tasks.memory.structs import Finding, MemoryRow
from tasks.questions.structs import QuestionRow
from tasks.sessions.selectors import SessionRow
from tasks.verdict.results import TaskVerdict


class PacketCheck(Struct):
    name: str
    run: str
    paths: list[str]  # It is required only if a changed file matches. With none, always.


class TaskState(Struct):
    """A task's notes and latest facts."""

    title: str
    status: str
    status_reason: str
    owner: str
    branch: str
    commit: str
    notes: str
    source_paths: list[str]
    waits_for: list[str]  # its unfinished dependencies
    checkpoint: CheckpointRow | None
    handoff: HandoffRow | None
    evidence: list[EvidenceRow]  # each command's latest result, failures first
    evidence_left_out: int
    reviews: list[ReviewRow]
    missing_reviews: list[str]
    required_checks: list[PacketCheck]
    verdict: TaskVerdict | None  # while it is under way
    questions: list[QuestionRow]  # all but the withdrawn


class ContextRequest(Struct, kw_only=True):
    """What a coordinator may add to a task to make its packet."""

    goal: str = ""
    owner: str = ""
    track: str = ""
    handoff_required: bool = True
    regression_pack: str = ""
    non_goals: list[str] = []
    current_state: list[str] = []
    architecture_context: list[str] = []
    environment: list[str] = []
    owned: list[str] = []
    must_not_touch: list[str] = []
    commands: list[str] = []
    acceptance: list[str] = []
    risks: list[str] = []
    stop_conditions: list[str] = []
    deviation_rules: list[str] = []


class ContextPacket(ContextRequest, kw_only=True):
    task_id: str
    task_state: TaskState
    regression_packs: list[RegressionPack]  # the one named, and those recorded before
    recorded_id: int | None = None
    text: str = ""


class BugfixRequest(Struct, kw_only=True):
    bug_summary: str
    root_cause: str
    owning_layer: str
    impact: str
    proof_commands: list[str]
    regression_coverage: list[str]
    regression_pack: str = ""
    scope_drift: list[str] = []
    residual_risks: list[str] = []
    follow_ups: list[str] = []


class BugfixPacket(BugfixRequest, kw_only=True):
    task_id: str
    task_state: TaskState
    regression_packs: list[RegressionPack]
    recorded_id: int | None = None
    text: str = ""


class CriticalFlowRequest(Struct, kw_only=True):
    causal_goal: str
    last_blocker: str
    allowed_proof: list[str]
    forbidden_actions: list[str]
    reviewed_commands: list[str]
    artifacts: list[str]
    next_owner: str
    next_action: str
    residual_risks: list[str] = []
    no_go: list[str] = []


class CriticalFlowPacket(CriticalFlowRequest, kw_only=True):
    task_id: str
    task_state: TaskState
    text: str = ""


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
